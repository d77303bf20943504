"""ELAN's annotation format, EAF. Files are written in version 3.0."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from segment.core.arrays import iterate_row_blocks
from segment.core.errors import InputError
from segment.io.tiers import OutputTier, Tier
from segment.io.xml_text import escape_xml

# The schema requires a date. A fixed one makes the output reproducible.
_DOCUMENT_HEADER = """\
<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="segment" DATE="1970-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
"""
_DOCUMENT_FOOTER = """\
<LINGUISTIC_TYPE GRAPHIC_REFERENCES="false" LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true"/>
</ANNOTATION_DOCUMENT>
"""


class MediaLink(NamedTuple):
    """A media file that an EAF document links. `origin` is the document's time 0 in it, in seconds."""

    url: str
    relative_url: str
    origin: float
    is_audio: bool


def read_eaf(path: Path) -> tuple[list[Tier], list[str]]:
    """Return the tiers, in seconds from the start of the linked audio, and the linked media URLs.

    Of several linked files, the times refer to the one that is named like `path`, or else the first.
    """
    tiers, links = read_eaf_document(path)
    origin = find_default_origin(path, links)
    audio_links = [link for link in links if link.is_audio] or links
    return [tier.shift_times(origin) for tier in tiers], [link.url for link in audio_links]


def find_default_origin(path: Path, links: Sequence[MediaLink]) -> float:
    """Return the origin of the link that is named like the EAF file `path`, or else of the first."""
    stem = path.stem.casefold()
    named_links = [link for link in links if PureWindowsPath(link.url).stem.casefold() == stem]
    return (named_links or links)[0].origin if links else 0.0


def read_eaf_document(path: Path) -> tuple[list[Tier], list[MediaLink]]:
    """Return the tiers, in seconds on the document's own time axis, and the links, audio first."""
    with report_eaf_errors(path):
        root = ElementTree.parse(path).getroot()
        return parse_tiers(root), _parse_links(root.iterfind("HEADER/MEDIA_DESCRIPTOR"))


def read_eaf_header(path: Path) -> tuple[list[MediaLink], dict[str, str]]:
    """Return the links, audio first, and the properties by name, without reading the tiers."""
    with report_eaf_errors(path), path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag == "HEADER":
                properties = {
                    item.get("NAME", ""): item.text or "" for item in element.iterfind("PROPERTY")
                }
                return _parse_links(element.iterfind("MEDIA_DESCRIPTOR")), properties
    return [], {}


@contextmanager
def report_eaf_errors(path: Path) -> Iterator[None]:
    """Convert the errors of parsing the file `path` to `InputError`."""
    try:
        yield
    except (SyntaxError, LookupError, ValueError, OSError) as error:
        raise InputError(
            f"{path}: not a readable ELAN file ({error}); save it again from ELAN"
        ) from None


