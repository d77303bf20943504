"""The spelling of a class, by a vote among its tokens."""

from collections import defaultdict

import numpy as np

from segment.core.arrays import FloatArray, IntArray
from segment.core.ragged import RaggedArray
from segment.spelling.orthography import Orthography, Word

_TRANSCRIBED_WEIGHT = 3.0  # of a token that the user has spelled


def vote_class_words(
    orthography: Orthography,
    words: RaggedArray,
    word_values: FloatArray,
    classes: IntArray,
    class_count: int,
) -> RaggedArray:
    """Return the graphemes of each class's word; none for a class without tokens.

    Parameters
    ----------
    words
        Each token's graphemes.
    word_values : shape (n_tokens, 2)
        Each token's confidence, which weighs its vote, and 1 if it comes from a transcript.
    """
    usual_forms = {orthography.format_word(word).lower(): word for word in orthography.word_counts}
    weights = np.where(word_values[:, 1], _TRANSCRIBED_WEIGHT, word_values[:, 0])
    votes: list[dict[Word, float]] = [defaultdict(float) for _ in range(class_count)]
    for graphemes, label, weight in zip(words, classes.tolist(), weights.tolist(), strict=True):
        word = tuple(graphemes.tolist())
        votes[label][usual_forms.get(orthography.format_word(word).lower(), word)] += weight
    winners = (max(each, key=each.__getitem__, default=()) for each in votes)
    return RaggedArray.from_arrays(np.array(word, np.int64) for word in winners)
