"""The lexicon's candidate tokens, and what they cost before they are compared with its means.

A candidate's score is a weighted sum of cues: those of the boundary at its end, and those of the token
itself. The weights depend on the corpus through its word rate, and how reliable its repeats are.
"""

from typing import NamedTuple

import numpy as np

from segment.boundariness.surprise import compute_surprise_cues, fit_surprise
from segment.clustering.config import LexiconConfig
from segment.clustering.speech import Speech
from segment.clustering.word_candidates import TYPICAL_DISTANCE, WordCandidates
from segment.clustering.word_rate import compare_successors, estimate_syllables_per_word
from segment.core.arrays import ArrayDict, FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.core.timing import convert_seconds_to_frames
from segment.features.context import get_context_indices, smooth_gaussian
from segment.numerics.lattice import Lattice, build_lattice, prune_lattice
from segment.numerics.peaks import find_peak_mask
from segment.segmentation.boundaries import convert_mask_to_boundaries

# Each weight is a constant, plus multiples of the corpus's reliability and log syllables per word.
CUE_WEIGHTS = {
    # The cues of a boundary.
    "landmark": (2.2, 0, -2.7),
    "early_landmark": (0.34, 0, 0),
    "sonority": (-0.66, 0, 0),
    "change": (-0.31, 0, 0),
    "short": (2.01, 0, 0),
    "long": (0.84, 2.52, 0),
    "onset": (0.26, 0.87, 0),
    "offset": (0.44, 0, 0),
    # The cues of a token.
    "token": (0.84, 0.99, 0),
    "duration": (-0.34, 0.42, 1.79),
    "duration_squared": (-0.61, 0, 0),
    "first_duration": (-0.84, 0, 0),
    "last_duration": (4.74, 0, 0),
    "last_duration_squared": (-4.81, 0, 0),
    "whole_stretch": (3.45, 0, 0),
    "nucleus": (1.68, 0, 0),
    # The shares of `LexiconConfig.weight` for each token, and for each word's length in it.
    "token_distance": (0.31, 0.16, 0),
    "duration_distance": (0, 0.2, 0),
}
# The reliability of what repeats tell rises from 0 to 1 between these cohesions. It also rises between
# these mean similarities of surprise's predictions, which only a tiny vocabulary reaches.
_RELIABLE_COHESIONS = (0.13, 0.19)
_RELIABLE_SIMILARITIES = (0.55, 0.7)
_MAX_TOKEN_SECONDS = 1.0  # a longer token is allowed only if it has no inner candidate boundary,
_MAX_TOKEN_WORDS = 3.0  # or if it is no longer than this many mean words
_BEAM_DISTANCE = 0.3  # a candidate is pruned if its path is worse than this distance can repair


class CostModel(NamedTuple):
    """The statistics from which candidates and their costs are computed.

    Attributes
    ----------
    surprise_model
        The result of `fit_surprise`; stored under its own keys.
    weights
        The weight of each of `CUE_WEIGHTS`; stored as "weight_landmark" and so on.
    sonority_axis : shape (n_dims,)
        The direction in the input features from landmarks to the middles of syllables.
    word_seconds
        The estimated mean duration of a word.
    """

    surprise_model: ArrayDict
    weights: dict[str, float]
    sonority_axis: FloatArray
    word_seconds: float

    def to_arrays(self) -> ArrayDict:
        """Return the statistics under their keys in model.npz."""
        return {
            **self.surprise_model,
            **{f"weight_{name}": np.array(weight) for name, weight in self.weights.items()},
            "sonority_axis": self.sonority_axis,
            "word_seconds": np.array(self.word_seconds),
        }

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "CostModel":
        """Invert `to_arrays`."""
        remaining = dict(arrays)
        weights = {name: float(remaining.pop(f"weight_{name}")) for name in CUE_WEIGHTS}
        sonority_axis, word_seconds = map(remaining.pop, ("sonority_axis", "word_seconds"))
        return cls(remaining, weights, sonority_axis, float(word_seconds))


def fit_cost_model(features: RaggedArray, speech: Speech, rng: np.random.Generator) -> CostModel:
    """Fit the model to `speech` and its learned `features`."""
    surprise_model = fit_surprise(features, frame_shift=speech.frame_shift, rng=rng)
    syllables_per_frame = speech.landmark_mask.mean()
    similarities = compare_successors(features, speech.landmark_mask, rng)
    word_syllables = estimate_syllables_per_word(
        similarities, features.lengths * syllables_per_frame
    )
    reliability = max(
        np.interp(similarities.cohesion, _RELIABLE_COHESIONS, (0, 1)),
        np.interp(surprise_model.get("long_usual", 0), _RELIABLE_SIMILARITIES, (0, 1)),
    )
    statistics = np.array([1, reliability, np.log(word_syllables)])
    return CostModel(
        surprise_model,
        {name: float(np.dot(row, statistics)) for name, row in CUE_WEIGHTS.items()},
        _fit_sonority_axis(speech),
        word_syllables * speech.frame_shift / syllables_per_frame,
    )