def parse_tiers(root: ElementTree.Element) -> list[Tier]:
    """Return the tiers of the document `root`, in seconds on its own time axis."""
    slot_times = {
        slot.attrib["TIME_SLOT_ID"]: int(slot.attrib["TIME_VALUE"]) / 1000
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    annotations_by_id = {
        item.get("ANNOTATION_ID"): item for item in root.iterfind("TIER/ANNOTATION/*")
    }
    return [_parse_tier(tier, annotations_by_id, slot_times) for tier in root.iterfind("TIER")]


def _parse_links(descriptors: Iterator[ElementTree.Element]) -> list[MediaLink]:
    links = (
        MediaLink(
            unquote(item.get("MEDIA_URL", "")),
            unquote(item.get("RELATIVE_MEDIA_URL", "")),
            int(item.get("TIME_ORIGIN", 0)) / 1000,
            item.get("MIME_TYPE", "").startswith("audio"),
        )
        for item in descriptors
    )
    return sorted(links, key=lambda link: not link.is_audio)


def _parse_tier(
    tier: ElementTree.Element,
    annotations_by_id: Mapping[str | None, ElementTree.Element],
    slot_times: Mapping[str, float],
) -> Tier:
    """Parse a TIER element. A reference annotation inherits the times of its target.

    Annotations that share a span, or that meet at a slot without a time, become one interval, whose
    text joins theirs with spaces.
    """
    texts_by_slots: dict[tuple[str, str], list[str]] = {}
    for annotation in tier.iterfind("ANNOTATION/*"):
        target = annotation
        for _ in range(len(annotations_by_id)):  # bounded, because references may form a cycle
            if target.tag != "REF_ANNOTATION":
                break
            target = annotations_by_id[target.get("ANNOTATION_REF")]
        slots = target.attrib["TIME_SLOT_REF1"], target.attrib["TIME_SLOT_REF2"]
        texts_by_slots.setdefault(slots, []).append(annotation.findtext("ANNOTATION_VALUE") or "")
    next_slots = {start: end for start, end in texts_by_slots if start not in slot_times}
    texts_by_span = {}
    for (start_slot, end_slot), texts in texts_by_slots.items():
        if start_slot not in slot_times:
            continue
        while next_slot := next_slots.pop(end_slot, None):
            texts += texts_by_slots[end_slot, next_slot]
            end_slot = next_slot
        if end_slot in slot_times:
            texts_by_span[slot_times[start_slot], slot_times[end_slot]] = texts
    spans = sorted(texts_by_span)
    annotation_texts = [[text.strip() for text in texts_by_span[span]] for span in spans]
    # In ELAN, an annotation marks speech even if its text is empty.
    labels = (" ".join(filter(None, texts)) or "?" for texts in annotation_texts)
    name, participant = tier.attrib["TIER_ID"], tier.get("PARTICIPANT", "").strip()
    return Tier(
        name,
        participant or name,
        [(*span, label) for span, label in zip(spans, labels, strict=True)],
        dependent="PARENT_REF" in tier.attrib,
        has_participant=bool(participant),
        type_name=tier.get("LINGUISTIC_TYPE_REF", ""),
        annotation_texts=annotation_texts,
    )


def format_eaf(
    tiers: Sequence[OutputTier],
    audio_path: str | None,
    properties: Mapping[str, str],
    *,
    last_used_id: int = 0,
) -> Iterator[str]:
    """Yield, in chunks, an EAF document with independent `tiers`.

    `audio_path` is the relative path of the WAV file to link, if any. ELAN stores whole
    milliseconds, so an interval whose length rounds to zero is omitted. The numbers in all ids
    exceed `last_used_id`.
    """
    spans_ms = [np.rint(1000 * np.array([tier.starts, tier.ends]).T).astype(int) for tier in tiers]
    keep_masks = [spans[:, 0] < spans[:, 1] for spans in spans_ms]
    times_ms = np.concatenate(spans_ms)[np.concatenate(keep_masks)].ravel()
    yield _DOCUMENT_HEADER
    if audio_path is not None:
        url = escape_xml(audio_path)  # ELAN reads it as a path, without percent-decoding
        yield f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" MIME_TYPE="audio/x-wav" RELATIVE_MEDIA_URL="{url}"/>\n'
    last_id = str(last_used_id + len(times_ms) // 2)
    for name, value in {**properties, "lastUsedAnnotationId": last_id}.items():
        yield f'<PROPERTY NAME="{escape_xml(name)}">{escape_xml(value)}</PROPERTY>\n'
    yield "</HEADER>\n<TIME_ORDER>\n"
    # Only annotation n uses slots 2n - 1 and 2n, so that moving its boundary moves no other.
    order = times_ms.argsort(kind="stable")
    for rows in iterate_row_blocks(2 * last_used_id + 1 + order, times_ms[order]):
        yield "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{ms}"/>\n' for n, ms in rows)
    yield "</TIME_ORDER>\n"
    first_id = last_used_id + 1
    for tier, keep_mask in zip(tiers, keep_masks, strict=True):
        yield f'<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="{escape_xml(tier.name)}">\n'
        labels = tier.labels[keep_mask]
        for rows in iterate_row_blocks(np.arange(first_id, first_id + len(labels)), labels):
            yield "".join(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="ts{2 * n - 1}" '
                f'TIME_SLOT_REF2="ts{2 * n}"><ANNOTATION_VALUE>{escape_xml(tier.texts[label])}'
                "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>\n"
                for n, label in rows
            )
        yield "</TIER>\n"
        first_id += len(labels)
    yield _DOCUMENT_FOOTER
