"""Tables of proposed spellings for spreadsheets: one row for each spelling, or for each class."""

from collections.abc import Iterator

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.intervals import encode_names
from segment.io.spreadsheet import BYTE_ORDER_MARK, format_text_cell
from segment.spelling.tables import Spellings

_HEADER = (
    "spelling,count,confidence,in_transcripts,class,example_recording,example_start,example_end"
)


def format_word_list(spellings: Spellings, recording_names: list[str]) -> Iterator[str]:
    """Yield CSV lines for the distinct spellings, with the mean confidence of their tokens."""
    words = spellings.words
    labels = encode_names([name.lower() for name in words.label_names])[1][words.labels]
    confidences = np.bincount(labels, spellings.confidences) / np.bincount(labels)
    examples = _select_examples(labels, spellings.confidences)
    names = [words.label_names[label] for label in words.labels[examples]]
    return _format_rows(
        spellings, recording_names, names, np.bincount(labels), confidences, examples
    )


def format_class_list(spellings: Spellings, recording_names: list[str]) -> Iterator[str]:
    """Yield CSV lines for the classes that have tokens."""
    classes, counts = np.unique(spellings.tokens.labels, return_counts=True)
    names = [spellings.class_spellings[index] for index in classes]
    examples = _select_examples(spellings.tokens.labels, spellings.class_evidence)
    confidences = spellings.class_confidences[classes]
    return _format_rows(spellings, recording_names, names, counts, confidences, examples)


def _select_examples(labels: IntArray, scores: FloatArray) -> IntArray:
    """Return the token with the highest score for each distinct label, in the labels' order."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(labels[order], return_index=True)[1]]


def _format_rows(
    spellings: Spellings,
    recording_names: list[str],
    names: list[str],
    counts: IntArray,
    confidences: FloatArray,
    examples: IntArray,
) -> Iterator[str]:
    yield f"{BYTE_ORDER_MARK}{_HEADER}\r\n"
    tokens = spellings.tokens.select_rows(examples)
    for row in np.lexsort((-confidences, -counts)).tolist():
        is_known = "yes" if names[row].lower() in spellings.transcript_words else "no"
        recording = format_text_cell(recording_names[tokens.recordings[row]])
        yield (
            f"{format_text_cell(names[row])},{counts[row]},{confidences[row]:.2f},{is_known},"
            f"{tokens.labels[row]},{recording},{tokens.starts[row]:.4f},{tokens.ends[row]:.4f}\r\n"
        )
