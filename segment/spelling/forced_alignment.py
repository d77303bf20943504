"""Aligning transcripts with their utterances, and finding those that do not fit."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segment.alignment import hmm
from segment.alignment.letters import Transcript, split_graphemes, split_letters
from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.intervals import Intervals
from segment.core.ragged import RaggedArray
from segment.core.transcripts import TranscriptSpan
from segment.spelling.letter_table import (
    STEP_SECONDS,
    LetterTable,
    Pieces,
    convert_seconds_to_steps,
)
from segment.spelling.orthography import Orthography

_STATE_COUNT = 3
_WORD_WEIGHT, _LETTER_WEIGHT = 8.0, 8.0  # of the pretrained classifiers' logits
_PAUSE_COST = 2.0  # for each step, so that the pause does not become a model of word edges
_FORBIDDEN = -1e4
_MAX_REMNANT_STEPS = 15  # an utterance's rest beside a transcript is a pause up to this length
_MAX_EXCERPT_REMNANT_STEPS = 4  # beside an excerpt, where a longer rest may be a short word
_MAX_EXCERPTS_PER_TEXT = 8
_INITIAL_PAUSE_STEPS = 3  # at each end of an utterance
_MISFIT_MARGIN = 0.33  # above the lower quartile of the ratio of a misfit to that of chance
_REFERENCE_STEPS = 200  # the misfit of a shorter transcript varies more


class AlignedTranscripts(NamedTuple):
    """The transcripts that fit: their `letters`, and the `pieces` that they cover with their pauses.

    `excerpts` are the parts of `pieces` whose transcripts are excerpts. `rejections` gives the reason
    for each other transcript, by its index.
    """

    orthography: Orthography
    letters: LetterTable
    pieces: Pieces
    excerpts: Pieces
    rejections: dict[int, str]

    def select_utterances(self, indices: IntArray) -> "AlignedTranscripts":
        """Return what lies in the utterances `indices`, which keep their indices."""
        letters, pieces, excerpts = self.letters, self.pieces, self.excerpts
        return self._replace(
            letters=letters.select_rows(np.isin(letters.utterance_indices, indices)),
            pieces=pieces.select_rows(np.isin(pieces.utterance_indices, indices)),
            excerpts=excerpts.select_rows(np.isin(excerpts.utterance_indices, indices)),
        )


def limit_excerpts(transcripts: Sequence[TranscriptSpan]) -> list[TranscriptSpan]:
    """Return `transcripts` with an evenly spaced sample of the excerpts of each text.

    Hundreds of confirmed tokens of a few words would bias the networks and the language model to them.
    """
    indices_by_text = defaultdict(list)
    for index, transcript in enumerate(transcripts):
        if transcript.is_excerpt:
            indices_by_text[transcript.text].append(index)
    kept_indices = {
        indices[rank * len(indices) // _MAX_EXCERPTS_PER_TEXT]
        for indices in indices_by_text.values()
        for rank in range(_MAX_EXCERPTS_PER_TEXT)
    }
    return [each for i, each in enumerate(transcripts) if not each.is_excerpt or i in kept_indices]


def measure_transcripts(
    transcripts: Sequence[TranscriptSpan], located: Sequence[Pieces], durations: FloatArray
) -> float:
    """Return the seconds of the excerpts, and of the utterances that the other transcripts touch."""
    is_touched, excerpt_steps = np.zeros(len(durations), bool), 0
    for transcript, pieces in zip(transcripts, located, strict=True):
        if transcript.is_excerpt:
            excerpt_steps += (pieces.ends - pieces.starts).sum()
        else:
            is_touched[pieces.utterance_indices] = True
    return float(durations[is_touched].sum() + excerpt_steps * STEP_SECONDS)


def locate_transcripts(
    transcripts: Sequence[TranscriptSpan], utterances: Intervals, step_counts: IntArray
) -> list[Pieces]:
    """Return the parts of `utterances` that each transcript covers, in order of time.

    Of utterances that overlap in time, as two speakers' do, a transcript takes the one that matches
    its span best. No step is given to two transcripts.
    """
    recording_indices = {name: index for index, name in enumerate(utterances.recording_names)}
    claims: dict[int, list[tuple[int, int]]] = {}
    located = []
    for transcript in transcripts:
        index = recording_indices.get(transcript.recording, -1)
        first, last = np.searchsorted(utterances.recordings, [index, index + 1])
        starts, ends = utterances.starts[first:last], utterances.ends[first:last]
        overlaps = np.minimum(ends, transcript.end) - np.maximum(starts, transcript.start)
        hulls = np.maximum(ends, min(transcript.end, ends.max(initial=0)))
        matches = overlaps / (hulls - np.minimum(starts, transcript.start))
        pieces: dict[int, tuple[int, int]] = {}
        candidates = np.flatnonzero(overlaps > 0)
        for row in candidates[np.argsort(-matches[candidates], kind="stable")].tolist():
            utterance_index, taken = int(first + row), np.fromiter(pieces, np.int64) - first
            shared = np.minimum(ends[taken], ends[row]) - np.maximum(starts[taken], starts[row])
            times = np.array([transcript.start, transcript.end]) - starts[row]
            steps = convert_seconds_to_steps(times).clip(0, step_counts[utterance_index])
            start, end = _subtract_claims(
                int(steps[0]), int(steps[1]), claims.get(utterance_index, [])
            )
            is_sliver = end - start <= min(_MAX_REMNANT_STEPS, step_counts[utterance_index] // 2)
            if start < end and not (pieces and (is_sliver or shared.max() > overlaps[row] / 2)):
                pieces[utterance_index] = start, end
                claims.setdefault(utterance_index, []).append((start, end))
                if transcript.is_timed_word:
                    break
        rows = np.array([(key, *pieces[key]) for key in sorted(pieces)], np.int64).reshape(-1, 3)
        located.append(Pieces(*rows.T))
    return located


def align_located_transcripts(
    transcripts: Sequence[TranscriptSpan],
    located: Sequence[Pieces],
    steps: RaggedArray,
    boundary_logits: FloatArray | None,
) -> AlignedTranscripts:
    """Align `transcripts` with the pieces in `located`, and then again without those that do not fit.

    Parameters
    ----------
    steps : shape (n_steps, n_dims) for each utterance
        Normalised features. An utterance without a transcript may be empty.
    boundary_logits : shape (n_steps, 2), optional
        The pretrained classifiers' logits of a word boundary and of a phone boundary.
    """
    words = [split_letters(each.text) for each in transcripts]
    rows, rejections = {}, {}
    for index, (transcript, pieces) in enumerate(zip(transcripts, located, strict=True)):
        own_rows, min_count = pieces.get_step_rows(steps.offsets), _count_states(words[index])
        if not len(own_rows):
            rejections[index] = "no speech was found there, or another transcript covers it"
        elif len(own_rows) < min_count and not transcript.is_timed_word:
            rejections[index] = f"it has too many letters for {len(own_rows) * STEP_SECONDS:.2f} s"
        else:
            rows[index] = np.repeat(own_rows, -(-min_count // len(own_rows)))
    alignments: dict[int, hmm.Alignment] = {}
    events, is_edge = _score_events(steps, boundary_logits)

    def align_rows() -> None:
        all_rows = RaggedArray.from_arrays(rows.values())
        is_timed = np.repeat([transcripts[i].is_timed_word for i in rows], all_rows.lengths)
        own_events = events[all_rows.values]
        own_events[is_timed, hmm.IN_PAUSE] = _FORBIDDEN
        # A word cannot continue in another utterance.
        is_joint = np.diff(steps.utterance_indices[all_rows.values], prepend=-1) != 0
        own_events[is_joint, : hmm.WORD_START] = 100 * _FORBIDDEN
        results = hmm.align_transcripts(
            all_rows.with_values(steps.values[all_rows.values]),
            [words[index] for index in rows],
            is_edge[all_rows.values] & ~is_timed,
            event_scores=own_events,
            state_count=_STATE_COUNT,
        )
        alignments.update((i, each) for i, each in zip(rows, results, strict=True) if each)

    if not rows:
        raise InputError(f"no transcript can be used; {transcripts[0].location}: {rejections[0]}")
    align_rows()
    path_costs = np.array([alignments[index][2:] for index in rows])
    is_wrong = _find_outliers(path_costs, np.array([len(each) for each in rows.values()]))
    for index in np.array(list(rows))[is_wrong].tolist():
        rejections[index] = "its letters do not match the speech"
        del rows[index]
    if is_wrong.any():
        align_rows()
    orthography = Orthography.from_words(
        [word for index in rows for word in split_graphemes(transcripts[index].text)]
    )
    letters = _collect_letters(orthography, [(alignments[i], rows[i]) for i in rows], steps)
    covered = np.zeros(len(steps.values), bool)
    covered[np.concatenate(list(rows.values()))] = True
    remnants = Pieces.from_mask(steps.with_values(~covered))
    lengths = remnants.ends - remnants.starts
    excerpts = Pieces.concatenate_parts([located[i] for i in rows if transcripts[i].is_excerpt])
    has_excerpt = np.isin(remnants.utterance_indices, excerpts.utterance_indices)
    is_pause = (
        lengths <= np.where(has_excerpt, _MAX_EXCERPT_REMNANT_STEPS, _MAX_REMNANT_STEPS)
    ) & (lengths < steps.lengths[remnants.utterance_indices])
    covered[remnants.select_rows(is_pause).get_step_rows(steps.offsets)] = True
    return AlignedTranscripts(
        orthography, letters, Pieces.from_mask(steps.with_values(covered)), excerpts, rejections
    )


def _subtract_claims(start: int, end: int, claims: list[tuple[int, int]]) -> tuple[int, int]:
    """Shorten the range from `start` to `end` to its longer side of each of `claims`."""
    for claim_start, claim_end in claims:
        if claim_start < end and start < claim_end:
            is_left = claim_start - start > end - claim_end
            start, end = (start, claim_start) if is_left else (claim_end, end)
    return start, end


def _count_states(words: Transcript) -> int:
    return _STATE_COUNT * sum(map(len, words))


def _score_events(
    steps: RaggedArray, boundary_logits: FloatArray | None
) -> tuple[FloatArray, BoolArray]:
    """Return the aligner's event scores, and its first guess at the pauses."""
    events, positions = np.zeros((len(steps.values), 4), np.float32), steps.positions
    events[:, hmm.IN_PAUSE] = -_PAUSE_COST
    if boundary_logits is not None:
        word_logits, phone_logits = boundary_logits.T
        letter_scores = _LETTER_WEIGHT * phone_logits.clip(-4, 2)
        events[:, hmm.LETTER_START] = letter_scores
        events[:, hmm.WORD_START] = letter_scores + _WORD_WEIGHT * word_logits.clip(-6, 3)
        events[positions == 0, hmm.WORD_START] = 0
    steps_to_end = np.repeat(steps.lengths, steps.lengths) - 1 - positions
    return events, np.minimum(positions, steps_to_end) < _INITIAL_PAUSE_STEPS


