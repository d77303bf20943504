"""Writing the report directory.

A page opened from a file:// URL may load scripts but cannot fetch other files, so each data file is
a script that passes its JSON value to `receiveData` (JSONP).
"""

import base64
from typing import Any

from segment.export.results import Results
from segment.pipeline.managed_directory import ManagedDirectory
from segment.report import budget, overview
from segment.report.audio_sprites import AudioSpriteBuilder
from segment.report.budget import Budget, count_json_bytes, encode_json
from segment.report.classes import ClassTable
from segment.report.examples import ExampleSelector
from segment.report.index_page import PAGE_DIRECTORY, SYSTEM_KINDS, list_page_files, render_index
from segment.report.run import RunSummary
from segment.report.utterances import sample_utterances


def write_report_files(directory: ManagedDirectory, results: Results, run: RunSummary) -> None:
    """Stage the report in `directory`: data files, audio, scripts, style sheet and index.html."""
    names = list(results.systems)
    sprite_builder = AudioSpriteBuilder(results.audio_paths)
    class_budget = Budget(budget.MAX_CLASS_BYTES, len(names))
    example_selector = ExampleSelector(results, sprite_builder)
    label_budget, system_entries = Budget(budget.MAX_LABEL_BYTES, len(names)), {}
    # Systems with fewer classes come first, so that their unused quota passes to the others.
    for name in sorted(names, key=lambda name: len(results.systems[name].label_names)):
        classes = ClassTable(results, name, run.systems[name].features)
        rows = class_budget.select_prefix(classes.iterate_rows(), count_json_bytes)
        examples = example_selector.select_examples(classes, len(rows))
        entries, class_names = results.entries.get(name, {}), {row[0] for row in rows}
        class_data = {
            "rows": rows,
            "changes": {
                number: {"name": entry.name, "gloss": entry.gloss}
                for number, entry in entries.items()
                if str(number) in class_names
            },
            "examples": examples,
        }
        _write_data_script(
            directory, f"classes-{names.index(name)}", class_data | classes.describe_charts()
        )
        if results.gold:
            label_index = classes.index_gold_labels(label_budget)
            _write_data_script(directory, f"labels-{names.index(name)}", label_index)
        system_entries[name] = {
            "name": name,
            "kind": SYSTEM_KINDS[classes.unit],
            "hasSpellings": name in results.spellings,
            "purityTier": classes.purity_tier,
            "classCount": len(classes.sizes),
            "listedClassCount": len(rows),
            "exampleClassCount": len(examples),
            "tokenCount": len(classes.tokens),
            "exampleCount": sum(map(len, examples.values())),
            "tightnessSampleSize": len(classes.sample_indices),
            "puritySampleSize": classes.purity_sample_size,
        }
    boundariness_readers = {name: run.systems[name].boundariness for name in names}
    utterances = sample_utterances(results, boundariness_readers, sprite_builder)
    _write_data_script(directory, "utterances", utterances)
    for index, sprite in enumerate(sprite_builder.encode_sprites()):
        _write_data_script(directory, f"sound-{index}", base64.b64encode(sprite).decode())
    page_paths = list_page_files([PAGE_DIRECTORY / "bundle.js"])
    for path in page_paths:
        directory.write(f"page/{path.name}", [path.read_text("utf-8")])
    audio_seconds = sprite_builder.total_seconds
    summary = {
        "systems": [system_entries[name] for name in names],
        "goldTiers": list(results.gold),
        "sampledUtteranceCount": len(utterances),
        "utteranceCount": len(results.data.utterance_ids),
        "hasAudio": audio_seconds > 0,
        "audioDuration": overview.format_duration(audio_seconds),
    }
    statistics = overview.format_corpus_statistics(results)
    directory.write("index.html", [render_index(run, summary, statistics, page_paths)])


def _write_data_script(directory: ManagedDirectory, name: str, value: Any) -> None:
    directory.write(f"data/{name}.js", [f'receiveData("{name}",', encode_json(value), ");\n"])