def propose_candidates(
    model: CostModel, features: RaggedArray, speech: Speech, config: LexiconConfig
) -> WordCandidates:
    """Build the candidates between peaks of boundariness or, with ``keep_cuts``, between landmarks."""
    frame_shift, weights = speech.frame_shift, model.weights
    sonority = smooth_gaussian(
        features.with_values(speech.frames.values @ model.sonority_axis), sigma=0.01 / frame_shift
    )
    boundariness = _sum_cues(_compute_boundary_cues(model, features, speech, sonority), weights)
    if config.keep_cuts:
        boundary_mask = speech.landmark_mask
    else:
        boundary_mask = find_peak_mask(
            features.with_values(boundariness),
            prominence=0.3,
            edge=convert_seconds_to_frames(0.03, frame_shift),
            spacing=convert_seconds_to_frames(0.02, frame_shift),
        )
    boundaries = convert_mask_to_boundaries(features.with_values(boundary_mask))
    times = boundaries.with_values(boundaries.values * frame_shift)
    lattice = build_lattice(times, max_span=config.max_span, min_length=0)
    rows = features.offsets[boundaries.utterance_indices] + boundaries.values
    seconds = (rows[lattice.ends] - rows[lattice.starts]) * frame_shift
    max_seconds = max(_MAX_TOKEN_SECONDS, _MAX_TOKEN_WORDS * model.word_seconds)
    lattice.allowed[(seconds > max_seconds) & (lattice.ends - lattice.starts > 1)] = False
    bonuses = np.append(boundariness, 0)[rows]
    bonuses[lattice.offsets[1:] - 1] = 0
    durations = seconds / model.word_seconds
    token_scores = _sum_cues(_compute_token_cues(lattice, rows, durations, sonority), weights)
    base_costs = config.penalty - token_scores - bonuses[lattice.ends]
    distance_weights = config.weight * (
        weights["token_distance"] + weights["duration_distance"] * durations
    )
    beam = (
        _BEAM_DISTANCE * config.weight * (weights["token_distance"] + weights["duration_distance"])
    )
    lattice, kept = prune_lattice(lattice, base_costs + TYPICAL_DISTANCE * distance_weights, beam)
    return WordCandidates(lattice, rows, base_costs[kept], distance_weights[kept])


def _fit_sonority_axis(speech: Speech) -> FloatArray:
    """Return the axis along which the frames have unit variance. It suits any kind of features."""
    frames, starts = speech.frames.values, np.flatnonzero(speech.landmark_mask)
    middles = (starts + np.append(starts[1:], len(frames))) // 2
    sample = frames[:: 1 + len(frames) // 100_000]
    axis = (frames[middles] - frames[starts]).mean(axis=0) / (sample.var(axis=0) + 1e-6)
    return np.asarray(axis / ((sample @ axis).std() + 1e-6), np.float32)


def _compute_boundary_cues(
    model: CostModel, features: RaggedArray, speech: Speech, sonority: FloatArray
) -> ArrayDict:
    """Return the cues to a boundary before each frame. A word starts shortly before its landmark."""
    frame_shift, proximity = speech.frame_shift, speech.compute_landmark_proximity(0.02)
    lags = [round(seconds / frame_shift) for seconds in (0.01, 0.03)]
    near_rows, far_rows = get_context_indices(features, lags).T
    return {
        "landmark": proximity[near_rows],
        "early_landmark": proximity[far_rows],
        "sonority": sonority[far_rows],
        **compute_surprise_cues(model.surprise_model, features, frame_shift=frame_shift),
    }


def _compute_token_cues(
    lattice: Lattice, landmark_rows: IntArray, durations: FloatArray, sonority: FloatArray
) -> ArrayDict:
    """Return the cues of each candidate, whose `durations` are in mean words."""
    is_edge = np.zeros(len(landmark_rows), bool)
    is_edge[lattice.offsets[:-1]] = is_edge[lattice.offsets[1:] - 1] = True
    is_first, is_last = is_edge[lattice.starts], is_edge[lattice.ends]
    log_durations = np.log(durations, dtype=np.float32)
    interval_peaks = np.maximum.reduceat(np.append(sonority, np.float32(0)), landmark_rows)
    spans = np.column_stack([lattice.starts, lattice.ends])
    return {
        "token": np.ones_like(log_durations),
        "duration": log_durations,
        "duration_squared": log_durations**2,
        "first_duration": is_first * log_durations,
        "last_duration": is_last * log_durations,
        "last_duration_squared": is_last * log_durations**2,
        "whole_stretch": is_first & is_last,
        "nucleus": np.maximum.reduceat(interval_peaks, spans.ravel())[::2],
    }


def _sum_cues(cues: ArrayDict, weights: dict[str, float]) -> FloatArray:
    return np.asarray(sum(np.float32(weights[name]) * values for name, values in cues.items()))
