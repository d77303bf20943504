"""The Python interface: a system as a scikit-learn estimator."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator
from threadpoolctl import ThreadpoolController

from segment import SAMPLE_RATE
from segment.core.arrays import Array
from segment.core.errors import InputError, make_unknown_name_error
from segment.core.intervals import Intervals
from segment.core.parallel import use_workers
from segment.core.registry import create_method
from segment.core.spool import ArraySpool
from segment.core.stages import CLUSTERING_STAGE, FEATURES_STAGE, USER_FEATURES, USER_TRANSCRIPTS
from segment.corpus.in_memory import (
    Recordings,
    Transcripts,
    list_recordings,
    list_transcripts,
    load_audio_corpus,
    load_feature_corpus,
)
from segment.corpus.transcript_options import TranscriptOptions
from segment.pipeline.graph import System
from segment.pipeline.layout import ExperimentLayout
from segment.pipeline.memory import MemoryExperiment
from segment.pipeline.runner import run_pipeline
from segment.pipeline.settings import Settings
from segment.pipeline.systems import resolve_systems, validate_overrides
from segment.pipeline.trained import TrainedSystem
from segment.spelling.model import SpellerModel
from segment.spelling.tables import Spellings

log = logging.getLogger(__name__)

TOKEN_DTYPE = np.dtype([("start", float), ("end", float), ("label", int)])
SPELLED_TOKEN_DTYPE = np.dtype([*TOKEN_DTYPE.descr, ("spelling", object), ("confidence", float)])


class NotFittedError(InputError, exceptions.NotFittedError):
    """A `Model` was used before `fit`."""


class Model(BaseEstimator):
    """Learns the units of untranscribed speech, and labels speech with them.

    Parameters
    ----------
    system
        Any that ``segment systems`` lists, such as "words" or "phones".
    options
        What ``--set`` would change, as in ``{"clustering.classes": 500}``.
    sample_rate
        The rate of arrays of samples, in Hz.
    frame_shift
        If given, arrays are features of shape (n_frames, n_dims), this many seconds apart.
    n_jobs
        The number of cores; by default all that are available. No result depends on it.
    random_state
        The seed of all random choices; None draws one.

    Attributes
    ----------
    segments_
        The tokens that `fit` found in its recordings, in the form that `predict` returns.
    """

    def __init__(
        self,
        system: str = "words",
        *,
        options: Mapping[str, Any] | None = None,
        sample_rate: int = SAMPLE_RATE,
        frame_shift: float | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.system, self.options, self.sample_rate = system, options, sample_rate
        self.frame_shift, self.n_jobs, self.random_state = frame_shift, n_jobs, random_state

    def fit(
        self,
        recordings: Recordings,
        transcripts: Transcripts | None = None,
        *,
        speakers: Sequence[object] | None = None,
    ) -> Model:
        """Train on `recordings`, which are audio files or arrays.

        `transcripts`, which "words-semisupervised" learns from, has for each recording its text, a
        list of (start, end, text) in seconds, or None.

        `speakers` has a name for each recording. Without it, a file's speaker is its directory
        and all arrays have the same speaker, unless their audio plainly mixes voices.
        """
        settings = self._make_settings()
        if transcripts is not None:
            settings = replace(settings, transcripts=TranscriptOptions(Path("transcripts")))
        validate_overrides(settings, settings.overrides)
        system = resolve_systems(settings, has_audio=self.frame_shift is None)[0]
        if (
            transcripts is not None
            and USER_TRANSCRIPTS not in system.nodes["clustering"].config.get_input_names()
        ):
            log.warning(
                "%s does not learn from transcripts; words-semisupervised does", self.system
            )
            transcripts = None
        experiment, self.segments_ = self._run_system(
            system, settings, recordings, speakers, transcripts=transcripts
        )
        self.trained_ = experiment.make_trained_system()
        return self

    def predict(
        self, recordings: Recordings, *, speakers: Sequence[object] | None = None
    ) -> list[Array]:
        """Return an array for each recording, with the fields `start`, `end` (seconds) and `label`.

        A system that spells adds `spelling` and `confidence`.

        Each speaker is normalised by its speech in this call, so pass all of it at once.
        """
        trained, settings = self._get_trained_system(), self._make_settings()
        if not trained.supports_inference:
            raise InputError(f"{self.system} cannot label new speech; use fit_predict")
        trained.validate_inputs(self.system, settings, has_audio=self.frame_shift is None)
        system = trained.make_system(self.system)
        return self._run_system(system, settings, recordings, speakers, trained)[1]

    def fit_predict(
        self,
        recordings: Recordings,
        transcripts: Transcripts | None = None,
        *,
        speakers: Sequence[object] | None = None,
    ) -> list[Array]:
        """Train on `recordings`, and return their tokens."""
        return self.fit(recordings, transcripts, speakers=speakers).segments_

    @property
    def class_spellings_(self) -> list[str]:
        """The spelling of each label, if the system spells."""
        model = self._get_speller_model()
        return list(map(model.orthography.format_word, model.class_words))

    @property
    def letter_error_rate_(self) -> float | None:
        """The letter error rate on held-out transcripts, if the system spells."""
        return self._get_speller_model().held_out_error_rate

    def set_params(self, **parameters: Any) -> Model:
        """Change arguments of the constructor."""
        for name in parameters.keys() - self.get_params():
            raise make_unknown_name_error("parameter", name, self.get_params())
        super().set_params(**parameters)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trained model as one .npz file of plain arrays."""
        self._get_trained_system().save(Path(path), self.get_params() | {"n_jobs": None})

    def _get_trained_system(self) -> TrainedSystem:
        if not hasattr(self, "trained_"):
            raise NotFittedError("this model is not trained yet; call fit first")
        return self.trained_

    def _get_speller_model(self) -> SpellerModel:
        trained = self._get_trained_system()
        if not (node := trained.nodes["clustering"]).config.spells_tokens:
            raise AttributeError(f"{self.system} proposes no spellings; words-semisupervised does")
        return SpellerModel.from_arrays(trained.model_arrays[node.name])

    def _make_settings(self) -> Settings:
        for key in self.options or {}:
            if "." not in key:
                raise InputError(f"write the option {key} as SECTION.KEY, as in vq.size")
        seed = self.random_state
        options = {
            "systems": self.system,
            "seed": np.random.default_rng().integers(1 << 31) if seed is None else seed,
            "nj": None if self.n_jobs == -1 else self.n_jobs,
            "feats": None if self.frame_shift is None else "arrays",
            "frame-shift": self.frame_shift,
            **(self.options or {}),
        }
        return Settings.from_options({k: str(v) for k, v in options.items() if v is not None})

    def _run_system(
        self,
        system: System,
        settings: Settings,
        recordings: Recordings,
        speakers: Sequence[object] | None,
        trained: TrainedSystem | None = None,
        transcripts: Transcripts | None = None,
    ) -> tuple[MemoryExperiment, list[Array]]:
        """Run stages 0 to 5 in memory, and return the experiment and each recording's tokens."""
        items = list_recordings(recordings, speakers, are_features=settings.feats is not None)
        spans = [] if transcripts is None else list_transcripts(transcripts, list(items))
        for node in system.all_nodes[:-1]:
            create_method(
                node.config
            )  # which imports the libraries whose threads are limited below
        # The libraries get one thread each, so that no result depends on how they split their sums.
        thread_limit = _find_thread_pools(len(sys.modules)).limit(limits=1)
        with thread_limit, closing(ArraySpool()) as spool:
            with use_workers(settings.nj):
                if settings.feats:
                    corpus = load_feature_corpus(items, settings.feats, spool)
                else:
                    corpus = load_audio_corpus(items, self.sample_rate, spool)
            experiment = MemoryExperiment(
                replace(corpus, transcripts=spans), system, settings, trained
            )
            run_pipeline(
                experiment, first_stage=FEATURES_STAGE.number, last_stage=CLUSTERING_STAGE.number
            )
            spellings = experiment.read_spellings()
        return experiment, _split_tokens(experiment.get_tokens(), spellings, list(items))


