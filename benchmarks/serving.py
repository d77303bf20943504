"""How long ``segment serve`` takes to start, and its pages to appear in headless Chromium."""

import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.processes import SEGMENT_ARGV, measure_command
from benchmarks.workspace import Workspace
from segment.decisions.store import DECISIONS_NAME

_REPEAT_COUNT, _NAMED_CLASS_COUNT = 10, 500
_OPEN_PAGE = """async (hash) => {
  location.hash = hash;
  await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  await renderQueue;
}"""
_LOAD_TOKEN = """async ([system, rank]) => {
  const { id } = (await loadClasses(system)).classes[rank];
  return (await source.loadOccurrences(system, id, "order=doubtful")).tokens[0];
}"""
_ACCEPT_TOKEN = """async ([system, token]) => {
  const { revision } = serverStatus;
  await sendDecision(system, { action: "confirm", tokens: [token], targetId: token.classId });
  while (serverStatus.revision === revision) await new Promise((resolve) => setTimeout(resolve, 2));
  await renderQueue;
}"""
_NAME_CLASSES = """async ([system, count]) => {
  for (const { id } of (await loadClasses(system)).classes.slice(0, count)) {
    await requestJson(`systems/${system}/decisions`, { action: "name", classId: id, text: `word ${id}` });
  }
  await updateStatus();
}"""


def benchmark_server(workspace: Workspace) -> Iterator[str]:
    """Time the first start and a later one, and each page with the largest lexicon classes named."""
    from playwright.sync_api import sync_playwright

    recipe = workspace.work_directory / "served"
    (recipe / DECISIONS_NAME).unlink(missing_ok=True)
    measure_command(*SEGMENT_ARGV, "run", workspace.corpus_directory, recipe, "--stop-stage", 5)
    shutil.rmtree(recipe / "exp/search", ignore_errors=True)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        ) as browser,
    ):
        page = browser.new_page(bypass_csp=True)
        with _start_server(recipe) as (url, seconds):
            start_time = time.monotonic() - seconds
            page.goto(url)
            page.wait_for_function("report.status.hasStatistics", timeout=0)
            yield f"first start {seconds:.1f} s, with statistics {time.monotonic() - start_time:.1f} s"
            page.evaluate(_NAME_CLASSES, [1, _NAMED_CLASS_COUNT])
            page.goto("about:blank")
        with _start_server(recipe) as (url, seconds):
            yield f"later start {seconds:.1f} s"
            page.goto(url)
            for system_index, name in enumerate(
                page.evaluate("report.systems.map(({ name }) => name)")
            ):
                for title, times in _time_pages(page, system_index).items():
                    yield f"{name}, {title}: median {1e3 * median(times):.0f} ms, at most {1e3 * max(times):.0f} ms"


@contextmanager
def _start_server(recipe: Path) -> Iterator[tuple[str, float]]:
    """Yield the server's address, and the seconds until it was printed."""
    start_time = time.monotonic()
    argv = [*SEGMENT_ARGV, "serve", str(recipe)]
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().strip(), time.monotonic() - start_time
        finally:
            process.terminate()


def _time_pages(page: Any, system_index: int) -> dict[str, list[float]]:
    """Return the seconds that each kind of page took, each time for another of the largest classes."""
    times = defaultdict(list)

    def time_script(title: str, script: str, argument: Any) -> None:
        page.wait_for_timeout(500)  # as a user would, so that the previous page has its sounds
        start_time = time.monotonic()
        page.evaluate(script, argument)
        times[title].append(time.monotonic() - start_time)

    for rank in range(_REPEAT_COUNT):
        time_script("list", _OPEN_PAGE, f"classes/{system_index}?page={rank % 2 + 1}")
        token = page.evaluate(_LOAD_TOKEN, [system_index, rank])
        time_script("sound", "(token) => loadSamples(token).then(() => null)", token)
        time_script("class", _OPEN_PAGE, f"classes/{system_index}/{token['classId']}")
        time_script("decision", _ACCEPT_TOKEN, [system_index, token])
        time_script("timeline", _OPEN_PAGE, token["href"])
        time_script("queue", _OPEN_PAGE, f"queue/{system_index}")
    return times
