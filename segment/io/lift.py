"""LIFT 0.13, the lexicon format that FieldWorks imports."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from uuid import UUID, uuid5

from segment.io.xml_text import escape_xml

AUDIO_DIRECTORY = "audio"
"""Where FieldWorks looks for media files, relative to the LIFT file."""
_FORM_LANGUAGE = "qaa"  # reserved for private use by ISO 639
_GLOSS_LANGUAGE = "en"


class LiftEntry(NamedTuple):
    """A word. `gloss` may be empty, as may `audio_name`, which is a file in `AUDIO_DIRECTORY`."""

    guid: UUID
    form: str
    gloss: str
    audio_name: str


def format_lift(entries: Iterable[LiftEntry]) -> Iterator[str]:
    """Yield the lines of a LIFT file.

    It has no dates, because FieldWorks may skip an entry whose date of modification is unchanged.
    """
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<lift version="0.13" producer="segment">\n'
    for guid, form, gloss, audio_name in entries:
        yield f'<entry id="{guid}" guid="{guid}">\n'
        yield f"  <lexical-unit>{_format_text('form', _FORM_LANGUAGE, form)}</lexical-unit>\n"
        if audio_name:
            yield f'  <pronunciation><media href="{escape_xml(audio_name)}"/></pronunciation>\n'
        # A sense is written even without a gloss, so that a later gloss updates it.
        content = _format_text("gloss", _GLOSS_LANGUAGE, gloss) if gloss else ""
        yield f'  <sense id="{uuid5(guid, "sense")}">{content}</sense>\n</entry>\n'
    yield "</lift>\n"


def _format_text(tag: str, language: str, text: str) -> str:
    return f'<{tag} lang="{language}"><text>{escape_xml(text)}</text></{tag}>'
