"""What the name of an ELAN or TextGrid tier says about its content and its speaker."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from segment.io.names import convert_name_to_id
from segment.io.tiers import Tier

# The patterns match single words, in lowercase and without diacritics.
_COMMENTARY_PATTERN = re.compile(
    r"(field)?notes?|notas?|notiz(en)?|notities?|[ck]omm?ent(s|aires?|arios?|are?|i|o)?|remarks?"
    r"|remarques?|(an|be)merkung(en)?|opmerking(en)?|observa[tc]\w+|todo|questions|queries|memos?"
    r"|(free)?transl(at\w+)?|tradu[czt]\w+|ue?bersetzung(en)?|vertaling|terjemahan|gloss(es|ing)?"
    r"|glos[ae]s?|meaning|subtitles?|metadata|meta|info|misc(ellaneous)?|description|context"
    r"|titles?|topics?|sections?|episodes?|scenes?|story|tasks?|activity|genre|conditions?|trials?"
    r"|gestures?|gaze|actions?|nonverbal|events?|noises?|background|music|laughter|pauses"
    r"|примечани[ея]|комментарии|заметки|перевод|备注|注释|翻译"
)
_SUBDIVISION_PATTERN = re.compile(
    r"words?|phones?|phonemes?|syllables?|morph(s|emes?|ology)?|vowels?|consonants?|tones|breaks"
    r"|prosody|intonation|stress|vot|mau|mots|palabras|worter|silben"
)
# In capitals, these may be a speaker's initials or name.
_LOWERCASE_CODE_PATTERN = re.compile(r"ft[a-z]?|nt|cmt|com|gls?|ge|mb|ps|pos|lit|syll?|tone")
_LANGUAGE_WORDS = (
    r"english|eng|french|francais|spanish|espanol|portuguese|portugues|german|deutsch|russian"
    r"|indonesian|chinese|mandarin|swahili|anglais|ingles|englisch"
)
_TRANSCRIPTION_PATTERN = re.compile(
    r"trans[ck]ri\w+|trans|texte?o?|txt|tx|ref|default|utterances?|utts?|speech|sentences?|phrases?"
    r"|ortho?(graph\w+)?|ipa|phonetic|ipus?|turns?|segments?|segmentation|silences|vad|tier"
    rf"|annotations?|intervals?|labels?|{_LANGUAGE_WORDS}"
)
_TEXT_PATTERN = re.compile(r"trans[ck]ri\w+|texte?o?|txt|tx|ortho?(graph\w+)?")
_ANONYMOUS_NAMES = ("speaker", "speakers", "spk", "unknown", "unspecified")
_DIARISATION_LABEL_PATTERN = re.compile(r"speaker_\d+", re.IGNORECASE)
_LOCAL_NAME_PATTERN = re.compile(
    r"(speaker|spkr?|sp|talker|cluster|tier|locuteur|sprecher|hablante)[_-]?(\d{1,2}|[a-z])"
    r"|\d{1,2}|[a-f]|s\d|interviewee|participant|subject|informant|consultant",
    re.IGNORECASE,
)


def is_named_as_non_speech(tier: Tier) -> bool:
    """Return whether `tier` is named or typed as notes, translations, events or sub-utterance units."""
    if tier.has_participant and tier.name == tier.speaker:
        return False
    role, separator, _ = tier.name.partition("@")
    words = _split_words(role)
    codes = words if separator else re.split(r"[\W_]+", role)
    return (
        any(map(_COMMENTARY_PATTERN.fullmatch, words + _split_words(tier.type_name)))
        or any(map(_SUBDIVISION_PATTERN.fullmatch, words))
        or any(map(_LOWERCASE_CODE_PATTERN.fullmatch, codes))
    )


def is_named_as_text(tier: Tier) -> bool:
    """Return whether `tier` is named as the text of its utterances, as "tx@Ana" is and "ref" is not."""
    words = _split_words(tier.name.partition("@")[0])
    is_other = is_named_as_non_speech(tier) or is_named_after_language(tier)
    return not is_other and any(map(_TEXT_PATTERN.fullmatch, words))


def is_named_after_language(tier: Tier) -> bool:
    """Return whether the name of `tier` has a language that transcriptions are translated into."""
    return not tier.has_participant and any(
        re.fullmatch(_LANGUAGE_WORDS, word) for word in _split_words(tier.name)
    )


def extract_speaker(tier: Tier) -> str:
    """Return the speaker id that `tier` names, or "" for a name such as "transcription".

    >>> [extract_speaker(Tier(name, name, [])) for name in ("tx@Ana", "Bo Li - text", "IPU")]
    ['Ana', 'Bo_Li', '']
    """
    name = tier.speaker
    if not tier.has_participant:
        parts = re.split(r"([\s_:()-]+)", name.rpartition("@")[2])  # words and their separators
        name_indices = [
            index
            for index, part in enumerate(parts)
            if index % 2 == 0 and part and not _is_transcription_word(part)
        ]
        name = "".join(parts[name_indices[0] : name_indices[-1] + 1]) if name_indices else ""
        if name.isdigit() or (name and not any(map(_is_transcription_word, parts))):
            name = tier.speaker.rpartition("@")[2]
    return convert_name_to_id(name) if name and name.casefold() not in _ANONYMOUS_NAMES else ""


def is_diarisation_label(speaker: str) -> bool:
    """Return whether `speaker` has the form that diarisers restart in every recording."""
    return bool(_DIARISATION_LABEL_PATTERN.fullmatch(speaker))


def unify_speakers(speakers_by_recording: Mapping[str, set[str]]) -> dict[tuple[str, str], str]:
    """Map each (recording id, speaker) to a speaker id that holds for the whole corpus.

    Names that differ only in letter case are one speaker. A name such as "0" or "Speaker B" is a
    different speaker in each recording, so it gets the recording id as a prefix if it recurs.
    """
    pairs = sorted(
        (recording_id, speaker)
        for recording_id, speakers in speakers_by_recording.items()
        for speaker in speakers
    )
    occurrence_counts = Counter(speaker.casefold() for _, speaker in pairs)
    spellings = {speaker.casefold(): speaker for _, speaker in reversed(pairs)}
    return {
        (recording_id, speaker): f"{recording_id}_{speaker}"
        if _LOCAL_NAME_PATTERN.fullmatch(speaker) and occurrence_counts[speaker.casefold()] > 1
        else spellings[speaker.casefold()]
        for recording_id, speaker in pairs
    }


def _is_transcription_word(word: str) -> bool:
    return bool(_TRANSCRIPTION_PATTERN.fullmatch(_fold_word(word)))


def _split_words(name: str) -> list[str]:
    """Split `name` at non-letters and in camel case, and fold each word."""
    return re.findall(r"[^\W\d_]+", _fold_word(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _fold_word(word: str) -> str:
    decomposed = unicodedata.normalize("NFD", word.casefold())
    return "".join(char for char in decomposed if not unicodedata.combining(char))
