"""Generating recordings with speech at known times, and their annotation files."""

import numpy as np
import pytest
import soundfile

from tests.helpers import DEMO, read_utterances, write_audio

DURATION = 10
BURSTS = [(1, 2), (4, 5), (7, 8.5)]


def write_bursts(path, bursts=BURSTS):
    """Write `DURATION` seconds of quiet noise, with speech that has no pause at `bursts`."""
    samples = np.random.default_rng(0).normal(0, 1e-3, 16000 * DURATION)
    speech = soundfile.read(DEMO / "audio/allison/agent-incorrect.opus")[0][2400:20000]
    for start, end in bursts:
        burst = samples[round(16000 * start) : round(16000 * end)]
        burst[:] = 20 * burst + np.resize(speech, len(burst)) * 0.1 / speech.std()
    return write_audio(path, samples)


def write_eaf(path, tiers, links=(("talk.wav", 0),), attributes=None):
    """Write {tier: [(start, end, text)]}. A time that is a string names a slot without a time.

    `links` are (relative URL, origin in ms), and `attributes` is XML by tier name.
    """
    times = dict.fromkeys(time for rows in tiers.values() for row in rows for time in row[:2])
    lines = ['<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT><HEADER>']
    lines += [
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/field%20work/{url.rpartition("/")[2]}" '
        f'RELATIVE_MEDIA_URL="./{url}" MIME_TYPE="audio/x-wav" TIME_ORIGIN="{origin_ms}"/>'
        for url, origin_ms in links
    ]
    lines.append("</HEADER><TIME_ORDER>")
    for time in times:
        value = "" if isinstance(time, str) else f'TIME_VALUE="{round(1000 * time)}"'
        lines.append(f'<TIME_SLOT TIME_SLOT_ID="t{float(time) if value else time}" {value}/>')
    lines.append("</TIME_ORDER>")
    for name, rows in tiers.items():
        lines.append(f'<TIER TIER_ID="{name}" {(attributes or {}).get(name, "")}>')
        for *span, text in rows:
            start, end = (time if isinstance(time, str) else float(time) for time in span)
            lines.append(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{len(lines)}" '
                f'TIME_SLOT_REF1="t{start}" TIME_SLOT_REF2="t{end}"><ANNOTATION_VALUE>{text}'
                "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        lines.append("</TIER>")
    path.write_text("\n".join([*lines, "</ANNOTATION_DOCUMENT>"]), "utf-8")


def assert_turns(data_directory, expected, recording="talk"):
    """Assert that `recording` has the (start, end, speaker) in `expected`, to VAD's precision."""
    actual = [row[1:] for row in read_utterances(data_directory) if row[0] == recording]
    assert actual == [pytest.approx(turn, abs=0.08) for turn in expected]


def label_bursts(*speakers):
    """Return `BURSTS` with one of `speakers` each, or all with the only one."""
    speakers *= len(BURSTS) // len(speakers)
    return [(*span, speaker) for span, speaker in zip(BURSTS, speakers, strict=True)]
