"""Stage 0: a Kaldi data directory, rebuilt whenever the corpus has changed."""

import logging
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from segment.core.errors import Failure, InputError, format_count, format_truncated_list
from segment.core.intervals import Intervals
from segment.core.parallel import use_workers
from segment.corpus.annotation_files import list_annotation_files
from segment.corpus.gold import find_gold
from segment.corpus.index import CorpusIndex
from segment.io.datadir import Utterance, format_seconds, write_pauses, write_utterances
from segment.io.files import compute_digest, compute_file_digest, make_recipe_relative
from segment.io.names import RecordingIdResolver
from segment.io.signatures import MISSING_SIGNATURE, get_file_signature, track_file_contents
from segment.io.tables import write_table
from segment.pipeline import store
from segment.pipeline.data_state import (
    GOLD_NOTE_NAME,
    GOLD_RECORD_NAME,
    SOURCE_AUDIO_KEY,
    UNREADABLE_PREFIX,
    DataState,
    find_audio_change,
)
from segment.pipeline.gold_preparation import adopt_unrecorded_gold, update_gold
from segment.pipeline.layout import INPUT_RECORD_NAME
from segment.pipeline.managed_directory import COPY_SECONDS
from segment.pipeline.manifest import (
    MANIFEST_NAME,
    CacheKey,
    OutputManifest,
    describe_changes,
    find_edited_files,
    find_integrity_error,
    read_manifest,
)
from segment.pipeline.settings import Settings

if TYPE_CHECKING:
    from segment.corpus.decode import DecodedRecording

log = logging.getLogger(__name__)

_VERSION = 4
_OPTIONAL_TABLE_NAMES = ("wav.scp", "reco2dur", "utt2parent", "pauses", "skipped", "skipped2dur")
_CORPUS_TABLE_NAMES = ("vad.txt", "segments", "utt2spk", "reco2dur", "utt2dur")


def prepare_data(
    corpus_directory: Path, data_directory: Path, settings: Settings, base_directory: Path
) -> None:
    """Bring `data_directory` up to date. With --stage 1 or later, only its gold may be outdated.

    Relative paths in the corpus's wav.scp start at `base_directory`.
    """
    contains_corpus = corpus_directory.resolve().is_relative_to(data_directory.resolve())
    if contains_corpus or not store.is_replaceable(data_directory):
        raise InputError(
            f"{data_directory} has files that segment did not write; move it, or use another --exp"
        )
    corpus = CorpusIndex.from_directory(corpus_directory, base_directory=base_directory)
    adopt_unrecorded_gold(data_directory)
    with track_file_contents(data_directory / INPUT_RECORD_NAME):
        cache_key, gold = _make_cache_key(corpus, settings), None
        if (reason := _find_reason_to_build(data_directory, cache_key, settings)) is None:
            log.info("Stage 0: data preparation is up to date")
            store.clean_output(data_directory)
        else:
            log.info("Stage 0: data preparation%s", reason and f", because {reason}")
            with use_workers(settings.nj):
                gold = _build_data_directory(corpus, data_directory, settings, cache_key)
        update_gold(corpus, data_directory, gold)


def find_corpus_changes(data_state: DataState, base_directory: Path) -> list[str]:
    """Describe how the corpus's files have changed since stage 0; nothing, if the corpus is gone."""
    old_key = data_state.manifest.cache_key
    if not (corpus_directory := Path(old_key["the corpus"])).is_dir():
        return []
    corpus = CorpusIndex.from_directory(corpus_directory, base_directory=base_directory.absolute())
    with track_file_contents(data_state.path / INPUT_RECORD_NAME, read_only=True):
        new_key = old_key | {"files": _get_input_signatures(corpus, old_key.get("--tiers"))}
    return _describe_input_changes(old_key, new_key)


def _find_reason_to_build(
    data_directory: Path, cache_key: CacheKey, settings: Settings
) -> str | None:
    """Return why stage 0 must run, which is "" if that needs no saying, or None if it need not."""
    if manifest := read_manifest(data_directory):
        stale_reason = (
            format_truncated_list(_describe_input_changes(manifest.cache_key, cache_key))
            or find_integrity_error(data_directory, manifest, allow_edits=True)
            or find_audio_change(data_directory, manifest)
        )
    else:
        manifest_path = data_directory / MANIFEST_NAME
        stale_reason = f"{manifest_path} is corrupt" if manifest_path.exists() else None
    if stale_reason or not manifest:
        if settings.stage:
            state = f"is stale: {stale_reason}" if stale_reason else "has not been run"
            raise InputError(
                f"stage 0 (data preparation) {state}; use --stage 0, or leave out --stage"
            )
        return stale_reason or ""
    if settings.stage == 0:
        return ""
    if manifest.cache_key.get("version") == _VERSION:
        return None
    # Later stages stay current if the new version gives the same result, so this suits any --stage.
    if edited_path := _find_edited_table(data_directory, manifest):
        log.warning(
            "stage 0 has a new version, which is not run because %s was edited; --stage 0 runs it",
            edited_path,
        )
        return None
    return "it has a new version"


