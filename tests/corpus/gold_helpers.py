"""Generating gold files in the formats of aligners and of ELAN."""

from itertools import count

from tests.helpers import read_rows


def write_rows(path, rows, line_format="{0} {1} {2} {3}", header=None):
    """Write (recording, start, end, label) rows. Field 4 is the duration, and 5 the row number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [
        line_format.format(*row, round(row[2] - row[1], 6), number)
        for number, row in enumerate(rows, 1)
    ]
    path.write_text("".join(f"{line}\n" for line in [header] * bool(header) + lines))
    return path


def read_gold_table(data_directory, kind):
    """Return the rows of a data directory's gold that are not silence, or None without the file."""
    if not (path := data_directory / f"gold.{kind}").exists():
        return None
    rows = [(name, float(start), float(end), label) for name, start, end, label in read_rows(path)]
    return [row for row in rows if row[3] != "SIL"]


def write_eaf(path, tiers, attributes=None, media_url=None):
    """Write {tier: [(start, end, text)]}, where a time of None is an unaligned slot.

    `attributes` maps a tier's name to further XML attributes.
    """
    slots, elements, numbers = [], [], count(1)
    for name, intervals in tiers.items():
        elements.append(f'<TIER TIER_ID="{name}" {(attributes or {}).get(name, "")}>')
        for start, end, text in intervals:
            slots += [end] if start is None else [start, end]
            elements.append(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{next(numbers)}" '
                f'TIME_SLOT_REF1="t{len(slots) - 2}" TIME_SLOT_REF2="t{len(slots) - 1}">'
                f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        elements.append("</TIER>")
    values = ("" if time is None else f'TIME_VALUE="{round(1000 * time)}"' for time in slots)
    time_order = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{i}" {v}/>' for i, v in enumerate(values))
    media = f'<MEDIA_DESCRIPTOR MEDIA_URL="{media_url}" MIME_TYPE="audio/x-wav"/>' * bool(media_url)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'<ANNOTATION_DOCUMENT AUTHOR=""><HEADER>{media}</HEADER><TIME_ORDER>{time_order}'
        f"</TIME_ORDER>{''.join(elements)}</ANNOTATION_DOCUMENT>"
    )
    return path
