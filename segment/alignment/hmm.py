"""A flat-start HMM over letters, trained by Viterbi alignment of the transcripts themselves.

Each letter has a chain of states, each of one Gaussian. A pause of one state may precede and follow any
word. Training starts from letters of equal length, with one covariance for all states.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from segment.alignment.letters import Transcript
from segment.core.arrays import BoolArray, FloatArray, IntArray
from segment.core.errors import InputError
from segment.core.parallel import map_threads
from segment.core.ragged import RaggedArray
from segment.numerics.gaussians import compute_log_densities, fit_gaussians
from segment.numerics.jit import jit_kernel

_PAUSE = 0  # the Gaussian of pauses
_PAUSE_PENALTY = 20.0  # for a pause between words, so that the closure of a stop is none
_BAND_WIDTH = 1024  # the states around the previous iteration's path to which a path is confined

IN_LETTER, LETTER_START, WORD_START, IN_PAUSE = range(4)
"""What a path does in a frame, as columns of the event scores."""


class Alignment(NamedTuple):
    """One utterance's alignment. A span is a first frame and an exclusive last frame.

    Attributes
    ----------
    word_spans : shape (n_words, 2)
    letter_spans : shape (n_letters, 2)
    misfit
        By how much the frames' best states exceed their aligned states in mean log density. It is high
        if the transcript is not that of the audio.
    chance_misfit
        The same for a decoy: words of the same lengths, with letters from elsewhere in the transcripts.
    """

    word_spans: IntArray
    letter_spans: IntArray
    misfit: float
    chance_misfit: float


def align_transcripts(
    frames: RaggedArray,
    transcripts: Sequence[Transcript],
    pause_mask: BoolArray,
    *,
    event_scores: FloatArray | None = None,
    state_count: int = 3,
    iteration_count: int = 12,
) -> list[Alignment | None]:
    """Train an HMM on `frames` and their `transcripts`, and align them with it.

    Parameters
    ----------
    frames : shape (n_frames, n_dims) for each utterance
        Normalised features of at most about 60 dimensions.
    pause_mask : shape (n_frames,)
        A first guess at the frames without speech, such as a VAD's.
    event_scores : shape (n_frames, 4), optional
        What is added to the log density of a path that has each event, such as `WORD_START`.
    state_count
        The states, and so the minimum frames, of a letter.

    Returns
    -------
    alignments
        For each utterance; None if it has no letters, or too few frames for them.
    """
    alphabet = sorted({letter for words in transcripts for word in words for letter in word})
    first_states = {letter: 1 + index * state_count for index, letter in enumerate(alphabet)}
    chains = [_build_chain(words, first_states, state_count) for words in transcripts]
    indices = [
        index
        for index, chain in enumerate(chains)
        if 0 < np.count_nonzero(chain) <= len(frames[index])
    ]
    if not indices:
        raise InputError("no transcript has letters that fit into the length of its audio")
    training_frames = frames.select_utterances(np.array(indices)).values
    if event_scores is None:
        event_scores = np.zeros((len(pause_mask), 4), np.float32)
    pause_masks, events = frames.with_values(pause_mask), frames.with_values(event_scores)
    paths = {index: _spread_states(chains[index], pause_masks[index]) for index in indices}
    labels = [
        np.where(pause_masks[index], _PAUSE, chains[index][paths[index]]) for index in indices
    ]

    def align_utterance(
        weights: FloatArray, chains: list[IntArray], index: int
    ) -> tuple[IntArray, float]:
        densities, chain = compute_log_densities(frames[index], weights), chains[index]
        path = find_chain_path(
            densities, events[index], chain, paths[index], state_count, _PAUSE_PENALTY
        )
        aligned = densities[np.arange(len(path)), chain[path]]
        return path, float((densities.max(axis=1) - aligned).mean())

    for iteration in range(iteration_count):
        weights = fit_gaussians(
            training_frames,
            np.concatenate(labels),
            label_count=1 + len(alphabet) * state_count,
            tied=iteration < 0.7 * iteration_count,
        )
        results = map_threads(partial(align_utterance, weights, chains), indices)
        paths = {index: path for index, (path, _) in zip(indices, results, strict=True)}
        labels = [chains[index][path] for index, path in paths.items()]
    decoy_results = map_threads(
        partial(align_utterance, weights, _make_decoys(chains, state_count)), indices
    )
    alignments = {
        index: Alignment(*_read_spans(chains[index], path, state_count), misfit, chance_misfit)
        for index, (path, misfit), (_, chance_misfit) in zip(
            indices, results, decoy_results, strict=True
        )
    }
    return [alignments.get(index) for index in range(len(chains))]


def _make_decoys(chains: list[IntArray], state_count: int) -> list[IntArray]:
    """Return `chains` with their pauses, but with the letters that are half of all the text away."""
    states = RaggedArray.from_arrays(chains)
    rows = np.flatnonzero(states.values)
    states.values[rows] = np.roll(states.values[rows], len(rows) // state_count // 2 * state_count)
    return list(states)


def _build_chain(words: Transcript, first_states: dict[str, int], state_count: int) -> IntArray:
    """Return the Gaussian of each state of the utterance, with a pause around every word."""
    chain = [_PAUSE]
    for word in words:
        chain += [first_states[letter] + state for letter in word for state in range(state_count)]
        chain.append(_PAUSE)
    return np.array(chain)


def _spread_states(chain: IntArray, pause_mask: BoolArray) -> IntArray:
    """Return a path that gives each letter state an equal share of the frames outside `pause_mask`."""
    states, speech_counts = np.flatnonzero(chain), np.cumsum(~pause_mask)
    return states[np.maximum(speech_counts - 1, 0) * len(states) // max(speech_counts[-1], 1)]


def _read_spans(chain: IntArray, path: IntArray, state_count: int) -> tuple[IntArray, IntArray]:
    offsets = np.searchsorted(path, np.arange(len(chain) + 1))
    pauses, first_states = np.flatnonzero(chain == _PAUSE), np.flatnonzero(chain)[::state_count]
    return (
        np.column_stack([offsets[pauses[:-1] + 1], offsets[pauses[1:]]]),
        np.column_stack([offsets[first_states], offsets[first_states + state_count]]),
    )


@jit_kernel
def find_chain_path(
    log_densities: FloatArray,
    event_scores: FloatArray,
    chain: IntArray,
    previous_path: IntArray,
    state_count: int,
    pause_penalty: float,
) -> IntArray:
    """Return each frame's index into `chain` on the best path through it, which may skip pauses.

    Parameters
    ----------
    log_densities : shape (n_frames, n_gaussians)
    event_scores : shape (n_frames, 4)
    chain : shape (n_states,)
        Each state's Gaussian. The first and last states are pauses, and no two pauses are adjacent.
    previous_path : shape (n_frames,)
        The centre of the band of states that is searched, which keeps time and memory linear.
    state_count
        The states of a letter.
    pause_penalty
        The cost of entering any pause but the first and last.
    """
    frame_count, length = len(log_densities), len(chain)
    width = min(_BAND_WIDTH, length)
    first_states = np.minimum(np.maximum(previous_path - width // 2, 0), length - width)
    scores, steps = np.full(length, -np.inf), np.zeros((frame_count, width), np.int8)
    scores[0] = 0
    for frame in range(frame_count):
        first, events = first_states[frame], event_scores[frame]
        for state in range(first + width - 1, first - 1, -1):  # so `scores` is updated in place
            stay_score = entry_score = events[IN_LETTER]
            if chain[state] == _PAUSE:
                stay_score = events[IN_PAUSE]
                entry_score = stay_score - (pause_penalty if state < length - 1 else 0.0)
            elif chain[state - 1] == _PAUSE:
                entry_score = events[WORD_START]
            elif (chain[state] - 1) % state_count == 0:
                entry_score = events[LETTER_START]
            best, step = scores[state] + stay_score, 0
            if state > 0 and scores[state - 1] + entry_score > best:
                best, step = scores[state - 1] + entry_score, 1
            if state > 1 and chain[state - 1] == _PAUSE and scores[state - 2] + entry_score > best:
                best, step = scores[state - 2] + entry_score, 2
            scores[state] = best + log_densities[frame, chain[state]]
            steps[frame, state - first] = step
        scores[max(first_states[max(frame - 1, 0)] - 2, 0) : first] = -np.inf
    path = np.full(frame_count, length - 1 if scores[-1] > scores[-2] else length - 2)
    for frame in range(frame_count - 1, 0, -1):
        path[frame - 1] = path[frame] - steps[frame, path[frame] - first_states[frame]]
    return path
