"""The built-in systems that run without a pretrained model, and a check of their outputs."""

from segment.features.config import PretrainedConfig
from segment.io.classes import read_classes
from segment.pipeline.settings import Settings
from segment.pipeline.system_files import list_system_files
from segment.pipeline.systems import resolve_systems
from tests.helpers import read_rows, read_scores

SYSTEM_NAMES = [
    system.name
    for system in resolve_systems(
        Settings(systems=sorted(list_system_files().keys() - {"words-semisupervised"}))
    )
    if not any(isinstance(node.config, PretrainedConfig) for node in system.nodes.values())
]
ALL_SYSTEMS_OPTION = f"--systems={' '.join(SYSTEM_NAMES)}"


def assert_tokens_lie_in_utterances(work_directory):
    """Assert that every token of each of `SYSTEM_NAMES` is scored and lies within one utterance."""
    utterances = [
        (recording_id, float(start), float(end))
        for _, recording_id, start, end in read_rows(work_directory / "data/segments")
    ]
    for system in SYSTEM_NAMES:
        tokens = read_classes(work_directory / "exp" / system / "classes.txt").to_rows()
        assert len(tokens) == read_scores(work_directory, system)["fragments"]
        for token_recording_id, token_start, token_end, _ in tokens:
            assert any(
                token_recording_id == recording_id
                and start - 1e-3 < token_start < token_end < end + 1e-3
                for recording_id, start, end in utterances
            ), system