def _describe_input_changes(old_key: CacheKey, new_key: CacheKey) -> list[str]:
    """Describe the changes to the corpus and the options between two cache keys of stage 0."""
    new_key = new_key | {name: old_key.get(name) for name in ("version", SOURCE_AUDIO_KEY)}
    if old_key.get("version") != _VERSION:  # each version watches its own choice of files
        new_key["files"] = {
            name: new_key["files"].get(name, old) for name, old in old_key["files"].items()
        }
    return describe_changes(old_key, new_key)


def _find_edited_table(data_directory: Path, manifest: OutputManifest) -> Path | None:
    """Return `segments`, `utt2spk` or `pauses` if the user has edited it since stage 0."""
    for name in find_edited_files(data_directory, manifest, ["segments", "utt2spk", "pauses"]):
        status = (data_directory / name).stat()
        is_resized = status.st_size != manifest.file_sizes[name]
        if (
            manifest.checksums
            or is_resized
            or status.st_mtime_ns > manifest.mtime_ns + COPY_SECONDS * 1e9
        ):
            return data_directory / name
    return None


def _get_input_signatures(corpus: CorpusIndex, tiers: str | None) -> dict[str, str]:
    """Return the signature of each file of `corpus` that decides its utterances, by name."""
    signatures = {
        recording.name: recording.get_signature() for recording in corpus.recordings.values()
    }
    table_paths = filter(None, map(corpus.find_file, _CORPUS_TABLE_NAMES))
    signatures |= {path.name: compute_file_digest(path) for path in table_paths}
    if tiers is not None or not corpus.find_file("segments", "vad.txt"):
        signatures |= {
            name: get_file_signature(corpus.root / name) for name in list_annotation_files(corpus)
        }
    return signatures


def _make_cache_key(corpus: CorpusIndex, settings: Settings) -> CacheKey:
    cache_key = {
        "version": _VERSION,
        "the corpus": make_recipe_relative(corpus.root),
        "files": _get_input_signatures(corpus, settings.tiers),
        "--tiers": settings.tiers,
        "--channel": settings.channel,
        "--skip-bad": settings.skip_bad,
    }
    if _has_audio(corpus, settings):
        return cache_key
    if not settings.feats:
        raise InputError(
            f"{corpus.root} holds no audio files and no wav.scp; name another corpus, or give --feats"
        )
    return cache_key | {"features": settings.feats.get_state()}


def _has_audio(corpus: CorpusIndex, settings: Settings) -> bool:
    """With --feats, a wav.scp whose files are all missing counts as no audio."""
    recordings = corpus.recordings.values()
    return any(
        not settings.feats or each.get_signature() != MISSING_SIGNATURE for each in recordings
    )


def _build_data_directory(
    corpus: CorpusIndex, data_directory: Path, settings: Settings, cache_key: CacheKey
) -> dict[str, Intervals]:
    """Write all but the gold, which is validated before `data_directory` is replaced, and returned."""
    from segment.corpus.usage import describe_audio_usage, list_used_gold_files
    from segment.corpus.utterances import UtteranceBuilder
    from segment.corpus.without_audio import list_recordings_without_audio
    from segment.io.audio import WavAudio

    # Decoded audio in the scratch directory is named after its source, so it serves any cache key.
    staging_directory = store.open_staging_directory(data_directory, {"version": _VERSION})
    scratch_directory = store.get_scratch_directory(data_directory)
    for path in set(staging_directory.iterdir()) - {scratch_directory}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    decoded: dict[str, DecodedRecording] = {}
    excluded: dict[str, str] = {}
    if _has_audio(corpus, settings):
        decoded, excluded = _decode_corpus(corpus, scratch_directory, settings)
        names = {key: recording.name for key, recording in corpus.recordings.items()}
        durations = {key: audio.duration for key, audio in decoded.items()}
    else:
        assert settings.feats
        names, durations = list_recordings_without_audio(corpus, settings.feats, scratch_directory)
    levels = {key: audio.levels for key, audio in decoded.items()}
    paths = {
        key: audio.copy_path
        or corpus.recordings[key].base_directory / corpus.recordings[key].location
        for key, audio in decoded.items()
    }
    builder = UtteranceBuilder(
        corpus, names, durations, levels, excluded, WavAudio(paths) if paths else None
    )
    utterances = builder.build_utterances(settings.tiers)
    resolve_id = RecordingIdResolver(names)
    gold = find_gold(corpus, resolve_id, durations)
    used_ids = sorted({utterance.recording for utterance in utterances})
    write_utterances(staging_directory, utterances)
    write_pauses(staging_directory, builder.detect_pauses(utterances))
    _write_recording_tables(staging_directory, names, builder.skipped)
    for table_name, ids in ("reco2dur", used_ids), ("skipped2dur", names.keys() - used_ids):
        if rows := {key: format_seconds(durations[key]) for key in ids if key in durations}:
            write_table(staging_directory / table_name, rows)
    used_audio = {key: decoded[key] for key in used_ids if decoded}
    source_audio_state = _write_audio(corpus, used_audio, data_directory)
    audio_digest = compute_digest(*(audio.checksum for audio in used_audio.values()))
    store.commit_output(
        data_directory,
        cache_key | {SOURCE_AUDIO_KEY: source_audio_state},
        digest=audio_digest,
        optional_names=_OPTIONAL_TABLE_NAMES,
    )
    (data_directory / GOLD_RECORD_NAME).unlink(missing_ok=True)
    log.info("%s", describe_audio_usage(utterances, durations, has_audio=bool(decoded)))
    used_names = builder.used_files | list_used_gold_files(corpus, gold, resolve_id)
    _log_unused_files(corpus, used_names | {GOLD_NOTE_NAME}, settings, has_audio=bool(decoded))
    _log_summary(utterances)
    return gold


