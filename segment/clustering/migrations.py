"""Converting the stored models of the default systems to their current versions."""

import numpy as np

from segment.clustering.word_costs import CUE_WEIGHTS
from segment.core.arrays import ArrayDict


def migrate_lexicon_from_version_1(arrays: ArrayDict) -> ArrayDict:
    """Store the cue weights that version 1 derived from how predictable its training speech was."""
    predictability = min(6 * float(arrays.get("long_usual", 0)) ** 2, 1.1)
    surprise_weights = {"change": -0.5, "short": 1.5, "long": 3.9, "onset": 0.57, "token": -2.4}
    weights = {
        **dict.fromkeys(CUE_WEIGHTS, 0.0),
        **{name: 1.5 * predictability * weight for name, weight in surprise_weights.items()},
        "landmark": 1.5,
        "duration": -0.3,
        "duration_squared": -0.75,
        "duration_distance": predictability,
    }
    arrays = arrays | {f"weight_{name}": np.array(weight) for name, weight in weights.items()}
    for key in [key for key in arrays if key.endswith("_onsets")]:
        arrays[key.replace("_onsets", "_offsets")] = np.zeros_like(arrays[key])
    arrays["word_seconds"] = arrays.pop("syllable")
    return arrays | {"sonority_axis": np.zeros_like(arrays["standard"])}
