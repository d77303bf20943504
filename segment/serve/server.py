"""Listening on loopback until the user ends the server."""

import gc
import logging
import signal
import sys
import webbrowser
from contextlib import closing
from pathlib import Path
from threading import Thread

from waitress import create_server

from segment.core.errors import InputError
from segment.decisions.store import DecisionStore
from segment.pipeline.layout import ExperimentLayout, use_recipe_directory
from segment.pipeline.reviews import find_decisions_path
from segment.serve.app import MAX_UPLOAD_BYTES, create_app
from segment.serve.guard import LOOPBACK_ADDRESS, Guard
from segment.serve.workspace import Workspace

_THREAD_COUNT = 8
_STATISTICS_TIMEOUT_SECONDS = 2.5
_MAX_AWAITED_SECONDS = 3 * 3600  # of speech; more takes longer than the timeout anyway


def serve_experiment(
    work_directory: Path, experiment_name: str | None, *, port: int, open_browser: bool
) -> None:
    """Serve an experiment of the recipe `work_directory` on `port`, or on a free one if that is 0."""
    with (
        use_recipe_directory(work_directory),
        closing(_open_workspace(experiment_name)) as workspace,
    ):
        snapshot = workspace.snapshots[workspace.version]
        if snapshot.data.durations.sum() < _MAX_AWAITED_SECONDS:
            snapshot.update_statistics(_STATISTICS_TIMEOUT_SECONDS)
        guard = Guard(create_app(workspace))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            server = create_server(
                guard,
                host=LOOPBACK_ADDRESS,
                port=port,
                threads=_THREAD_COUNT,
                max_request_body_size=2 * MAX_UPLOAD_BYTES,
            )
        except OSError as error:
            raise InputError(
                f"--port {port}: {error.strerror}; choose another, or leave it out"
            ) from None
        address = f"http://{LOOPBACK_ADDRESS}:{server.effective_port}"
        print(f"{address}/{guard.token}/", flush=True)
        print(
            f"Decisions are saved in {workspace.store.path.absolute()}. Ctrl-C ends the server.",
            file=sys.stderr,
        )
        if open_browser:
            Thread(
                target=webbrowser.open, args=[f"{address}/{guard.launch_token}"], daemon=True
            ).start()
        for signal_number in signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(signal_number) != signal.SIG_IGN:  # as under nohup
                signal.signal(signal_number, signal.default_int_handler)
        gc.freeze()  # or each full collection would pause a request
        server.run()


def _open_workspace(experiment_name: str | None) -> Workspace:
    layout = ExperimentLayout.find_in(Path(), experiment_name)
    if layout.path == Path():
        raise InputError(
            f"{Path.cwd()} is an experiment or an output of segment apply; name the recipe that trained it"
        )
    if (path := find_decisions_path(Path(), layout)) is None:
        raise InputError(
            f"{layout.path} was run with --decisions none; run it with --unset decisions first"
        )
    return Workspace(layout, DecisionStore(path))
