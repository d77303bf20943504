"""Driving the report in a browser through Playwright."""

import numpy as np

# Records the samples of every audio source that starts, without preventing playback.
PLAYBACK_SPY_SCRIPT = """
window.playbacks = [];
window.endedCount = 0;
const originalStart = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...startArguments) {
  const samples = [...this.buffer.getChannelData(0)];
  window.playbacks.push({ samples, sampleRate: this.buffer.sampleRate, startArguments });
  this.addEventListener("ended", () => window.endedCount++);
  originalStart.apply(this, startArguments);
};
"""


def expect(subject):
    """Return Playwright's retrying assertions. It is imported late, so that tests skip without it."""
    from playwright import sync_api

    sync_api.expect.set_options(timeout=30_000)
    return sync_api.expect(subject)


class ReportDriver:
    """A Playwright page that records its errors, requests and audio playback."""

    def __init__(self, page):
        self.page, self.errors, self.requested_urls = page, [], []
        page.add_init_script(PLAYBACK_SPY_SCRIPT)
        page.on("console", lambda message: self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", self._record_request)

    def _record_request(self, request):
        self.requested_urls.append(request.url)
        if not request.url.startswith((self.base_url, "data:")):
            self.errors.append(f"request outside {self.base_url}: {request.url}")

    def open_report(self, report_directory, route=""):
        return self.open_url(f"{report_directory.as_uri()}/", f"index.html#{route}")

    def open_url(self, base_url, suffix):
        self.base_url = base_url
        self.page.goto(base_url + suffix)
        return self.page

    def navigate_to(self, route, expected_heading):
        self.page.evaluate("route => { location.hash = route; }", route)
        self.page.locator("h1", has_text=expected_heading).wait_for()

    def visit_all_pages(self):
        """Yield on the overview, each system's list and largest class, and a selected segment."""
        self.navigate_to("overview", "Overview")
        yield
        for index, system in enumerate(self.page.evaluate("report.systems")):
            self.navigate_to(f"classes/{index}", f": {system['name']}")
            yield
            if system["classCount"]:
                self.page.locator("a.chip").first.click()
                self.page.locator("h1", has_text="Class").wait_for()
                yield
        self.navigate_to("utterances/0/0/0", "Utterances")
        self.page.get_by_text("Open this class").wait_for()
        yield

    def wait_for_playback(self, index):
        """Wait until the playback with this `index` has started, and return its samples."""
        self.page.wait_for_function("index => playbacks.length > index", arg=index)
        playback = self.page.evaluate("index => playbacks[index]", index)
        assert playback["sampleRate"] == 16000
        assert playback["startArguments"] == []
        return np.array(playback["samples"])

    def read_column(self, title):
        """Return the numbers in the class table's column `title`, skipping missing values."""
        texts = self.page.locator(f"td[data-title={title}]").all_inner_texts()
        return [float(text.strip(" ms%").replace(",", "")) for text in texts if text != "\u2013"]
