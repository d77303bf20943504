"""What a linguist does in an afternoon, in headless Chromium."""

import re
import shutil

import pytest
import soundfile

from segment.io.tables import read_script
from tests.export.helpers import read_tokens
from tests.helpers import DEMO, run_command
from tests.report.browser import expect
from tests.serve.helpers import Server

MARKUP = "<b>ngá</b> & \"'"


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_text(page, shortcut, text):
    """Press `shortcut`, replace the text of the input that it focuses, and press Enter."""
    page.keyboard.press(shortcut)
    page.locator(":is(input, textarea):focus").fill(text)
    page.keyboard.press("Enter")


def open_largest_class(driver, server, system_index=0):
    class_id, size = server.list_largest_classes(("phones", "words")[system_index])[0]
    page = driver.open_url(server.url, f"#classes/{system_index}/{class_id}")
    page.locator(".concordance").wait_for()
    return page, class_id, size


def test_class_is_named_checked_split_and_merged_by_keyboard_with_undo(driver, server):
    page, class_id, size = open_largest_class(driver, server)
    heading, rows = page.locator("h1"), page.locator(".concordance li")
    type_text(page, "n", MARKUP)
    expect(heading).to_contain_text(MARKUP)
    press_keys(page, "ArrowDown")
    assert len(driver.wait_for_playback(0))
    keys = [row.get_attribute("data-key") for row in rows.all()[:6]]
    press_keys(page, "a", "r", "a", "x", "x")
    type_text(page, "s", "other")
    expect(page.locator(".pager h2")).to_contain_text(f"{size - 2} tokens")
    assert [row.get_attribute("class") for row in rows.all()[:4]] == [
        "confirmed",
        "rejected",
        "confirmed",
        "proposed",
    ]
    assert page.locator("li:focus-within").get_attribute("data-key") == keys[5]
    type_text(page, "m", "other")
    expect(page.locator(".pager h2")).to_contain_text(f"{size - 3} tokens")
    press_keys(page, "Control+z", "u")
    expect(page.locator(".pager h2")).to_contain_text(f"{size} tokens")
    press_keys(page, "Control+Shift+z")
    driver.navigate_to("classes/0/other", "other")
    assert {row.get_attribute("data-key") for row in rows.all()} == set(keys[3:5])
    type_text(page, "j", class_id)
    expect(heading).to_contain_text(f"Class {class_id} of phones: {MARKUP}")
    press_keys(page, "d")
    expect(heading).to_contain_text("(rejected)")
    driver.navigate_to("decisions", "Decisions")
    page.locator(".steps button").first.click()
    expect(page.locator(".steps tr").first).to_have_class("undone")
    assert MARKUP in page.locator(".steps").inner_text() and page.locator("b").count() == 0
    (entry,) = server.read_state().entries.values()
    assert (entry.name, entry.is_discarded) == (MARKUP, False)


def test_two_tabs_see_each_others_decisions_and_keep_what_is_being_typed(driver, server):
    page = driver.open_url(server.url, "#classes/1")
    inputs = page.locator(".name input")
    inputs.nth(5).fill("unfinished")
    other_page = page.context.new_page()
    other_page.goto(page.url)
    other_page.locator(".name input").first.fill("one")
    press_keys(other_page, "Enter", "t", "w", "o", "Enter")
    expect(inputs.nth(1)).to_have_value("two")
    expect(inputs.nth(5)).to_be_focused()
    press_keys(page, "!", "Tab")
    expect(other_page.locator(".name input").nth(5)).to_have_value("unfinished!")
    page.get_by_label("Show").select_option("named")
    expect(inputs).to_have_count(3)


def test_timeline_opens_any_time_moves_boundaries_and_takes_a_transcript(driver, server):
    page = driver.open_url(server.url, "#utterances")
    page.get_by_label("Recording").fill("<B>ngá")
    page.get_by_label("Time").fill("0:00,5")
    press_keys(page, "Enter")
    expect(page.locator("h1")).to_contain_text("<b>Ngá & 100%.wav")
    segments = page.get_by_role("toolbar", name="words", exact=True).get_by_role("button")
    segments.first.click()
    start, end = map(float, re.search(r"/1/(.*)-(.*)$", page.url).groups())
    scale = segments.first.bounding_box()["width"] / (end - start)
    box = page.locator(".handle.end").bounding_box()
    page.mouse.move(box["x"] + 6, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 6 - 0.05 * scale, box["y"] + 10, steps=3)
    page.mouse.up()
    expect(segments.first).to_have_class("segment confirmed")
    page.keyboard.down("Shift")
    press_keys(page, "ArrowDown", "ArrowDown")
    page.keyboard.up("Shift")
    type_text(page, "t", "mwána <i>")
    expect(page.locator(".transcript")).to_contain_text("Saved")
    state = server.read_state()
    (span,) = (span for span, verdict in state.verdicts["words"].items() if verdict.is_confirmed)
    assert span[1:] == pytest.approx((start + 0.02, end - 0.05), abs=0.005)
    assert list(state.transcripts.values()) == ["mwána <i>"]
    page.reload()
    expect(page.locator("#transcript")).to_have_value("mwána <i>")
    expect(segments.first).to_have_attribute("aria-current", "true")


