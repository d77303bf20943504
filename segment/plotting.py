"""A spectrogram with tiers of tokens, for notebooks."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from segment import SAMPLE_RATE
from segment.core.arrays import Array
from segment.core.errors import InputError
from segment.core.ragged import RaggedArray
from segment.corpus.in_memory import FileOrArray, read_samples
from segment.features.cepstra import compute_log_mel
from segment.features.config import MfccConfig
from segment.features.mel import compute_mel_centres
from segment.io.audio import convert_int16_to_float

_DEFAULT_SECONDS = 10
_SPECTROGRAM_CONFIG = MfccConfig(num_mel_bins=64, frame_shift=0.005)


def plot(
    recording: FileOrArray,
    *,
    start: float = 0,
    end: float | None = None,
    sample_rate: int = SAMPLE_RATE,
    **tiers: Array,
) -> Figure:
    """Draw the spectrogram of a file or of samples, over a row of tokens for each keyword.

    It shows `start` to `end` in seconds; by default at most 10 s.
    """
    samples = convert_int16_to_float(read_samples(recording, sample_rate, "recording"))
    duration = len(samples) / SAMPLE_RATE
    end = min(start + _DEFAULT_SECONDS if end is None else end, duration)
    if not 0 <= start < end:
        raise InputError(f"start and end must lie in order within the recording's {duration:g} s")
    visible_samples = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    log_mel = compute_log_mel(
        RaggedArray.from_arrays([np.pad(visible_samples, 160)]), _SPECTROGRAM_CONFIG
    )[0].values
    figure, ((spectrogram_axes,), *tier_axes) = plt.subplots(
        1 + len(tiers),
        squeeze=False,
        sharex=True,
        figsize=(12, 2.6 + 0.4 * len(tiers)),
        height_ratios=[6] + [1] * len(tiers),
        layout="constrained",
    )
    extent = start, end, -0.5, log_mel.shape[1] - 0.5
    spectrogram_axes.imshow(
        log_mel.T, "Greys", aspect="auto", origin="lower", extent=extent, vmin=log_mel.max() - 13
    )
    tick_kilohertz = [0.5, 1, 2, 4]
    tick_positions = np.interp(
        tick_kilohertz, compute_mel_centres(_SPECTROGRAM_CONFIG) / 1000, np.arange(log_mel.shape[1])
    )
    spectrogram_axes.set(
        yticks=tick_positions, yticklabels=tick_kilohertz, ylabel="kHz", xlim=(start, end)
    )
    for (axes,), (name, tokens) in zip(tier_axes, tiers.items(), strict=True):
        for first, last, label, *spelled in tokens[
            (tokens["end"] > start) & (tokens["start"] < end)
        ]:
            first, last = max(first, start), min(last, end)
            axes.axvspan(first, last, facecolor=plt.get_cmap("Set3")(label % 12), edgecolor="0.3")
            text = spelled[0] if spelled else label
            axes.text(
                (first + last) / 2, 0.5, text, ha="center", va="center", size=8, parse_math=False
            )
        axes.set_yticks([0.5], [name], parse_math=False)
        axes.set_ylim(0, 1)
    figure.axes[-1].set_xlabel("seconds")
    plt.close(figure)  # a notebook shows the returned figure, and would otherwise show it twice
    return figure
