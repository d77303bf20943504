"""The report's pages in headless Chromium."""

import csv
import re
import shutil
from collections import Counter
from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from segment.io.tables import read_script
from segment.scoring.table import format_score
from tests.export.helpers import SPECIAL_RECORDING, SYSTEMS, read_tokens
from tests.helpers import read_rows, read_scores
from tests.report.browser import expect


def assert_samples_match_token(samples, recipe, system, label, recording_name, span_text):
    """Assert that `samples` are the audio of the token of class `label` at the times in `span_text`."""
    names = read_script(recipe / "data/reco2name")
    (recording_id,) = (key for key, name in names.items() if name == recording_name)
    displayed_span = list(map(float, re.search(r"([\d.]+)\u2013([\d.]+) s", span_text).groups()))
    ((start, end),) = {
        row[1:3]
        for row in read_tokens(recipe, system)
        if (row[0], row[3]) == (recording_id, label)
        and np.allclose(row[1:3], displayed_span, 0, 0.0051)
    }
    recording = soundfile.read(recipe / read_script(recipe / "data/wav.scp")[recording_id])[0]
    expected = recording[round(16000 * start) : round(16000 * end)]
    assert len(samples) == len(expected)
    # The first and last 48 samples are faded.
    assert np.corrcoef(samples[48:-48], expected[48:-48])[0, 1] > 0.98


def test_copied_report_shows_every_page_with_labels_escaped(driver, exported_recipe, tmp_path):
    directory = shutil.copytree(exported_recipe / "exp/report", tmp_path / "copy with spaces")
    page = driver.open_report(directory)
    text = ""
    for _ in driver.visit_all_pages():
        assert page.locator("b").count() == 0
        assert page.locator("#error").is_hidden()
        text += page.locator("main").text_content()
    assert f"--corpus '{SPECIAL_RECORDING}'" in text
    for expected in f"{SPECIAL_RECORDING}.wav", "</script><b>", "/<b>", 'ɛ́"':
        assert expected in text


