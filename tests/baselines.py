"""Wrappers of the third-party baselines that the tests and benchmarks compare against."""

import contextlib
import io
import math
from pathlib import Path

import numpy as np


def get_scorer_data_directory():
    """Return the directory of the sample class and gold files that zerospeech-tde includes."""
    import tde

    return Path(tde.__file__).with_name("share")


def compute_official_scores(classes_path, phn_path, wrd_path):
    """Compute zerospeech-tde's metrics under the keys of scores.json, with None for NaN."""
    from tde.measures import boundary, coverage, grouping, ned, token_type
    from tde.readers.disc_reader import Disc
    from tde.readers.gold_reader import Gold

    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        gold = Gold(wrd_path=str(wrd_path), phn_path=str(phn_path))
        hypothesis = Disc(str(classes_path), gold)
        (ned_metric := ned.Ned(hypothesis)).compute_ned()
        (coverage_metric := coverage.Coverage(gold, hypothesis)).compute_coverage()
        (boundary_metric := boundary.Boundary(gold, hypothesis)).compute_boundary()
        (token_type_metric := token_type.TokenType(gold, hypothesis)).compute_token_type()
        (grouping_metric := grouping.Grouping(hypothesis)).compute_grouping()
        scores = {"ned": ned_metric.ned, "coverage": coverage_metric.coverage}
        for suffix in "precision", "recall":
            scores[f"boundary_{suffix}"] = getattr(boundary_metric, suffix)
            scores[f"grouping_{suffix}"] = getattr(grouping_metric, suffix)
            scores[f"token_{suffix}"], scores[f"type_{suffix}"] = getattr(token_type_metric, suffix)
    return {key: None if math.isnan(value) else value for key, value in scores.items()}


def compute_native_mfcc(samples, config):
    """Compute the MFCCs of 16 kHz `samples` with kaldi-native-fbank, by `config`, without dither."""
    import kaldi_native_fbank as knf

    options = knf.MfccOptions()
    options.frame_opts.dither = 0
    options.frame_opts.window_type = config.window
    options.frame_opts.preemph_coeff = config.preemphasis
    options.frame_opts.frame_shift_ms = 1000 * config.frame_shift
    options.frame_opts.frame_length_ms = 1000 * config.frame_length
    options.mel_opts.num_bins = config.num_mel_bins
    options.mel_opts.low_freq = config.low_freq
    options.mel_opts.high_freq = config.high_freq
    options.num_ceps = config.num_ceps
    options.use_energy = config.use_energy
    options.cepstral_lifter = config.cepstral_lifter
    options.energy_floor = 0
    extractor = knf.OnlineMfcc(options)
    extractor.accept_waveform(16000, samples * 32768)
    extractor.input_finished()
    return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])
