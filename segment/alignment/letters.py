"""Splitting a transcript into words, their graphemes, and the base letters that are modelled.

A grapheme is a base letter with the accents, tone marks, modifier letters, tone digits, hyphens and
apostrophes that follow it. These marks share their base letter's acoustic model, since minutes of
speech cannot train one for each. Vowel signs, as in Devanagari, are base letters.
"""

import re
import unicodedata
from functools import cache
from itertools import pairwise

Transcript = list[list[str]]
"""The words of one utterance, each as its letters or its graphemes."""

_COMMENT_PATTERN = re.compile(r"\[.*?\]|\(.*?\)|<.*?>|\{.*?\}", re.DOTALL)
_SEPARATOR_PATTERN = re.compile(r"(?:[\s,;/\u200b\u2013\u2014…、。፡\uff0c]|--|\.\.)+")
_APOSTROPHES = "'\u2019"
_QUOTATION_PATTERN = re.compile(r"(?<!\S)\u2018(.*?)\u2019(?!\w)|^\s*'(.*)'\W*$")


def remove_comments(text: str) -> str:
    """Replace each bracketed comment in `text` by a space."""
    return _COMMENT_PATTERN.sub(" ", text)


def split_graphemes(text: str) -> Transcript:
    """Split `text` into words, without comments and punctuation, and each word into NFD graphemes.

    >>> split_graphemes("«Tʰa55 [laughs] l'o—2!»")
    [['Tʰ', 'a55'], ["l'", 'o'], ['2']]
    """
    text = _QUOTATION_PATTERN.sub(r"\1\2", unicodedata.normalize("NFD", remove_comments(text)))
    words = _SEPARATOR_PATTERN.split(text.replace("\u2019", "'"))
    return [graphemes for word in words if (graphemes := _split_word(word))]


def split_letters(text: str) -> Transcript:
    """Split `text` into words, and each word into its lower-case base letters.

    >>> split_letters("Ngá [laughs] l'ɛ́, 2!")
    [['n', 'g', 'a'], ['l', 'ɛ'], ['2']]
    """
    return [[split_marks(each)[0] for each in word] for word in split_graphemes(text)]


@cache
def split_marks(grapheme: str) -> tuple[str, str]:
    """Return the lower-case base letter of `grapheme`, and the marks that follow it."""
    index = next(index for index, character in enumerate(grapheme) if _is_base_letter(character))
    return grapheme[index].lower(), grapheme[index + 1 :]


def join_graphemes(graphemes: list[str]) -> str:
    """Return the word that consists of `graphemes`, in NFC."""
    return unicodedata.normalize("NFC", "".join(graphemes))


def _split_word(word: str) -> list[str]:
    word = word.strip("".join(filter(_is_punctuation, word)))
    starts = [index for index, character in enumerate(word) if _is_base_letter(character)]
    starts = [index for index in starts if not word[index].isnumeric()] or starts
    return [word[start:end] for start, end in pairwise([0, *starts[1:], len(word)]) if starts]


def _is_punctuation(character: str) -> bool:
    category = unicodedata.category(character)
    return character not in _APOSTROPHES and (category[0] in "PC" or category in ("Sm", "So", "Sc"))


def _is_base_letter(character: str) -> bool:
    category = unicodedata.category(character)
    if category.startswith("M"):
        return "VOWEL SIGN" in unicodedata.name(character, "")
    return category[0] in "LN" and category != "Lm"
