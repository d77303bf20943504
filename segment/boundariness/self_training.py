"""Self-training of the boundary classifier on a corpus without labels.

Each round chooses tokens among the classifier's peaks, and trains it on their boundaries. The choice
also weighs two things that the classifier cannot know: tokens have a typical duration, and they recur.
The less certain the pretrained classifier is of the corpus, the more both count.
"""

import logging
from collections.abc import Iterator

import numpy as np
import torch

from segment.boundariness import network
from segment.boundariness.config import ClassifierConfig
from segment.core.arrays import ArrayDict, BoolArray, FloatArray, IntArray, normalize_l2
from segment.core.parallel import map_blocks
from segment.core.ragged import RaggedArray
from segment.features.context import pool_segments
from segment.numerics.lattice import TICK_SECONDS, build_lattice, find_best_paths
from segment.numerics.pca import fit_pca, project_pca
from segment.numerics.peaks import find_peak_mask

log = logging.getLogger(__name__)

_DURATION_WEIGHT = 25.0  # times the squared uncertainty
_RECURRENCE_WEIGHT = 550.0  # per second, times the uncertainty
_MIN_CANDIDATE_LOGIT = -5.0
_MAX_SPAN = 9  # intervals between candidates in a token
_EMBEDDING_DIMENSION, _PART_COUNT = 64, 4
_NEIGHBOUR_COUNT = 4


def train_on_corpus(
    layers: ArrayDict, frames: RaggedArray, config: ClassifierConfig, seed: int, state: ArrayDict
) -> Iterator[ArrayDict]:
    """Yield the state after each round: the network's layers, and the `round_count` so far.

    The logits of each state exceed 0 at as many peaks as the pretrained `layers` exceed
    ``config.threshold`` at. `state` is one that was yielded before, or empty.
    """
    logits = network.compute_logits(layers, frames)
    peak_logits = _find_peak_logits(logits)
    boundary_count = int(np.sum(peak_logits > config.threshold))
    # The share of plausible boundaries that the classifier doubts: 0.1 in read English, 0.5 in Mboshi.
    uncertainty = 1 - int(np.sum(peak_logits > -1)) / max(int(np.sum(peak_logits > -3)), 1)
    log.info("the classifier is uncertain of %.0f%% of its boundaries", 100 * uncertainty)
    if not boundary_count:
        return
    step_count = int(np.ceil(config.epochs * len(frames.values) / network.BATCH_FRAMES))
    if state:
        layers = {name: state[name] for name in layers}
        logits = network.compute_logits(layers, frames)
    for round_index in range(int(state.get("round_count", 0)), config.rounds):
        mask = choose_boundaries(logits, frames, boundary_count, uncertainty)
        targets = network.compute_targets(logits.with_values(mask), sigma=0.012)
        rng = np.random.default_rng([seed, round_index])
        layers = network.train_layers(layers, frames, targets, step_count=step_count, rng=rng)
        logits = network.compute_logits(layers, frames)
        ranked = np.sort(np.append(_find_peak_logits(logits), [-10] * (boundary_count + 1)))
        threshold = ranked[-boundary_count - 1 :][:2].mean()
        yield layers | {"threshold": threshold, "round_count": np.array(round_index + 1)}


def choose_boundaries(
    logits: RaggedArray, frames: RaggedArray, boundary_count: int, uncertainty: float
) -> BoolArray:
    """Return a mask over `logits` of about `boundary_count` boundaries between likely tokens."""
    is_candidate = find_peak_mask(logits, prominence=0.01, edge=4, spacing=3)
    is_candidate &= logits.values > _MIN_CANDIDATE_LOGIT
    landmarks = RaggedArray.from_arrays(
        np.r_[0, np.flatnonzero(mask), len(mask)] for mask in logits.with_values(is_candidate)
    )
    times = landmarks.with_values(landmarks.values * network.STEP_SECONDS)
    lattice = build_lattice(times, max_span=_MAX_SPAN, min_length=0.05)
    rows = logits.offsets[landmarks.utterance_indices] + landmarks.values
    starts, ends = rows[lattice.starts], rows[lattice.ends]
    utterance_indices = landmarks.utterance_indices[lattice.starts]
    token_count, durations = boundary_count + len(logits), lattice.durations * TICK_SECONDS
    typical_duration = 0.9 * len(logits.values) * network.STEP_SECONDS / token_count
    costs = _DURATION_WEIGHT * (uncertainty * np.log(durations / typical_duration)) ** 2
    costs -= np.where(is_candidate[starts], logits.values[starts], 0)

    def choose_tokens(token_costs: FloatArray) -> IntArray:
        """Bisect the insertion penalty, for `token_count` tokens."""
        lower, upper = -60.0, 60.0
        for _ in range(14):
            penalty = (lower + upper) / 2
            tokens = find_best_paths(lattice, np.arange(len(logits)), token_costs + penalty)
            lower, upper = (penalty, upper) if len(tokens) > token_count else (lower, penalty)
        return np.sort(tokens)

    tokens = choose_tokens(costs)
    embeddings = _embed_spans(frames, starts, ends, tokens)
    distances = _compute_neighbour_distances(embeddings, utterance_indices, tokens)
    tokens = choose_tokens(costs + _RECURRENCE_WEIGHT * uncertainty * durations * distances)
    mask = np.zeros(len(logits.values), bool)
    mask[starts[tokens]] = True
    return mask & is_candidate


def _find_peak_logits(logits: RaggedArray) -> FloatArray:
    """Return the logits at the peaks that stage 4 of ``words-pretrained`` would consider."""
    return logits.values[find_peak_mask(logits, prominence=0.01, edge=4, spacing=5)]


def _embed_spans(
    frames: RaggedArray, starts: IntArray, ends: IntArray, sample_indices: IntArray
) -> FloatArray:
    """Return a unit vector for each span of steps, after a PCA of those at `sample_indices`."""
    steps = np.repeat(frames.values[:, :_EMBEDDING_DIMENSION], 2, axis=0)

    def pool_spans(indices: IntArray | slice) -> FloatArray:
        pooled = pool_segments(steps, starts[indices], ends[indices], part_count=_PART_COUNT)
        return normalize_l2(pooled)

    pca = fit_pca(pool_spans(sample_indices), component_count=_EMBEDDING_DIMENSION)
    blocks = map_blocks(lambda block: project_pca(pool_spans(block), *pca), len(starts), 8192)
    return normalize_l2(np.concatenate(blocks))


def _compute_neighbour_distances(
    embeddings: FloatArray, utterance_indices: IntArray, token_indices: IntArray
) -> FloatArray:
    """Return each embedding's mean cosine distance to its nearest tokens in other utterances."""
    tokens, token_utterances = embeddings[token_indices].T.copy(), utterance_indices[token_indices]

    def compute_block(block: slice) -> FloatArray:
        cosines, utterances = embeddings[block] @ tokens, utterance_indices[block]
        nearby = slice(*np.searchsorted(token_utterances, [utterances[0], utterances[-1] + 1]))
        cosines[:, nearby][utterances[:, None] == token_utterances[nearby]] = -1
        nearest = torch.from_numpy(cosines).topk(min(_NEIGHBOUR_COUNT, len(token_indices))).values
        return np.asarray(1 - nearest.mean(dim=1).numpy())

    return np.concatenate(map_blocks(compute_block, len(embeddings), 256))
