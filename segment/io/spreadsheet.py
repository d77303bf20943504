"""CSV that is safe to open in a spreadsheet."""

import re

MAX_SPREADSHEET_ROWS = 1 << 20
"""The number of rows that Excel and LibreOffice load."""
BYTE_ORDER_MARK = "\ufeff"
"""Excel decodes a CSV file as UTF-8 only if it starts with this."""

# A cell may also start inside the text, if the spreadsheet splits lines at another delimiter.
_FORMULA_START_PATTERN = re.compile(r"""(^|[,;\t\r\n])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def format_text_cell(text: str) -> str:
    """Quote `text`, and insert an apostrophe wherever a formula could start.

    >>> print(format_text_cell("a, b"), format_text_cell("=1+1"), format_text_cell("a;@b"))
    "a, b" "'=1+1" "a;'@b"
    """
    return '"' + _FORMULA_START_PATTERN.sub(r"\1'", text).replace('"', '""') + '"'


def format_tsv_cell(text: str) -> str:
    """Return `text` as `format_text_cell` does, but quoted only if it has a quote, tab or line break.

    >>> print(format_tsv_cell("a, b"), format_tsv_cell("-ing"), format_tsv_cell('a"b'))
    a, b '-ing "a""b"
    """
    cell = format_text_cell(text)
    return cell if re.search(r'["\t\r\n]', text) else cell[1:-1]