def load(path: str | os.PathLike[str], system: str = "words") -> Model:
    """Read a saved model, or the trained `system` of a recipe or experiment directory.

    No code is imported on the model's behalf: load a plug-in that it uses with `load_plugin` first.
    """
    if (path := Path(path)).is_dir():
        trained = TrainedSystem.read_experiment(ExperimentLayout.find_in(path), system)
        frame_shifts = [
            trained.frame_formats[node.name]["shift"]
            for node in trained.all_nodes
            if USER_FEATURES in node.config.get_input_names()
        ]
        seed = trained.nodes["clustering"].seed or 0
        model = Model(system, frame_shift=next(iter(frame_shifts), None), random_state=seed)
    else:
        trained, parameters = TrainedSystem.load(path)
        model = Model(**parameters)
    model.trained_ = trained
    return model


@lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries. That takes milliseconds, so only a new `module_count` repeats it."""
    return ThreadpoolController()


def _split_tokens(
    tokens: Intervals, spellings: Spellings | None, recording_ids: list[str]
) -> list[Array]:
    """Return the `tokens` of each of the sorted `recording_ids` as a structured array."""
    tokens = tokens.select_recordings(recording_ids).sort_rows()
    rows = np.empty(len(tokens), SPELLED_TOKEN_DTYPE if spellings else TOKEN_DTYPE)
    if spellings:
        rows["spelling"] = np.array(spellings.words.label_names, object)[spellings.words.labels]
        rows["confidence"] = spellings.confidences
    rows["start"], rows["end"], rows["label"] = tokens.starts, tokens.ends, tokens.labels
    return np.split(rows, np.searchsorted(tokens.recordings, np.arange(1, len(recording_ids))))