def test_hits_of_a_span_a_clip_and_a_name_are_confirmed(
    driver, server, special_character_corpus, tmp_path
):
    page = driver.open_url(server.url, "#utterances")
    box = page.locator(".tracks .spectrogram").bounding_box()
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 90)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 90, steps=3)
    page.mouse.up()
    press_keys(page, "f")
    page.locator(".concordance").wait_for(timeout=120_000)
    type_text(page, "n", "found")
    press_keys(page, "ArrowDown", "a", "a")
    expect(page.locator("li.confirmed")).to_have_count(2)
    span = next(iter(server.read_state().verdicts["words"]))
    samples = soundfile.read(special_character_corpus / span.recording.name)[0]
    soundfile.write(
        tmp_path / "query.flac", samples[round(16000 * span.start) : round(16000 * span.end)], 16000
    )
    page.get_by_label("Clip").set_input_files(tmp_path / "query.flac")
    expect(page.locator("h2")).to_contain_text("query.flac")
    expect(page.locator(".concordance li").first).to_have_class("confirmed")
    type_text(page, "/", "Found")
    expect(page.locator("main")).to_contain_text("best token of “Found”")
    page.get_by_label("Clip").set_input_files(DEMO / "vad.txt")
    expect(page.locator(".failure")).to_contain_text("vad.txt")
    driver.errors = [error for error in driver.errors if "400" not in error]


def test_queue_moves_on_after_an_answer_and_back_after_undo(driver, server):
    page = driver.open_url(server.url, "#queue")
    page.locator(".concordance").wait_for()
    first_heading = page.locator("h1").inner_text()
    type_text(page, "n", "one")
    expect(page.locator("h1")).not_to_contain_text(first_heading)
    press_keys(page, "u")
    expect(page.locator("h1")).to_have_text(first_heading)
    type_text(page, "n", "one")
    for _ in range(20):
        old_text = page.locator("main").text_content()
        if "selected token" in old_text:
            break
        press_keys(page, "k")
        expect(page.locator("main")).not_to_have_text(old_text)
    expect(page.locator(".details h2")).to_contain_text(": one")
    press_keys(page, "r")
    expect(page.locator("#toast")).to_contain_text("Rejected 1 token")


def test_correction_from_praat_is_uploaded_and_the_decisions_are_downloaded(
    driver, server, tmp_path
):
    path = min((server.recipe / "exp/export/textgrid").rglob("a*.TextGrid"))
    start, tier_name, rest = path.read_text("utf-8").partition('name = "words"')
    rest = re.sub(r'text = "\d+"', 'text = "mwána"', rest, count=1)
    (tmp_path / path.name).write_text(start + tier_name + rest, "utf-16")
    page = driver.open_url(server.url, "#decisions")
    page.get_by_label("Corrected files").set_input_files(tmp_path / path.name)
    expect(page.locator(".imports")).to_contain_text("imported 1 correction")
    with page.expect_download() as download:
        page.get_by_text("Download as text").click()
    assert "\tconfirm\twords\t1\tmwána\t" in download.value.path().read_text("utf-8")


def test_pages_fit_a_narrow_viewport(driver, server):
    driver.page.set_viewport_size({"width": 390, "height": 700})
    page = driver.open_url(server.url, "")
    routes = {
        "classes/1": "Lexicon",
        "queue": "Class",
        "utterances": "Utterances",
        "search?text=x": "Search",
        "retrain": "Retrain",
    }
    for route, heading in routes.items():
        driver.navigate_to(route, heading)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    driver.errors = [error for error in driver.errors if "400" not in error]


def test_retraining_from_the_page_keeps_decisions_and_takes_new_recordings(
    driver, corpus, tmp_path
):
    recipe, new_path = tmp_path / "work", min(corpus.rglob("*.wav"))
    (corpus / "vad.txt").unlink()
    for path in corpus.glob("gold.*"):
        path.unlink()
    held_path = shutil.move(new_path, tmp_path)
    run_command("segment", "run", corpus, recipe, "--systems", "eskmeans", "--stop-stage", 5)
    with Server(recipe) as server:
        server.wait_for_status(lambda status: status["hasStatistics"])
        page = driver.open_url(server.url, "#classes/0")
        page.locator("a.chip").first.click()
        page.locator(".concordance").wait_for()
        type_text(page, "n", "mwána")
        press_keys(page, "ArrowDown", "a")
        expected_key = page.locator("li.confirmed").get_attribute("data-key")
        shutil.move(held_path, new_path)
        page.get_by_role("link", name="Retrain").click()
        page.get_by_text("Start training").click()
        expect(page.locator("progress")).to_be_visible()
        page.go_back()
        with page.expect_event("load", timeout=300_000):
            page.locator(".concordance").wait_for()
        expect(page.locator("h1")).to_contain_text("mwána")
        expect(page.locator("li.confirmed")).to_have_attribute("data-key", expected_key)
        assert server.request_json("status")["retraining"]["state"] == "finished"
        assert server.request_json(f"recordings?text={new_path.name}")
    start, end, name = expected_key.split(" ", 2)
    ids = {name: key for key, name in read_script(recipe / "data/reco2name").items()}
    assert (ids[name], float(start), float(end)) in [
        row[:3] for row in read_tokens(recipe, "eskmeans")
    ]
    assert "mwána" in (recipe / "exp/export/eaf" / name).with_suffix(".eaf").read_text("utf-8")
