"""Playback in Firefox, driven through Marionette, as Playwright needs a patched build."""

import json
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from tests.helpers import require_dependency, wait_until
from tests.report.browser import PLAYBACK_SPY_SCRIPT
from tests.report.test_pages import assert_samples_match_token

_PREFERENCES = {
    "marionette.port": 0,
    "media.cubeb.force_mock_context": True,  # an audio device that runs in real time
    "network.dns.disabled": True,
}


@pytest.fixture
def firefox(tmp_path):
    executable = shutil.which("firefox-esr") or shutil.which("firefox")
    require_dependency(
        executable and find_spec("marionette_driver"), "Firefox, and marionette_driver"
    )
    from marionette_driver.marionette import Marionette

    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in _PREFERENCES.items())
    (tmp_path / "user.js").write_text("\n".join(lines))
    argv = executable, "--headless", "--marionette", "--no-remote", "--profile", tmp_path
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port_path = tmp_path / "MarionetteActivePort"
            client = Marionette(
                port=int(wait_until(lambda: port_path.exists() and port_path.read_text()))
            )
            client.start_session()
            client.timeout.implicit = 60
            yield client
            client.delete_session()
        finally:
            process.kill()


def test_served_and_static_pages_play_a_token_to_its_end(firefox, server):
    def run_script(script):
        return firefox.execute_script(script, sandbox=None)

    class_id, _ = server.list_largest_classes()[0]
    for url in (server.recipe / "exp/report/index.html").as_uri(), server.url:
        firefox.navigate(f"{url}#classes/1/{class_id}")
        # The call can return while the previous page, which has such buttons too, is still shown.
        wait_until(lambda url=url: url in str(run_script("return document.URL")))
        button = firefox.find_element("css selector", ".concordance .thumbnail")
        run_script(PLAYBACK_SPY_SCRIPT)
        button.click()
        wait_until(lambda: run_script("return window.endedCount"), timeout=30)
        title = button.get_attribute("aria-label")
        recording_name = title.removeprefix("Play ").rpartition(", ")[0]
        samples = run_script("return window.playbacks[0].samples")
        assert_samples_match_token(samples, server.recipe, "words", class_id, recording_name, title)
        assert run_script("return document.getElementById('error').hidden")
