"""Hidden layers of pretrained models as features."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from segment.features.config import PretrainedConfig
from segment.features.pretrained import Checkpoint
from tests.helpers import (
    ENVIRONMENT,
    copy_demo,
    expect_error,
    read_rows,
    read_scores,
    read_scp_table,
    run_command,
)

MODEL_NAME = "facebook/wav2vec2-base-960h"


def compute_hidden_states(model, samples, layer):
    import torch

    with torch.no_grad():
        outputs = model.eval()(torch.as_tensor(samples)[None], output_hidden_states=True)
    return outputs.hidden_states[layer][0].numpy()


def encode_samples(samples, directory, layer, **options):
    checkpoint = Checkpoint(PretrainedConfig(model=str(directory), layer=layer, **options))
    return checkpoint.load_encoder([layer]).encode_utterances([samples], [layer])[0][0]


def save_tiny_model(transformers, directory, model_type, **config_options):
    """Save a three-layer model with random weights into `directory`, and return it."""
    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 32, "conv_dim": [8] * 7}
    config = transformers.AutoConfig.for_model(model_type, **sizes, **config_options)
    model = transformers.AutoModel.from_config(config)
    model.save_pretrained(directory)
    return model


def test_recipe_clusters_wav2vec2_layer(transformers, tmp_path):
    corpus_directory, work_directory = copy_demo(tmp_path / "corpus", 4), tmp_path / "work"
    options = "--systems", "eskmeans", "--pretrained", MODEL_NAME, "--layer", 3
    run_command("segment", "run", corpus_directory, work_directory, *options)
    utterance_id, recording_id, start, end = read_rows(work_directory / "data/segments")[0]
    samples = soundfile.read(next(corpus_directory.rglob(f"{recording_id}.wav")))[0]
    samples = samples[round(16000 * float(start)) : round(16000 * float(end))]
    extractor = transformers.AutoFeatureExtractor.from_pretrained(MODEL_NAME)
    inputs = extractor(samples, sampling_rate=16000).input_values[0]
    expected = compute_hidden_states(transformers.AutoModel.from_pretrained(MODEL_NAME), inputs, 3)
    actual = read_scp_table(work_directory, "exp/eskmeans/feats/feats.scp")[utterance_id]
    np.testing.assert_allclose(actual, expected, atol=2e-3)
    feats_directory = work_directory / "exp/eskmeans/feats"
    assert read_rows(feats_directory / "frame_shift") == [["0.02"]]
    assert read_rows(feats_directory / "utt2first_centre")[0] == [utterance_id, "0.0125"]
    assert read_scores(work_directory, "eskmeans")["coverage"] > 0.9


@pytest.mark.parametrize("model_type", ["wav2vec2", "hubert", "wavlm"])
@pytest.mark.parametrize("stable_layer_norm", [False, True])
def test_encoder_matches_each_layer_of_local_model(
    transformers, tmp_path, speech_samples, model_type, stable_layer_norm
):
    model = save_tiny_model(
        transformers, tmp_path, model_type, do_stable_layer_norm=stable_layer_norm
    )
    for layer in range(4):
        expected = compute_hidden_states(model, speech_samples, layer)
        np.testing.assert_allclose(
            encode_samples(speech_samples, tmp_path, layer), expected, atol=1e-4
        )
    with expect_error("no layer 4", "0 to 3"):
        Checkpoint(PretrainedConfig(model=str(tmp_path), layer=4))


def test_chunked_encoding_matches_single_pass(transformers, tmp_path, speech_samples):
    """Layer 0's receptive field is 1.3 s on each side, so chunks with 2 s of overlap are exact."""
    model = save_tiny_model(transformers, tmp_path, "wav2vec2", feat_extract_norm="layer")
    samples = np.tile(speech_samples, 3)
    samples = (samples - samples.mean()) / samples.std()
    expected = compute_hidden_states(model, samples, 0)
    np.testing.assert_allclose(encode_samples(samples, tmp_path, 0, chunk=4), expected, atol=1e-3)
    assert encode_samples(speech_samples[:50], tmp_path, 0).shape == (1, 32)


def test_missing_and_unsupported_models_are_rejected(transformers, tmp_path):
    with expect_error("cannot load", str(tmp_path)):
        Checkpoint(PretrainedConfig(model=str(tmp_path)))
    transformers.BertConfig().save_pretrained(tmp_path)
    with expect_error("is a bert model"):
        Checkpoint(PretrainedConfig(model=str(tmp_path)))


def test_missing_extra_error_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with expect_error("[pretrained]", sys.executable, "-m pip install"):
        Checkpoint(PretrainedConfig())


def test_checkpoint_with_missing_weights_is_rejected(transformers, tmp_path, speech_samples):
    from safetensors.torch import save_file

    weights = save_tiny_model(transformers, tmp_path, "wav2vec2").state_dict()
    save_file(
        {f"other.{key}": each for key, each in weights.items()}, tmp_path / "model.safetensors"
    )
    with expect_error("lacks the weights", "encoder."):
        encode_samples(speech_samples, tmp_path, 1)


def test_lfs_pointer_and_other_sample_rate_are_named(transformers, tmp_path, speech_samples):
    save_tiny_model(transformers, tmp_path, "wav2vec2")
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with expect_error("model.safetensors is a Git LFS pointer"):
        encode_samples(speech_samples, tmp_path, 1)
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000).save_pretrained(tmp_path)
    with expect_error("8000 Hz"):
        encode_samples(speech_samples, tmp_path, 1)


def run_features(corpus_directory, work_directory, model, *options, **run_options):
    argv = "segment", "run", corpus_directory, work_directory, "--systems", "eskmeans"
    return run_command(*argv, "--pretrained", model, "--layer", 1, *options, **run_options)


def test_nan_weights_are_rejected(transformers, small_corpus, tmp_path):
    model = save_tiny_model(transformers, tmp_path / "model", "wav2vec2")
    model.feature_projection.projection.bias.data[0] = np.nan
    model.save_pretrained(tmp_path / "model")
    assert "NaN" in run_features(small_corpus, tmp_path / "work", tmp_path / "model", status=2)


def test_apply_refuses_changed_model_directory(transformers, small_corpus, tmp_path):
    model = save_tiny_model(transformers, tmp_path / "model", "wav2vec2")
    run_features(small_corpus, tmp_path / "work", tmp_path / "model", "--stop-stage", 5)
    model.feature_projection.projection.bias.data += 1
    model.save_pretrained(tmp_path / "model")
    argv = "segment", "apply", tmp_path / "work", small_corpus, tmp_path / "applied"
    assert "model.safetensors has changed" in run_command(*argv, status=2)


def test_results_follow_revision_in_hub_cache(transformers, small_corpus, tmp_path):
    cache_directory, work_directory = tmp_path / "hub", tmp_path / "work"
    environment = ENVIRONMENT | {"HF_HUB_CACHE": str(cache_directory), "HF_HUB_OFFLINE": "1"}

    def run_offline(status=0):
        arguments = small_corpus, work_directory, "lab/tiny", "--stop-stage", 1
        return run_features(*arguments, status=status, env=environment)

    assert "the hub cannot be reached" in run_offline(status=2)
    repository, outputs = Path(cache_directory, "models--lab--tiny"), []
    for revision in 40 * "a", 40 * "b":
        save_tiny_model(transformers, repository / "snapshots" / revision, "wav2vec2")
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(revision)
        outputs.append(run_offline())
    assert f"revision was {40 * 'a'} and is now {40 * 'b'}" in outputs[1]
    shutil.rmtree(cache_directory)
    assert "feature extraction is up to date" in run_offline()
