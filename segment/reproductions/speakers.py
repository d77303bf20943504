"""The induced phones and word tokens of the speakers in the correspondence studies."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from segment.core.arrays import FloatArray, IntArray, compute_offsets, normalize_l2
from segment.core.intervals import SILENCE, Intervals
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.numerics.peaks import find_peak_mask
from segment.reproductions.held_out import HeldOutCorpus, induce_phones
from segment.reproductions.study import InsufficientDataError, Study

INDUCED_PHONE_COUNT = 100
MIN_WORD_PHONES = 4
_MEAN_SEGMENT_SECONDS = 0.06
_MIN_PEAK_SPACING_SECONDS = 0.02

FrameSpan = tuple[int, int]


@dataclass
class Speaker:
    """One speaker's data.

    Attributes
    ----------
    induced_phones : arrays of shape (n_frames,)
        The phone of each frame, for the segmentations "threshold" and "peaks".
    cepstra : shape (n_frames, n_dims)
        The frames, standardised on the training set and then L2-normalised.
    training_tokens, test_tokens
        The frame spans of each word's tokens.
    """

    name: str
    corpus: HeldOutCorpus
    induced_phones: dict[str, IntArray]
    cepstra: FloatArray
    training_tokens: dict[str, list[FrameSpan]]
    test_tokens: dict[str, list[FrameSpan]]


def load_speakers(study: Study, speaker_count: int) -> list[Speaker]:
    """Load `speaker_count` speakers: those of --speakers, and then those with the most speech."""
    utterances = study.data.utterances
    speaker_seconds = np.bincount(utterances.labels, study.data.durations)
    ranked_names = [utterances.label_names[i] for i in np.argsort(-speaker_seconds, kind="stable")]
    names = list(dict.fromkeys(study.speakers + ranked_names))[:speaker_count]
    if len(names) < speaker_count:
        raise InsufficientDataError("the corpus has one speaker; name another corpus with --corpus")
    phones, words = study.read_gold("phn"), study.read_gold("wrd")
    words = words.select_rows(~words.match_labels(SILENCE))
    corpora = [HeldOutCorpus.from_study(study, [name]) for name in names]
    first_rows, end_rows = phones.find_overlapping_rows(words)
    cumulative_phone_counts = compute_offsets(~phones.match_labels(SILENCE))
    phone_counts = cumulative_phone_counts[end_rows] - cumulative_phone_counts[first_rows]
    long_words = words.select_rows(phone_counts >= MIN_WORD_PHONES)
    training_recordings = {
        int(recording)
        for corpus in corpora
        for recording in corpus.utterances.recordings[corpus.training_mask]
    }
    duplicate_recordings = _find_duplicate_recordings(words, training_recordings)
    return [
        Speaker(
            name,
            corpus,
            _induce_frame_phones(corpus, study.create_rng()),
            _normalize_cepstra(corpus),
            *_find_word_tokens(corpus, long_words, duplicate_recordings),
        )
        for name, corpus in zip(names, corpora, strict=True)
    ]


def _find_duplicate_recordings(words: Intervals, training_recordings: set[int]) -> set[int]:
    """Return the recordings whose transcript equals that of another in `training_recordings`."""
    transcripts = [
        tuple(labels.tolist())
        for labels in RaggedArray.from_groups(
            words.labels, words.recordings, len(words.recording_names)
        )
    ]
    recordings_by_transcript = defaultdict(set)
    for recording in training_recordings:
        recordings_by_transcript[transcripts[recording]].add(recording)
    return {
        recording
        for recording, transcript in enumerate(transcripts)
        if recordings_by_transcript[transcript] - {recording}
    }


def _induce_frame_phones(corpus: HeldOutCorpus, rng: np.random.Generator) -> dict[str, IntArray]:
    """Return each frame's phone, with boundaries allowed at any frame and only at peaks of b_e."""
    boundariness, frame_phones = corpus.compute_boundariness("b_e"), {}
    spacing = convert_seconds_to_frames(_MIN_PEAK_SPACING_SECONDS, corpus.timing.frame_shift)
    peak_mask = find_peak_mask(boundariness, prominence=0, edge=0, spacing=spacing)
    for name, candidate_mask, norm in ("threshold", None, "sum"), ("peaks", peak_mask, "length"):
        segments = corpus.find_segments(boundariness, _MEAN_SEGMENT_SECONDS, rng, candidate_mask)
        # Every frame of a word needs a phone, so segments that fail the length filter get one too.
        (classes,) = induce_phones(
            corpus.codes.values,
            segments,
            np.ones_like(segments.keep_mask),
            inventory_sizes=[INDUCED_PHONE_COUNT],
            rng=rng,
            norm=norm,
        )
        frame_phones[name] = np.repeat(classes, segments.ends - segments.starts)
    return frame_phones


def _normalize_cepstra(corpus: HeldOutCorpus) -> FloatArray:
    training_frames = corpus.select_training_set(corpus.frames).values
    means, deviations = training_frames.mean(axis=0), training_frames.std(axis=0)
    return normalize_l2((corpus.frames.values - means) / (deviations + 1e-9))


def _find_word_tokens(
    corpus: HeldOutCorpus, words: Intervals, duplicate_recordings: set[int]
) -> tuple[dict[str, list[FrameSpan]], dict[str, list[FrameSpan]]]:
    """Return the training and test tokens of `words`. No test token is in `duplicate_recordings`."""
    training_tokens: dict[str, list[FrameSpan]] = defaultdict(list)
    test_tokens: dict[str, list[FrameSpan]] = defaultdict(list)
    midpoint_keys = words.start_keys + 0.5j * (words.ends - words.starts)
    utterance_indices = corpus.utterances.find_covering_rows(midpoint_keys)
    for row in np.flatnonzero(utterance_indices >= 0):
        utterance_index = utterance_indices[row]
        first_frame, end_frame = corpus.frames.offsets[utterance_index : utterance_index + 2]
        start, end = first_frame + np.searchsorted(
            corpus.frame_time_keys[first_frame:end_frame],
            [words.start_keys[row], words.end_keys[row]],
        )
        is_training = corpus.training_mask[utterance_index]
        if end > start and (is_training or words.recordings[row] not in duplicate_recordings):
            tokens = training_tokens if is_training else test_tokens
            tokens[words.label_names[words.labels[row]]].append((start, end))
    return training_tokens, test_tokens