def test_overview_shows_scores_descriptions_times_and_options(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report")
    for title, key in {"NED": "ned", "Purity": "purity", "Classes": "classes"}.items():
        row = page.locator("#scores tr", has=page.get_by_text(title, exact=True))
        *actual, description = row.locator("td").all_inner_texts()
        assert actual == [
            format_score(key, read_scores(exported_recipe, system)[key]) for system in SYSTEMS
        ]
        assert len(description.split()) > 5
    for full_name in "Normalised edit distance", "Adjusted Rand index", "Phone-normalised mutual":
        assert full_name in page.locator("#scores").inner_text()
    for title, index in ("Coverage", 0), ("Grouping F", 0), ("ARI", 1), ("PNMI", 2):
        row = page.locator("#scores tr", has=page.get_by_text(title, exact=True))
        assert row.locator("td").nth(index).locator("strong").count() == 0
    times = page.locator("#times tr", has_text="clustering").locator("td").all_inner_texts()
    assert [bool(re.fullmatch(r"\d+\.\d\*?", text)) for text in times] == [True] * 3
    assert "frame_shift=" in page.locator("details").first.text_content()


def test_clicking_segment_plays_it_and_links_to_its_class_and_back(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report", "utterances/5")
    segment = page.get_by_role("toolbar", name="words", exact=True).get_by_role("button").last
    label, title = segment.inner_text(), segment.get_attribute("title")
    recording_name = re.fullmatch(r"6\. (.*), .*", page.locator("option:checked").inner_text())[1]
    segment.click()
    samples = driver.wait_for_playback(0)
    assert_samples_match_token(samples, exported_recipe, "words", label, recording_name, title)
    page.wait_for_function("window.endedCount === 1")
    page.get_by_text("Open this class").click()
    page.locator("h1", has_text=f"Class {label} of words").wait_for()
    page.get_by_text("Back to the utterance").click()
    assert page.locator(".segment[aria-current=true]").get_attribute("title") == title
    page.go_back()
    page.locator(".concordance a").first.click()
    assert page.locator(".segment[aria-current=true]").inner_text() == label


def test_play_button_plays_class_examples_in_sequence(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report", "classes/0")
    row = page.locator(".classes tbody tr").nth(2)
    row.locator(".play").click()
    label = row.locator(".chip").inner_text()
    for index in range(3):
        title = row.locator(".thumbnail").nth(index).get_attribute("aria-label")
        recording_name = re.fullmatch("Play (.*), .*", title)[1]
        samples = driver.wait_for_playback(index)
        assert_samples_match_token(samples, exported_recipe, "phones", label, recording_name, title)
    page.keyboard.press("Escape")
    assert page.locator(".playing").count() == 0


def test_spectrogram_is_drawn_and_peaks_at_tone_frequency(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report", "utterances/0")
    # A blank canvas encodes to a much shorter URL.
    page.wait_for_function(
        "document.querySelector('.spectrogram canvas')?.toDataURL().length > 20000"
    )
    tone = np.sin(2 * np.pi * 3000 * np.arange(1600) / 16000).tolist()
    levels = np.reshape(page.evaluate("tone => [...computeLevels(tone, 10)]", tone), (128, 10))
    assert (8000 - 62.5 * (levels[:, 1:-1].argmax(axis=0) + 1) == 3000).all()


def test_class_table_paginates_sorts_and_filters(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report", "classes/0")
    page.locator(".classes").wait_for()
    token_counts = Counter(row[3] for row in read_tokens(exported_recipe, "phones"))
    expected_sizes = sorted(token_counts.values(), reverse=True)
    assert driver.read_column("Size") == expected_sizes[:20]
    page.get_by_text("Next →").click()
    assert driver.read_column("Size") == expected_sizes[20:40]
    for title in "Tightness", "Length", "Speakers", "Purity", "Size":
        for is_descending in True, False:
            page.locator(".sortable button", has_text=title).click()
            column = driver.read_column(title)
            assert column and column == sorted(column, reverse=is_descending)
        threshold = column[-1]
        page.get_by_label(f"{title}, at least").fill(str(threshold))
        assert min(driver.read_column(title)) == threshold
        page.get_by_label(f"{title}, at most").fill(str(threshold))
        assert set(driver.read_column(title)) == {threshold}
        for bound in "at least", "at most":
            page.get_by_label(f"{title}, {bound}").fill("")
    page.get_by_label("Class or gold").fill("</SCRIPT>")
    page.locator(".matches").first.wait_for()
    gold_cells = page.locator("td.gold").all_inner_texts()
    assert gold_cells and all("</script>" in text for text in gold_cells)


def test_class_metrics_match_reference_from_tokens_and_gold(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report", "classes/0")
    label = page.locator(".chip").first.inner_text()
    tokens = [row for row in read_tokens(exported_recipe, "phones") if row[3] == label]
    seconds_by_phone, gold = Counter(), read_rows(exported_recipe / "data/gold.phn")
    for recording_id, start, end, _ in tokens:
        for _, gold_start, gold_end, phone in (row for row in gold if row[0] == recording_id):
            overlap = min(end, float(gold_end)) - max(start, float(gold_start))
            seconds_by_phone[phone] += max(0, overlap)
    total_seconds = sum(end - start for _, start, end, _ in tokens)
    ((top_phone, top_seconds),) = seconds_by_phone.most_common(1)
    expected_purity = round(100 * top_seconds / total_seconds)
    names = read_script(exported_recipe / "data/reco2name")
    speakers = {names[row[0]].split("/")[0] for row in tokens}
    assert driver.read_column("Speakers")[0] == len(speakers)
    assert driver.read_column("Length")[0] == round(1000 * total_seconds / len(tokens))
    assert driver.read_column("Purity")[0] == expected_purity
    assert page.locator(".gold bdi").first.inner_text() == top_phone
    cell_title = f"class {label}: {expected_purity}% {top_phone}"
    assert page.locator(".phone-map").get_by_title(cell_title, exact=True).count()
    chart_label = page.locator(".size-chart svg").get_attribute("aria-label")
    assert f"from {len(tokens)} tokens" in chart_label


def test_keyboard_selects_and_plays_segment_and_opens_its_class(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report")

    def press_tab_until(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"40 presses of Tab did not focus {selector}")

    press_tab_until("nav a[href='#utterances']")
    page.keyboard.press("Enter")
    page.locator(".timeline").wait_for()
    press_tab_until(".segment")
    page.keyboard.press("ArrowRight")
    assert page.url.endswith("#utterances/0/0/1")
    page.keyboard.press("ArrowDown")
    segment = page.locator(":focus")
    label, title = segment.inner_text(), segment.get_attribute("title")
    page.keyboard.press("Enter")
    recording_name = re.fullmatch(r"1\. (.*), .*", page.locator("option:checked").inner_text())[1]
    samples = driver.wait_for_playback(0)
    assert_samples_match_token(samples, exported_recipe, "words", label, recording_name, title)
    page.get_by_text(f"Class {label} of words").wait_for()
    press_tab_until(".details a")
    page.keyboard.press("Enter")
    page.locator("h1:focus", has_text=f"Class {label}").wait_for()
    press_tab_until(".thumbnail")
    page.keyboard.press("Space")
    assert len(driver.wait_for_playback(1))


def test_no_page_overflows_narrow_viewport(driver, exported_recipe):
    driver.page.set_viewport_size({"width": 340, "height": 640})
    page = driver.open_report(exported_recipe / "exp/report")
    for _ in driver.visit_all_pages():
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
    driver.navigate_to("classes/1", "words")
    box = page.locator(".classes .thumbnail").last.bounding_box()
    assert box["x"] + box["width"] <= 340


def test_report_without_gold_plays_examples(driver, recipe_without_gold):
    page = driver.open_report(recipe_without_gold / "exp/report")
    assert "no gold transcription" in page.locator("main").inner_text()
    for _ in driver.visit_all_pages():
        assert not re.search("Purity|NED|undefined|null|NaN", page.locator("main").inner_text())
    page.locator(".details .play").click()
    assert len(driver.wait_for_playback(0))


def test_report_without_audio_shows_tiers_and_classes(driver, recipe_without_audio):
    page = driver.open_report(recipe_without_audio / "exp/report")
    assert "no audio" in page.locator("main").inner_text()
    for _ in driver.visit_all_pages():
        assert page.locator(".play, canvas").count() == 0
        assert not re.search("undefined|null|NaN", page.locator("main").inner_text())
    page.get_by_role("toolbar", name="gold phones").get_by_role("button").first.click()
    page.locator(".details h2", has_text="gold phones").wait_for()
    assert page.locator(".curve polyline").count()
    assert page.evaluate("playbacks") == []


def test_missing_data_file_shows_error_with_hint(driver, exported_recipe, tmp_path):
    directory = shutil.copytree(
        exported_recipe / "exp/report", tmp_path / "report", ignore=shutil.ignore_patterns("data")
    )
    page = driver.open_report(directory, "utterances")
    page.get_by_role("alert").get_by_text("Copy the whole report directory").wait_for()
    assert any("data/utterances.js" in message for message in driver.errors)
    driver.errors.clear()


def test_class_page_has_its_number_in_address_and_title_and_counts_its_occurrences(
    driver, exported_recipe
):
    label, size = Counter(row[3] for row in read_tokens(exported_recipe, "words")).most_common(1)[0]
    page = driver.open_report(exported_recipe / "exp/report", f"classes/1/{label}")
    heading = page.locator("h2", has_text="Occurrences").inner_text()
    assert heading == f"Occurrences: {page.locator('.concordance li').count()} of {size}"
    assert page.title().startswith(f"Class {label} of words")
    button = page.locator(".concordance .thumbnail").last
    title = button.get_attribute("aria-label")
    button.click()
    recording_name = re.fullmatch("Play (.*), .*", title)[1]
    assert_samples_match_token(
        driver.wait_for_playback(0), exported_recipe, "words", label, recording_name, title
    )


@pytest.mark.parametrize(
    ("query", "column", "item"),
    [("/IY/", "gold_phones", "iy"), ("Please", "gold_words", "please")],
)
def test_search_finds_every_class_that_holds_a_label(driver, exported_recipe, query, column, item):
    with (exported_recipe / "exp/export/tokens.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["system"] == "words"]
    expected = {row["class"] for row in rows if item in row[column].split()}
    page = driver.open_report(exported_recipe / "exp/report", f"classes/1?search={quote(query)}")
    page.locator(".matches").first.wait_for()
    actual = set(page.locator("tr:has(.matches) .chip").all_inner_texts())
    assert actual <= expected and len(actual) >= min(len(expected), 15)


def test_reload_and_back_restore_rows_scroll_position_and_focus(driver, exported_recipe):
    driver.page.set_viewport_size({"width": 1280, "height": 400})
    page = driver.open_report(exported_recipe / "exp/report", "classes/0")
    page.locator(".sortable button", has_text="Length").click()
    page.get_by_label("Size, at least").fill("3")
    page.get_by_text("Next →").click()
    expected_rows = page.locator("a.chip").all_inner_texts()
    page.reload()
    expect(page.locator("a.chip")).to_have_text(expected_rows)
    page.locator("a.chip").last.focus()
    expected_top = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    page.locator("h1", has_text="Class").wait_for()
    page.locator(".concordance li").last.locator("a").focus()
    expected_link = page.evaluate("[scrollY, document.activeElement.href]")
    page.keyboard.press("Enter")
    page.locator(".timeline").wait_for()
    page.go_back()
    page.locator(".concordance").wait_for()
    assert page.evaluate("[scrollY, document.activeElement.href]") == expected_link
    page.go_back()
    expect(page.locator("a.chip").last).to_be_focused()
    assert page.evaluate("scrollY") == expected_top > 0


def test_utterances_follow_the_address_and_the_view_follows_the_cursor(driver, exported_recipe):
    page = driver.open_report(exported_recipe / "exp/report", "utterances/abc")
    assert "none is “abc”" in page.locator("main p").inner_text()
    driver.navigate_to("utterances", "Utterances")
    page.get_by_label("Next utterance").click()
    expect(page.locator("option:checked")).to_contain_text("2. ")
    page.go_back()
    expect(page.locator("option:checked")).to_contain_text("1. ")
    for _ in range(5):
        page.get_by_label("Zoom in").click()
    page.set_viewport_size({"width": 600, "height": 800})
    page.get_by_label("Play the utterance").click()
    page.wait_for_function("document.querySelector('.timeline .scroll').scrollLeft > 400")


def test_narrow_viewport_keeps_the_class_and_the_column_names_in_view(driver, exported_recipe):
    driver.page.set_viewport_size({"width": 390, "height": 600})
    page = driver.open_report(exported_recipe / "exp/report")
    page.locator("#scores tr").last.scroll_into_view_if_needed()
    for name in SYSTEMS:
        expect(page.locator("#scores th", has_text=name).first).to_be_in_viewport(ratio=1)
    driver.navigate_to("utterances", "Utterances")
    page.locator(".segment").first.click()
    expect(page.locator(".details h2")).to_be_in_viewport(ratio=1)
