"""Speakers for the utterances that no table or tier gives one."""

import logging
from collections.abc import Iterable, Mapping

from segment.core.errors import format_count, format_truncated_list
from segment.core.parallel import map_threads
from segment.core.shards import AudioSource
from segment.corpus.voices import cluster_voices, sum_recording_seconds
from segment.io.datadir import Utterance

log = logging.getLogger(__name__)

_MIN_RECORDING_SECONDS = 30.0  # of speech, from which a recording can be normalised alone
_POOLED_SPEAKER = "speaker"


def pool_short_recordings(utterances: Iterable[Utterance]) -> dict[str, str]:
    """Map each recording of `utterances` to a provisional speaker: itself, or one for all short ones."""
    seconds = sum_recording_seconds(utterances)
    short_ids = [key for key, total in seconds.items() if total < _MIN_RECORDING_SECONDS]
    pooled_speakers = dict.fromkeys(short_ids, _POOLED_SPEAKER) if len(short_ids) > 1 else {}
    return {key: key for key in seconds} | pooled_speakers


def infer_speakers(
    utterances: Iterable[Utterance],
    provisional_speakers: Mapping[str, str],
    audio: AudioSource | None,
) -> list[Utterance]:
    """Give `utterances` their recording's provisional speaker, numbered by voice if it mixes voices.

    Without `audio`, no speaker is divided.
    """
    if audio is None:
        return [each._replace(speaker=provisional_speakers[each.recording]) for each in utterances]
    groups: dict[str, list[Utterance]] = {}
    for utterance in sorted(utterances, key=lambda each: (each.recording, each.start, each.end)):
        groups.setdefault(provisional_speakers[utterance.recording], []).append(utterance)
    group_voices = map_threads(lambda group: cluster_voices(group, audio), list(groups.values()))
    labelled, descriptions = [], []
    for (name, group), voices in zip(groups.items(), group_voices, strict=True):
        voice_count, speakers = int(voices.max()) + 1, [name]
        if voice_count > 1:
            width = len(str(voice_count))
            speakers = [f"{name}-voice{index + 1:0{width}d}" for index in range(voice_count)]
            descriptions.append(f"{format_count(voice_count, 'voice')} in {name}")
        labelled += [
            each._replace(speaker=speakers[i]) for each, i in zip(group, voices, strict=True)
        ]
    if descriptions:
        log.info(
            "inferred speakers from the audio: %s; to name them yourself, add utt2spk to the corpus",
            format_truncated_list(descriptions),
        )
    return labelled
