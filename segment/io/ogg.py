"""The links of a chained Ogg file. libsndfile decodes only the first, so each is given to it alone."""

from itertools import pairwise

from segment.io.audio_types import CorruptAudioError
from segment.io.file_view import FileView

_PAGE_MAGIC = b"OggS\0"
_FIRST_PAGE_MAGIC = _PAGE_MAGIC + b"\2" + bytes(8)  # beginning of stream, at granule position 0
_PAGE_HEADER_BYTES = 27
_END_OF_STREAM_FLAG = 4


def split_ogg_streams(view: FileView) -> list[FileView]:
    """Return the links of the Ogg file `view`. Raise `InputError` if one is truncated."""
    starts, page_end = [0], 0
    for offset in view.iterate_matches(_FIRST_PAGE_MAGIC):
        if offset != page_end:  # the first pages of multiplexed streams are adjacent
            starts.append(offset)
        page_end = _find_page_end(view, offset)
    links = [view.select_range(start, end) for start, end in pairwise([*starts, view.size])]
    return [_remove_trailing_bytes(link) for link in links]


def is_multiplexed_ogg(view: FileView) -> bool:
    """Return whether `view` is an Ogg file of several simultaneous streams, as a video is."""
    return view.read_at(0, len(_PAGE_MAGIC)) == _PAGE_MAGIC and (
        view.read_at(_find_page_end(view, 0), len(_FIRST_PAGE_MAGIC)) == _FIRST_PAGE_MAGIC
    )


def _remove_trailing_bytes(link: FileView) -> FileView:
    """Return `link` up to the end of its last page, which must be complete and end the stream."""
    offset = next(link.iterate_matches_backward(_PAGE_MAGIC), 0)
    end = _find_page_end(link, offset)
    if end > link.size or not link.read_at(offset + len(_PAGE_MAGIC), 1)[0] & _END_OF_STREAM_FLAG:
        raise CorruptAudioError("the audio is truncated: the last page of an Ogg stream is missing")
    return link.select_range(0, end)


def _find_page_end(view: FileView, offset: int) -> int:
    """Return the end of the page at `offset`. The header's last byte counts the segment sizes."""
    table_offset = offset + _PAGE_HEADER_BYTES
    segment_count = sum(view.read_at(table_offset - 1, 1))
    return table_offset + segment_count + sum(view.read_at(table_offset, segment_count))
