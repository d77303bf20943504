"""Validation of user-supplied features: their values, dimensions and frame shift."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from segment.core.arrays import Array
from segment.core.errors import InputError, format_truncated_list
from segment.core.limits import FRAME_SHIFT_RANGE, MAX_FEATURE_DIMENSION
from segment.core.parallel import map_threads
from segment.io.matrices import MatrixSource, is_mapped

_BLOCK_VALUE_COUNT = 1 << 22
_MAX_MAGNITUDE = 1e15  # above this, sums of squares overflow in single precision


def validate_matrices(
    keys: Collection[str], load_matrix: Callable[[str], Array], source_name: str = "--feats"
) -> dict[str, int]:
    """Check that the matrices of `keys` are non-empty, finite and of one dimension.

    Returns their frame counts. `source_name` names them in an error message.
    """
    results = map_threads(
        lambda key: _inspect_matrix(key, load_matrix, source_name), list(keys), "checking features"
    )
    shapes = {key: shape for key, (shape, _) in zip(keys, results, strict=True)}
    if empty_keys := [key for key, shape in shapes.items() if 0 in shape]:
        raise InputError(
            f"{source_name}: {format_truncated_list(empty_keys)} is empty; "
            "compute it again, or remove it from the corpus"
        )
    if invalid_frames := [
        f"'{key}' (frame {frame_index})"
        for key, (_, frame_index) in zip(keys, results, strict=True)
        if frame_index is not None
    ]:
        raise InputError(
            f"{source_name}: NaN, infinite or huge values in {format_truncated_list(invalid_frames)}; "
            "compute them again"
        )
    common_dimension = Counter(dimension for _, dimension in shapes.values()).most_common(1)[0][0]
    if mismatches := [
        f"'{key}' has {dimension}"
        for key, (_, dimension) in shapes.items()
        if dimension != common_dimension
    ]:
        is_transposed = len({row_count for row_count, _ in shapes.values()}) == 1
        hint = (
            "transpose them, so that rows are frames"
            if is_transposed
            else "use one feature extractor for all"
        )
        raise InputError(
            f"{source_name}: mixed dimensions: most have {common_dimension}, "
            f"but {format_truncated_list(mismatches)}; {hint}"
        )
    return {key: frame_count for key, (frame_count, _) in shapes.items()}


def _inspect_matrix(
    key: str, load_matrix: Callable[[str], Array], source_name: str
) -> tuple[tuple[int, ...], int | None]:
    """Return a matrix's shape, and the index of its first non-finite or huge frame, if any."""
    matrix = load_matrix(key)
    frame_count, dimension = matrix.shape
    if dimension > MAX_FEATURE_DIMENSION:
        raise InputError(
            f"{source_name}: '{key}' has {dimension} dimensions, over the limit of {MAX_FEATURE_DIMENSION}; "
            "reduce them, or transpose the matrix if its rows are not frames"
        )
    block_frames = _BLOCK_VALUE_COUNT // max(dimension, 1)
    for start in range(0, frame_count if dimension else 0, block_frames):
        if start and is_mapped(matrix):
            matrix = load_matrix(key)  # remapping releases the pages that were read
        block = np.asarray(matrix[start : start + block_frames], np.float32)
        if not -_MAX_MAGNITUDE < block.min() <= block.max() < _MAX_MAGNITUDE:
            valid_mask = (np.abs(block) < _MAX_MAGNITUDE).all(axis=1)
            return matrix.shape, start + int(valid_mask.argmin())
    return matrix.shape, None


def validate_frame_shift(
    source: MatrixSource,
    user_frame_shift: float | None,
    frame_counts: Mapping[str, int],
    known_durations: Mapping[str, float],
    required_durations: Mapping[str, float],
) -> float:
    """Return the frame shift in seconds, after checking it against the matrices' durations.

    Parameters
    ----------
    user_frame_shift
        The value of --frame-shift, or None to read it from `source`.
    frame_counts
        The number of frames in each matrix, by key.
    known_durations
        Seconds that a matrix must match, by key.
    required_durations
        Seconds that a matrix must at least cover, by key.
    """
    frame_shift = source.read_frame_shift() if user_frame_shift is None else user_frame_shift
    estimate = _estimate_frame_shift(frame_counts, known_durations or required_durations)
    hint = (
        f"the durations suggest --frame-shift {estimate:g}"
        if estimate
        else "give --frame-shift in seconds"
    )
    if frame_shift is None:
        raise InputError(f"--feats needs its timing; {hint}")
    min_shift, max_shift = FRAME_SHIFT_RANGE
    if not min_shift <= frame_shift <= max_shift:
        if not (estimate or frame_shift < 1):  # probably given in milliseconds
            hint = f"did you mean --frame-shift {frame_shift / 1000:g}?"
        raise InputError(
            f"a frame shift of {frame_shift:g} is not between {min_shift} and {max_shift} seconds; {hint}"
        )
    tolerance_seconds = 0.06 + 2 * frame_shift
    duration_mismatches = []
    for key, frame_count in frame_counts.items():
        seconds = frame_count * frame_shift
        if (
            abs(seconds - known_durations.get(key, seconds)) > tolerance_seconds
            or required_durations.get(key, 0) - seconds > tolerance_seconds
        ):
            expected_seconds = known_durations.get(key, required_durations.get(key))
            duration_mismatches.append(
                f"'{key}' has {frame_count} frames ({seconds:.2f} s) for {expected_seconds:.2f} s"
            )
    if duration_mismatches:
        if not estimate or abs(estimate / frame_shift - 1) < 1e-4:
            hint = "compute them again from this audio, without trimming it"
        raise InputError(
            f"at a frame shift of {frame_shift:g} s, {len(duration_mismatches)} of {len(frame_counts)} "
            f"matrices do not fit their durations: {format_truncated_list(duration_mismatches, 3)}; {hint}"
        )
    return frame_shift


def _estimate_frame_shift(
    frame_counts: Mapping[str, int], durations: Mapping[str, float]
) -> float | None:
    """Return the frame shift with the fewest digits that fits the longer half of the matrices."""
    longest_keys = sorted(durations, key=frame_counts.__getitem__)[len(durations) // 2 :]
    if not longest_keys:
        return None
    frames = np.array([frame_counts[key] for key in longest_keys])
    seconds = np.array([durations[key] for key in longest_keys])
    estimate = float(np.median(seconds / (frames + 0.5)))
    for digit_count in range(1, 6):
        rounded_shift = float(f"{estimate:.{digit_count}g}")
        if np.median(np.abs(frames * rounded_shift - seconds)) < 0.03 + rounded_shift:
            break
    return rounded_shift