def _decode_corpus(
    corpus: CorpusIndex, scratch_directory: Path, settings: Settings
) -> "tuple[dict[str, DecodedRecording], dict[str, str]]":
    """Return the readable recordings, and the reason for each that is excluded or adds no audio."""
    from segment.corpus.decode import decode_recordings

    decoded, errors = decode_recordings(
        corpus.recordings, scratch_directory, channel=settings.channel
    )
    skip_reasons = {key: audio.skip_reason for key, audio in decoded.items() if audio.skip_reason}
    decoded = {key: audio for key, audio in decoded.items() if key not in skip_reasons}
    if errors and not (settings.skip_bad and decoded):
        lines = "".join(f"\n  {message}" for message in errors.values())
        hint = "\nRepair the files, or set --skip-bad true" if decoded else ""
        raise Failure(
            f"{len(errors)} of {len(corpus.recordings)} recordings cannot be read:{lines}{hint}"
        )
    return decoded, skip_reasons | {
        key: f"{UNREADABLE_PREFIX} {message}" for key, message in errors.items()
    }


def _write_recording_tables(
    directory: Path, names: dict[str, str], skipped: dict[str, str]
) -> None:
    def format_value(text: str) -> str:
        return " ".join(os.fsencode(text).decode(errors="replace").split())

    write_table(directory / "reco2name", {key: format_value(name) for key, name in names.items()})
    if skipped:
        write_table(
            directory / "skipped", {key: format_value(text) for key, text in skipped.items()}
        )
        log.warning(
            "%d recordings or spans yield no utterance: %s",
            len(skipped),
            format_truncated_list(sorted(skipped)),
        )


def _write_audio(
    corpus: CorpusIndex, decoded: "dict[str, DecodedRecording]", data_directory: Path
) -> CacheKey:
    """Stage wav.scp and the converted copies, and return the state of the files that are read in place."""
    staging_directory = store.get_staging_directory(data_directory)
    copy_directory = make_recipe_relative(data_directory / "wav")
    if any(audio.copy_path for audio in decoded.values()):
        (staging_directory / "wav").mkdir()
    paths, signatures = {}, {}
    for number, (recording_id, audio) in enumerate(decoded.items(), 1):
        if audio.copy_path:
            os.rename(audio.copy_path, f"{staging_directory}/wav/{number}.wav")
            paths[recording_id] = f"{copy_directory}/{number}.wav"
        else:
            recording = corpus.recordings[recording_id]
            path = paths[recording_id] = make_recipe_relative(
                recording.base_directory / recording.location
            )
            signatures[path] = get_file_signature(path)
    if paths:
        write_table(staging_directory / "wav.scp", paths)
    return {"wav.scp": compute_file_digest(staging_directory / "wav.scp"), "files": signatures}


def _log_unused_files(
    corpus: CorpusIndex, used_names: set[str], settings: Settings, *, has_audio: bool
) -> None:
    """Log the files of `corpus` that are neither recordings, `used_names` nor inputs of `settings`."""
    from segment.corpus.usage import describe_unused_files
    from segment.corpus.user_boundaries import list_boundary_files

    input_paths = list_boundary_files(settings.boundaries) if settings.boundaries else []
    if settings.transcripts:
        root, names = settings.transcripts.list_files()
        input_paths += [root / name for name in names]
    if settings.feats:
        source = settings.feats.open_source()
        directory = source.path if source.source_format == "directory" else source.base_directory
        input_paths += [directory / name for name in source.get_file_signatures()]
        input_paths += filter(None, [corpus.find_file("frame_shift")])
    if not has_audio:
        input_paths += filter(None, map(corpus.find_file, ("reco2dur", "utt2dur")))
    if description := describe_unused_files(corpus, used_names, input_paths):
        log.info("%s", description)


def _log_summary(utterances: list[Utterance]) -> None:
    seconds = sum(utterance.end - utterance.start for utterance in utterances)
    log.info(
        "%s of speech in %s, %s and %s",
        f"{seconds / 3600:.2f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes",
        format_count(len(utterances), "utterance"),
        format_count(len({utterance.recording for utterance in utterances}), "recording"),
        format_count(len({utterance.speaker for utterance in utterances}), "speaker"),
    )
