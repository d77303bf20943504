"""A user's ELAN file as an XML tree, to which tiers are added while all else is preserved.

lxml keeps comments, namespaces and unknown elements, which pympi and ElementTree would drop.
"""

import os
import re
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

from lxml import etree  # type: ignore[import-untyped]

from segment.io.elan import format_eaf, parse_tiers, report_eaf_errors
from segment.io.tiers import OutputTier

_TYPE_NAME = "segment-lt"
_LINK_ATTRIBUTES = {
    "MEDIA_DESCRIPTOR": ("MEDIA_URL", "RELATIVE_MEDIA_URL"),
    "LINKED_FILE_DESCRIPTOR": ("LINK_URL", "RELATIVE_LINK_URL"),
}
_SLOT_REFERENCES = "ANNOTATION/*/@TIME_SLOT_REF1 | ANNOTATION/*/@TIME_SLOT_REF2"
_NUMBERED_ID_PATTERN = re.compile(r"(?:a|ts)?([0-9]{1,15})")


class EafDocument:
    """All of the ELAN file `path`, whose time 0 is `origin` seconds into the recording."""

    def __init__(self, path: Path, origin: float) -> None:
        self._path, self._origin = path, origin
        with report_eaf_errors(path):
            parser = etree.XMLParser(resolve_entities="internal", no_network=True)
            self._root = etree.fromstring(path.read_bytes(), parser)
            self._header, self._time_order = map(self._root.find, ("HEADER", "TIME_ORDER"))
            if self._header is None or self._time_order is None:
                raise ValueError("it lacks HEADER or TIME_ORDER")
            self.tiers = [tier.shift_times(origin) for tier in parse_tiers(self._root)]

    @property
    def tier_names(self) -> list[str]:
        """The names of `tiers`, which are in seconds from the start of the recording."""
        return [tier.name for tier in self.tiers]

    def remove_tiers(self, names: Collection[str]) -> None:
        """Remove the tiers `names`, except those with a participant, a dependent tier or a link."""
        root, freed_slots = self._root, set()
        parent_names = set(root.xpath("TIER/@PARENT_REF"))
        references = root.xpath("REF_LINK_SET/*/@*[starts-with(name(), 'REF')]")
        linked_ids = set(" ".join(references).split())
        for element in root.findall("TIER"):
            name = element.get("TIER_ID")
            if (
                name in names
                and name not in parent_names
                and not element.get("PARTICIPANT")
                and linked_ids.isdisjoint(element.xpath("ANNOTATION/*/@ANNOTATION_ID"))
            ):
                freed_slots.update(element.xpath(_SLOT_REFERENCES))
                root.remove(element)
                self.tiers = [tier for tier in self.tiers if tier.name != name]
        if freed_slots:
            for element in root.iterfind("TIER"):
                freed_slots.difference_update(element.xpath(_SLOT_REFERENCES))
            for slot in self._time_order.findall("TIME_SLOT"):
                if slot.get("TIME_SLOT_ID") in freed_slots:
                    self._time_order.remove(slot)

    def relocate_links(self, directory: Path, audio_url: str | None) -> None:
        """Make the relative links resolve from `directory`.

        `audio_url` is the recording's WAV file, relative to `directory`. It serves if there is no media
        link, and for a link to a missing WAV file of the same name.
        """
        source_directory = os.path.realpath(self._path.parent)
        prefix = os.path.relpath(source_directory, os.path.realpath(directory))

        def relocate_path(path: str) -> str:
            path = os.path.normpath(os.path.join(prefix, path))
            return path if path.startswith("../") else f"./{path}"

        def is_present(path: str) -> bool:
            names = {path, unquote(path)} - {""}
            return any(os.path.isfile(os.path.join(source_directory, name)) for name in names)

        for element in self._header.iterchildren(*_LINK_ATTRIBUTES):
            url_name, relative_name = _LINK_ATTRIBUTES[element.tag]
            url = element.get(url_name, "")
            path = _get_relative_path(element.get(relative_name, "")) or _get_relative_path(url)
            file_name = PureWindowsPath(path or url).name
            # ELAN also looks for the file beside the document.
            if found_path := next(filter(is_present, (path, file_name)), None):
                new_url = relocate_path(found_path)
            elif (
                audio_url
                and os.path.basename(audio_url) in (file_name, unquote(file_name))
                and not is_present(url.removeprefix("file://"))
            ):
                new_url = audio_url
            elif path:
                new_url = relocate_path(path)
            else:
                continue
            element.set(relative_name, new_url)
            if _get_relative_path(url):
                element.set(url_name, new_url)
        for element in self._root.iterfind("EXTERNAL_REF[@TYPE='ecv']"):
            if path := _get_relative_path(element.get("VALUE", "")):
                element.set("VALUE", relocate_path(path))
        if audio_url and self._header.find("MEDIA_DESCRIPTOR") is None:
            attributes = dict.fromkeys(_LINK_ATTRIBUTES["MEDIA_DESCRIPTOR"], audio_url)
            descriptor = etree.Element("MEDIA_DESCRIPTOR", attributes, MIME_TYPE="audio/x-wav")
            self._header.insert(0, descriptor)

    def add_tiers(self, tiers: Sequence[OutputTier], properties: Mapping[str, str]) -> None:
        """Add `tiers`, without what precedes the document's time 0, and set the header's `properties`."""
        shifted_tiers = [
            tier._replace(
                starts=(tier.starts - self._origin).clip(0), ends=tier.ends - self._origin
            )
            for tier in tiers
        ]
        chunks = format_eaf(shifted_tiers, None, properties, last_used_id=self._find_last_used_id())
        additions = etree.fromstring("".join(chunks).encode(errors="replace"))
        old_properties = {item.get("NAME"): item for item in self._header.iterfind("PROPERTY")}
        for item in additions.findall("HEADER/PROPERTY"):
            if item.get("NAME") in old_properties:
                old_properties[item.get("NAME")].text = item.text
            else:
                self._header.append(item)
        self._insert_slots(additions.findall("TIME_ORDER/TIME_SLOT"))
        type_name = self._add_type(additions.find("LINGUISTIC_TYPE"))
        previous = [self._time_order, *self._root.iterfind("TIER")][-1]
        for element in additions.findall("TIER"):
            element.set("LINGUISTIC_TYPE_REF", type_name)
            previous.addnext(element)
            previous = element

    def format_xml(self) -> str:
        """Return the document's text, to be encoded as UTF-8."""
        text = etree.tostring(self._root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'

    def _find_last_used_id(self) -> int:
        """Return the highest number in an id of ELAN's forms, "a7" and "ts7"."""
        queries = (
            "HEADER/PROPERTY[@NAME='lastUsedAnnotationId']/text()",
            "TIME_ORDER/*/@TIME_SLOT_ID",
            "TIER/ANNOTATION/*/@ANNOTATION_ID",
        )
        ids = (key for query in queries for key in self._root.xpath(query, smart_strings=False))
        matches = (_NUMBERED_ID_PATTERN.fullmatch(key.strip()) for key in ids)
        return max((int(match[1]) for match in matches if match), default=0)

    def _insert_slots(self, sorted_slots: list[Any]) -> None:
        """Insert time slots by their times. The order of the others places those without a time."""
        pending = deque(sorted_slots)
        for slot in self._time_order.findall("TIME_SLOT[@TIME_VALUE]"):
            while pending and int(pending[0].get("TIME_VALUE")) < int(slot.get("TIME_VALUE")):
                slot.addprevious(pending.popleft())
        self._time_order.extend(pending)

    def _add_type(self, new_type: Any) -> str:
        """Add `new_type` under a free name unless the document has its equal, and return that name."""
        types = self._root.findall("LINGUISTIC_TYPE")
        attributes = {item.get("LINGUISTIC_TYPE_ID"): dict(item.attrib) for item in types}
        name = _TYPE_NAME
        new_type.set("LINGUISTIC_TYPE_ID", name)
        while name in attributes and attributes[name] != dict(new_type.attrib):
            new_type.set("LINGUISTIC_TYPE_ID", name := f"{name}_")
        if name not in attributes:
            [self._time_order, *self._root.iterfind("TIER"), *types][-1].addnext(new_type)
        return name


def _get_relative_path(url: str) -> str:
    """Return the path in `url` if it is relative, and else "". Old versions of ELAN wrote "file:/./x"."""
    path = re.sub(r"^file:/*(?=\.\.?/)", "", url.replace("\\", "/"))
    return "" if path.startswith("/") or re.match(r"[A-Za-z][\w+.-]*:", path) else path
