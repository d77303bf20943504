"""The options of a run: their help texts, and their validated values."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from segment.core.config import format_option_value
from segment.core.errors import InputError
from segment.core.stages import REPORT_STAGE
from segment.corpus.feature_options import DEFAULT_FRAME_OFFSET, FeatureOptions
from segment.corpus.transcript_options import TranscriptOptions
from segment.decisions.records import DECISIONS_NAME
from segment.io.files import read_json
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.snapshot import DecisionSnapshot

LOCAL_LAUNCHER = "local"
DEFAULT_SYSTEMS = "phones words"
FEATS_BASE_OPTION = "feats-from"
"""The remembered directory at which relative paths in --feats start."""
CORPUS_BASE_OPTION = "corpus-from"
"""The remembered directory at which relative paths in the corpus's wav.scp start."""


class RunOption(NamedTuple):
    """The placeholder of an option's value in ``--help``, and its help text."""

    metavar: str
    help: str


RUN_OPTIONS = {
    "stage": RunOption("N", "Redo stage N and all later stages"),
    "stop-stage": RunOption("N", "Stop after stage N"),
    "systems": RunOption(
        '"A B"', f'The systems to run; `segment systems` lists them (default: "{DEFAULT_SYSTEMS}")'
    ),
    "set": RunOption(
        "[SYSTEM:]KEY=VALUE", "Change a method's option, as in vq.size=500; may be repeated"
    ),
    "unset": RunOption(
        "NAME", "Forget a remembered option, such as feats or vq.size; `set` forgets every --set"
    ),
    "exp": RunOption("DIR", "The experiment directory, relative to the recipe (default: exp)"),
    "nj": RunOption("N", "The number of parallel jobs (default: all available cores)"),
    "cmd": RunOption(
        "LAUNCHER",
        "Where jobs run: local (the default), slurm [sbatch options], or Kaldi's run.pl, queue.pl or slurm.pl",
    ),
    "seed": RunOption("N", "The seed of all random choices (default: 0)"),
    "feats": RunOption(
        "SOURCE", "Cluster these features: an rspecifier, a data directory, .npy files or an .npz"
    ),
    "frame-shift": RunOption("SECONDS", "The time between the frames of --feats"),
    "frame-offset": RunOption(
        "SECONDS", f"The centre of the first frame of --feats (default: {DEFAULT_FRAME_OFFSET})"
    ),
    "pretrained": RunOption(
        "MODEL", "Cluster a layer of this Whisper, wav2vec 2.0, HuBERT or WavLM model"
    ),
    "layer": RunOption("N", "The pretrained layer that is clustered (default: the system's, or 6)"),
    "boundaries": RunOption(
        "FILE", "Use these boundaries: a CTM, a class file, a TextGrid or a directory of TextGrids"
    ),
    "transcripts": RunOption(
        "PATH",
        "Learn from these transcripts: a table, or a directory of .eaf, TextGrid, .txt or .lab files",
    ),
    "transcript-tiers": RunOption('"A,B"', "The ELAN or TextGrid tiers that hold --transcripts"),
    "decisions": RunOption(
        "FILE|none", f"The decisions to apply in stage 5 (default: the recipe's {DECISIONS_NAME})"
    ),
    "tiers": RunOption(
        '"A,B"', "The ELAN or TextGrid tiers, or RTTM speakers, that list the speech"
    ),
    "channel": RunOption("N", "The audio channel to use, counting from 0 (default: all, mixed)"),
    "skip-bad": RunOption(
        "true|false", "Continue without unreadable recordings, and list them (default: false)"
    ),
    "config": RunOption(
        "FILE", "Read options from name=value lines; the command line overrides them"
    ),
}


