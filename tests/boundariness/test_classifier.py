"""The boundary classifier's network, its self-training, and the systems built on it."""

from pathlib import Path

import numpy as np
import pytest

import segment
from segment.core.ragged import RaggedArray
from segment.pipeline.settings import Settings
from segment.pipeline.systems import resolve_systems
from tests.helpers import (
    ROOT,
    compute_agreement,
    copy_demo,
    expect_error,
    make_random_frames,
    parse_search_hits,
    read_frame_labels,
    read_rows,
    read_scores,
    read_scp_table,
    run_command,
)

SYSTEMS = "--systems", "words-pretrained phones-pretrained prominence"


@pytest.fixture(scope="module")
def network(transformers):
    from segment.boundariness import network

    return network


@pytest.fixture(scope="module")
def pretrained_run(transformers, tmp_path_factory):
    """The corpus, work directory and output of a run of all pretrained systems."""
    directory = tmp_path_factory.mktemp("pretrained")
    corpus, work_directory = copy_demo(directory / "corpus", 60), directory / "work"
    return corpus, work_directory, run_command("segment", "run", corpus, work_directory, *SYSTEMS)


def test_logits_match_plain_convolutions_of_each_utterance(network):
    from scipy.special import ndtr

    rng = np.random.default_rng(0)
    layers, frames = network.initialize_layers(6, rng), make_random_frames(rng, [9, 1, 14], 6)

    def apply_layer(index, values):
        return values @ layers[f"weight{index}"].T + layers[f"bias{index}"]

    for utterance, actual in zip(frames, network.compute_logits(layers, frames), strict=True):
        hidden = apply_layer(0, np.pad(utterance, ((3, 3), (0, 0))))
        hidden *= ndtr(hidden)
        for index, width in (1, 5), (2, 3):
            starts = range(len(hidden) - width + 1)
            update = apply_layer(index, np.array([hidden[i : i + width].ravel() for i in starts]))
            hidden = hidden[width // 2 : -(width // 2)] + update * ndtr(update)
        np.testing.assert_allclose(actual, apply_layer(3, hidden).ravel(), atol=1e-4)


def test_training_finds_marked_boundaries(network):
    rng = np.random.default_rng(0)
    frames = RaggedArray.from_arrays(rng.normal(size=(20, 60, 4)).astype(np.float32))
    mask = RaggedArray(np.zeros(2 * len(frames.values), bool), 2 * frames.offsets)
    rows = frames.offsets[:-1] + (positions := rng.integers(5, 55, 20))
    frames.values[rows, 0], mask.values[2 * rows + 1] = 8, True
    targets = network.compute_targets(mask, sigma=0.01)
    layers = network.train_layers(
        network.initialize_layers(4, rng), frames, targets, step_count=80, rng=rng
    )
    actual = [logits.argmax() for logits in network.compute_logits(layers, frames)]
    assert actual == list(2 * positions + 1)


def test_recurrence_and_duration_overrule_an_uncertain_classifier(network):
    from segment.boundariness.self_training import choose_boundaries

    rng = np.random.default_rng(0)
    words = rng.normal(size=(4, 12, 64)).astype(np.float32)
    frames = RaggedArray.from_arrays(np.concatenate(words[rng.permutation(4)]) for _ in range(30))
    logits = RaggedArray(np.full(2 * len(frames.values), -8, np.float32), 2 * frames.offsets)
    is_peak, is_boundary = (logits.positions % period == 0 for period in (8, 24))
    logits.values[is_peak] = rng.normal(-2, 0.5, is_peak.sum())
    expected = is_boundary & (logits.positions > 0)
    assert np.array_equal(choose_boundaries(logits, frames, 90, uncertainty=0.5), expected)
    assert (choose_boundaries(logits, frames, 90, uncertainty=0) & expected).sum() < 60


def test_packaged_weights_are_small():
    paths = list((ROOT / "segment/boundariness/weights").glob("*.npz"))
    assert len(paths) == 2 and sum(path.stat().st_size for path in paths) < 3e6


def test_other_features_are_clustered_between_the_same_boundaries():
    def resolve_nodes(**options):
        settings = Settings.from_options({"systems": "words-pretrained", **options})
        return {role: node.name for role, node in resolve_systems(settings)[0].nodes.items()}

    expected = resolve_nodes()
    assert resolve_nodes(pretrained="openai/whisper-base") == expected
    for options in {"feats": "hubert"}, {"pretrained": "facebook/wav2vec2-base-960h"}:
        actual = resolve_nodes(**options)
        assert actual["segmentation"] == expected["segmentation"]
        assert actual["feats"] != expected["feats"]
    assert resolve_nodes(layer="3")["feats"] == resolve_nodes(**{"features.layer": "3"})["feats"]
    with expect_error("layers 4 and 6"):
        resolve_nodes(**{"cut_features.layer": "3"})


def test_systems_find_words_and_phones_with_one_encoder(pretrained_run):
    _, work_directory, output = pretrained_run
    assert output.count("openai/whisper-base runs on") == 1
    words, phones = (read_scores(work_directory, name) for name in SYSTEMS[1].split()[:2])
    assert words["token_fscore"] > 0.6 and words["coverage"] > 0.99
    assert phones["phone_boundary_fscore"] > 0.72 and phones["ari"] > 0.3
    both_layers, layer_4 = (
        read_scp_table(work_directory, f"exp/{name}/feats.scp")
        for name in ("words-pretrained/cut_feats", "prominence/feats")
    )
    assert all(np.array_equal(both_layers[key][:, :512], layer_4[key]) for key in layer_4)


def test_jobs_encode_once_and_match_local_run(pretrained_run, tmp_path):
    corpus, work_directory, _ = pretrained_run
    launcher = tmp_path / "run.pl"
    # Called as: run.pl JOB=1:1 LOG COMMAND...
    launcher.write_text('#!/usr/bin/env bash\nlog=${2//JOB/1}; shift 2; "${@//JOB/1}" &>"$log"\n')
    launcher.chmod(0o755)
    options = "--systems", "words-pretrained", "--stop-stage", 5, "--cmd", launcher, "--nj", 1
    run_command("segment", "run", corpus, tmp_path / "work", *options)
    assert len(list(tmp_path.glob("work/exp/log/jobs/features-*"))) == 1
    name = "exp/words-pretrained/classes.txt"
    assert (tmp_path / "work" / name).read_text() == (work_directory / name).read_text()


def test_apply_search_and_python_use_trained_system(pretrained_run, tmp_path):
    corpus, work_directory, _ = pretrained_run
    name = "words-pretrained"
    run_command("segment", "apply", work_directory, corpus, tmp_path / "out", "--systems", name)
    expected = read_frame_labels(work_directory / "exp", name)
    assert compute_agreement(read_frame_labels(tmp_path / "out", name), expected) == 1

    occurrences = [row for row in read_rows(corpus / "gold.wrd") if row[3] == "please"]
    output = run_command("segment", "search", tmp_path / "out", *occurrences[0][:3], "--top", 3)
    hits = parse_search_hits(output)
    assert len(hits) == 3
    for recording_id, start, *_ in hits:
        assert any(
            row[0] == recording_id and abs(float(row[1]) - float(start)) < 0.1
            for row in occurrences
        )

    segment.load(work_directory, name).save(tmp_path / "model.npz")
    paths = sorted(Path(corpus).glob("ann/*.wav"))
    predictions = segment.load(tmp_path / "model.npz").predict(paths)
    gold = [
        [
            (float(a), float(b), word)
            for key, a, b, word in read_rows(corpus / "gold.wrd")
            if key == path.stem
        ]
        for path in paths
    ]
    assert segment.scoring.score_segments(predictions, words=gold)["word_token_fscore"] > 0.5
