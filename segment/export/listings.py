"""Exports with one line per token: CTM and CSV."""

from collections.abc import Iterator

from segment.core.arrays import IntArray
from segment.core.blocks import split_into_blocks
from segment.core.intervals import Intervals
from segment.export.results import Results
from segment.export.tokens import find_utterance_indices
from segment.io.spreadsheet import BYTE_ORDER_MARK, format_text_cell

_BLOCK_SIZE = 1 << 16  # tokens formatted at a time, which bounds the text held in memory


def format_ctm(tokens: Intervals) -> Iterator[str]:
    """Yield blocks of CTM lines, "recording channel start duration class".

    `tokens` must be sorted by recording and start time, as NIST's and Kaldi's tools require.
    """
    for rows in tokens.iterate_row_blocks():
        yield "".join(
            f"{recording} 1 {start:.4f} {end - start:.4f} {label}\n"
            for recording, start, end, label in rows
        )


def format_token_csv(results: Results) -> Iterator[str]:
    """Yield blocks of CSV lines: every system's tokens with their speakers, gold, spellings and names."""
    header = ["system", "class", "recording", "speaker", "start", "end", "duration"]
    header += [f"gold_{tier}" for tier in results.gold]
    header += ["spelling", "confidence", "transcribed"] if results.spellings else []
    has_decisions = any(results.entries.values())
    header += ["name", "confirmed"] if has_decisions else []
    yield BYTE_ORDER_MARK + ",".join(header) + "\r\n"
    utterances = results.data.utterances
    for system, tokens in results.systems.items():
        transcriptions = [results.transcribe_tokens(tokens, tier) for tier in results.gold]
        speakers = utterances.labels[find_utterance_indices(tokens, utterances)]
        names = [results.class_names.get(system, {}).get(key, "") for key in tokens.label_names]
        confirmed_mask = results.find_confirmed_tokens(system)
        for rows in split_into_blocks(len(tokens), _BLOCK_SIZE):
            spans = zip(tokens.starts[rows].tolist(), tokens.ends[rows].tolist(), strict=True)
            time_cells = [f"{start:.4f},{end:.4f},{end - start:.4f}" for start, end in spans]
            columns = [
                [format_text_cell(system)] * len(time_cells),
                _format_cells(tokens.label_names, tokens.labels[rows]),
                _format_cells(results.original_names, tokens.recordings[rows]),
                _format_cells(utterances.label_names, speakers[rows]),
                time_cells,
                *(_format_cells(table.label_names, table.labels[rows]) for table in transcriptions),
            ]
            if spellings := results.spellings.get(system):
                columns.append(
                    _format_cells(spellings.words.label_names, spellings.words.labels[rows])
                )
                pairs = zip(
                    spellings.confidences[rows].tolist(), spellings.is_aligned[rows], strict=True
                )
                columns.append([f"{value:.2f},{'yes' if flag else 'no'}" for value, flag in pairs])
            elif results.spellings:
                columns.append([",,"] * len(time_cells))
            if has_decisions:
                columns.append(_format_cells(names, tokens.labels[rows]))
                columns.append(["yes" if flag else "no" for flag in confirmed_mask[rows].tolist()])
            yield "".join(",".join(cells) + "\r\n" for cells in zip(*columns, strict=True))


def _format_cells(names: list[str], indices: IntArray) -> list[str]:
    """Return the CSV cell of `names[i]` for each i in `indices`, escaping each name only once."""
    index_list = indices.tolist()
    cells = {index: format_text_cell(names[index]) for index in set(index_list)}
    return [cells[index] for index in index_list]
