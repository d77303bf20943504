"""Telling speech from pauses and noises by the label of an annotated interval."""

import re
from enum import Enum, auto
from functools import lru_cache


class LabelKind(Enum):
    """What a label says about its interval."""

    SPEECH = auto()
    PAUSE = auto()
    NOISE = auto()
    AMBIGUOUS = auto()
    """Usually not speech, but "sp" may abbreviate it, and "laugh" may gloss an elicited word."""
    EMPTY = auto()


_OPENING, _CLOSING = r"[\[({<*+]+\s*", r"\s*/?[\])}>*+]+"
_PAUSE_WORDS = r"sil|silent|silence|silencio|stille|(?:(?:short|long)[ _-]?)?pause|pausa|pau"
_NOISE_WORDS = r"(?:background[ _-])?noises?|laughter|nsn|non[ _-]?speech|no[ _-]?speech"
_EVENT_WORDS = (
    r"(?:laugh|cough|breath|sigh|sniff|sneez|click|smack|lip[ _-]?smack|inhal|exhal|chuckl|beep)"
    r"(?:e?s|e|ing)?|music|applause|clears[ _-]throat|throat[ _-]clearing|static"
    r"|rires?|risas?|lachen|lacht|toux|husten|bruit|ruido|geräusch|musique|música|musik"
)
_MARKER_PATTERNS = {
    LabelKind.PAUSE: (
        rf"{_OPENING}(?:{_PAUSE_WORDS}|p:?|sp|eps|\.+|-+|\d*[.,]\d+){_CLOSING}"
        rf"|!?(?:{_PAUSE_WORDS})|h?#+"
    ),
    LabelKind.NOISE: (
        rf"{_OPENING}(?:{_NOISE_WORDS}|{_EVENT_WORDS}|ns|lg|br|cg|ls|nib|vocnoise){_CLOSING}"
        rf"|{_NOISE_WORDS}|&=[\w:]+"
    ),
    LabelKind.AMBIGUOUS: rf"{_EVENT_WORDS}|sp|ns|dummy|[-\u2013\u2014_.…,/|+*@]+",
}
_MARKER_PATTERN = re.compile(
    "|".join(
        rf"(?P<{kind.name}>{pattern})[.,]?(?:\s+|$)" for kind, pattern in _MARKER_PATTERNS.items()
    )
)
# On a tier of phones or words, "pause" is a word and "@" is a vowel.
_ALIGNER_PAUSE_LABELS = ("sil", "sp", "pau", "h#", "#", "silent", "silence")


@lru_cache(maxsize=1 << 12)
def classify_label(text: str, *, is_alignment: bool = False) -> LabelKind:
    """Classify `text`, which is speech unless all of it consists of pause and noise markers.

    `is_alignment` says that its tier has an interval for each phone or word.

    >>> [classify_label(text).name for text in ("(0.5)", "# [noise]", "[laughs] yes")]
    ['PAUSE', 'NOISE', 'SPEECH']
    """
    label = text.strip().casefold()
    if not label:
        return LabelKind.EMPTY
    if is_alignment and not re.match(r"[\[({<].", label):
        return LabelKind.PAUSE if label in _ALIGNER_PAUSE_LABELS else LabelKind.SPEECH
    kinds, position = set(), 0
    while position < len(label):
        if not (match := _MARKER_PATTERN.match(label, position)):
            return LabelKind.SPEECH
        kinds.add(LabelKind[str(match.lastgroup)])
        position = match.end()
    return max(kinds, key=lambda kind: kind.value)