def count_available_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    """The validated `RUN_OPTIONS` of one run. `overrides` holds the values of --set by key.

    `decisions` is what the store of --decisions held when the run started.
    """

    systems: list[str] = field(default_factory=DEFAULT_SYSTEMS.split)
    overrides: dict[str, str] = field(default_factory=dict)
    stage: int | None = None
    stop_stage: int = REPORT_STAGE.number
    nj: int = 1
    cmd: str = LOCAL_LAUNCHER
    seed: int = 0
    feats: FeatureOptions | None = None
    pretrained: str | None = None
    layer: int | None = None
    boundaries: Path | None = None
    transcripts: TranscriptOptions | None = None
    tiers: str | None = None
    channel: int | None = None
    skip_bad: bool = False
    decisions: DecisionSnapshot = field(default_factory=DecisionSnapshot, compare=False)

    @classmethod
    def from_options(
        cls, options: Mapping[str, str], decisions: DecisionSnapshot | None = None
    ) -> Settings:
        """Validate `options`, which maps option names and --set keys to their values as typed."""
        for name in options.keys() & RUN_OPTIONS:
            if not options[name].strip(", \t\n"):
                raise InputError(f"--{name} is empty; give a value, or use --unset {name}")
        skip_bad = options.get("skip-bad", "false")
        if skip_bad.lower() not in ("true", "false"):
            raise InputError(f"--skip-bad must be true or false, not '{skip_bad}'")
        stage = _parse_integer(options, "stage", 0, REPORT_STAGE.number)
        stop_stage = _parse_integer(options, "stop-stage", 0)
        if stage is not None and stop_stage is not None and stage > stop_stage:
            raise InputError(
                f"--stage {stage} lies after --stop-stage {stop_stage}, so nothing would run"
            )
        systems = options.get("systems", DEFAULT_SYSTEMS).replace(",", " ").split()
        return cls(
            systems=list(dict.fromkeys(systems)),
            overrides={key: value for key, value in options.items() if "." in key},
            stage=stage,
            stop_stage=cls.stop_stage if stop_stage is None else min(stop_stage, cls.stop_stage),
            nj=_parse_integer(options, "nj", 1) or count_available_cores(),
            cmd=options.get("cmd", cls.cmd),
            seed=_parse_integer(options, "seed", 0) or 0,
            feats=_parse_feature_options(options),
            pretrained=options.get("pretrained"),
            layer=_parse_integer(options, "layer", 0),
            boundaries=Path(options["boundaries"]) if "boundaries" in options else None,
            transcripts=_parse_transcript_options(options),
            tiers=options.get("tiers"),
            channel=_parse_integer(options, "channel", 0),
            skip_bad=skip_bad.lower() == "true",
            decisions=decisions or DecisionSnapshot(),
        )


def read_remembered_options(layout: ExperimentLayout) -> dict[str, str] | None:
    """Return the options that an experiment remembers, or None if it has not been run."""
    if not (path := layout.options_path).exists():
        return None
    options = read_json(path)
    if options is None or not all(
        isinstance(value, str | int | float) for value in options.values()
    ):
        raise InputError(
            f"{path} is corrupt; repair it, or delete it and give the experiment's options again"
        )
    return {name: format_option_value(value) for name, value in options.items()}


def _parse_feature_options(options: Mapping[str, str]) -> FeatureOptions | None:
    frame_shift, offset = (
        _parse_seconds(options, name) for name in ("frame-shift", "frame-offset")
    )
    if offset is not None and abs(offset) > 0.5:
        raise InputError(
            f"--frame-offset is in seconds, so {offset:g} is too large; did you mean {offset / 1000:g}?"
        )
    if "feats" not in options:
        return None
    base_directory = Path(options.get(FEATS_BASE_OPTION, "."))
    offset = DEFAULT_FRAME_OFFSET if offset is None else offset
    return FeatureOptions(options["feats"], base_directory, frame_shift, offset)


def _parse_transcript_options(options: Mapping[str, str]) -> TranscriptOptions | None:
    if "transcripts" in options:
        return TranscriptOptions(Path(options["transcripts"]), options.get("transcript-tiers"))
    if "transcript-tiers" in options:
        raise InputError("--transcript-tiers needs --transcripts; name the directory of the files")
    return None


def _parse_integer(
    options: Mapping[str, str], name: str, minimum: int, maximum: float = math.inf
) -> int | None:
    if (text := options.get(name)) is None:
        return None
    if not (text.isdecimal() and len(text) < 19 and minimum <= int(text) <= maximum):
        limits = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise InputError(f"--{name} must be a whole number {limits}, not '{text}'")
    return int(text)


def _parse_seconds(options: Mapping[str, str], name: str) -> float | None:
    if (text := options.get(name)) is None:
        return None
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError(f"--{name} must be a number of seconds, not '{text}'")
    return seconds
