"""Generating utterance ids that sort in the order of their speakers, as Kaldi requires."""

from itertools import pairwise

from segment.io.datadir import Utterance


def assign_utterance_ids(utterances: list[Utterance]) -> list[Utterance]:
    """Return `utterances` with ids of the form ``recording-start-end``, in milliseconds, sorted by id.

    Ids get a speaker prefix only if they would otherwise collide or not sort by speaker.
    """
    unprefixed = sorted(
        utterance._replace(utterance_id=_format_utterance_id(utterance)) for utterance in utterances
    )
    speakers = sorted({utterance.speaker for utterance in unprefixed})
    prefix_schemes = (
        dict.fromkeys(speakers, ""),
        {speaker: f"{speaker}-" for speaker in speakers},  # can misorder speakers "a" and "a-b"
        {speaker: f"{rank:06d}-{speaker}-" for rank, speaker in enumerate(speakers)},
    )
    for prefixes in prefix_schemes:
        prefixed = sorted(
            utterance._replace(utterance_id=prefixes[utterance.speaker] + utterance.utterance_id)
            for utterance in unprefixed
        )
        if all(
            left.speaker <= right.speaker and left.utterance_id != right.utterance_id
            for left, right in pairwise(prefixed)
        ):
            break
    return prefixed


def _format_utterance_id(utterance: Utterance) -> str:
    start_ms, end_ms = round(utterance.start * 1000), round(utterance.end * 1000)
    return f"{utterance.recording}-{start_ms:08d}-{end_ms:08d}"