def _find_outliers(path_costs: FloatArray, step_counts: IntArray) -> BoolArray:
    """Return the mask of the transcripts that fit hardly better than chance, and worse than the others.

    `path_costs` has the columns `Alignment.misfit` and `Alignment.chance_misfit`.
    """
    ratios = path_costs[:, 0] / np.maximum(path_costs[:, 1], 1e-6)
    margins = _MISFIT_MARGIN * np.sqrt(np.maximum(_REFERENCE_STEPS / step_counts, 1))
    return np.asarray(ratios > np.percentile(ratios, 25) + margins)


def _collect_letters(
    orthography: Orthography, alignments: list[tuple[hmm.Alignment, IntArray]], steps: RaggedArray
) -> LetterTable:
    """Convert `alignments`, each with the row of `steps` of each of its frames, to sorted letters."""
    parts = []
    for alignment, rows in alignments:
        repeat_count = np.count_nonzero(rows == rows[0])
        times = rows + np.arange(len(rows)) % repeat_count / repeat_count
        starts, ends = alignment.letter_spans.T
        parts.append([times[starts], times[ends - 1] + 1 / repeat_count])
    starts, ends = np.concatenate(parts, axis=1).round(6)
    indices = np.searchsorted(steps.offsets, starts, "right") - 1
    words, offsets = orthography.words, steps.offsets[indices]
    ends = np.minimum(ends - offsets, steps.lengths[indices])
    is_word_start = (words.positions == 0) | (np.diff(indices, prepend=-1) != 0)
    letters = LetterTable(indices, starts - offsets, ends, words.values, is_word_start)
    return letters.select_rows(letters.get_time_order())
