"""Users' text in XML."""

import re
from functools import lru_cache
from html import escape

_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@lru_cache(maxsize=1 << 16)
def escape_xml(text: str) -> str:
    """Escape `text` for an element or an attribute, and replace the characters that XML forbids."""
    return escape(_INVALID_XML_PATTERN.sub("\ufffd", text))
