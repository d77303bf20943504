"""Methods that a user adds in a file or in a package."""

import re
import sys

import numpy as np
import pytest

from segment.io.classes import read_classes
from tests.helpers import (
    ENVIRONMENT,
    ROOT,
    compute_checksums,
    read_scores,
    read_scp_table,
    run_command,
)

PAGE = (ROOT / "docs/plugins.md").read_text("utf-8")
FLUX_PLUGIN, NOVELTY_METHOD = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
FLUX_SYSTEM = re.search(r"```ini\n(.*?)```", PAGE, re.DOTALL)[1]

ALL_STAGES_PLUGIN = """
from dataclasses import dataclass
import numpy as np
import segment
from segment import ArrayModel, FeaturesConfig, Method, MethodConfig, register_method

class Spectrum(Method):
    def transform_shard(self, model, shard):
        windows = [each[: len(each) // 160 * 160].reshape(-1, 160) for each in shard.load_audio()]
        return {"feats": [np.log(np.abs(np.fft.rfft(each))[:, 1:40:4] + 1e-4) for each in windows]}

    def get_timing(self, shards):
        return shards.make_uniform_timing(0.01, 0.005)

@register_method(stage="features", name="spectrum", implementation=Spectrum)
@dataclass(frozen=True)
class SpectrumConfig(FeaturesConfig):
    pass

class Blocks(Method):
    def transform_shard(self, model, shard):
        scores = shard.load_table("boundariness", "boundariness")
        boundaries = [np.r_[0 : len(each) : self.config.step, len(each)] for each in scores]
        return {"boundaries": boundaries, "kept": [np.ones(len(each) - 1) for each in boundaries]}

@register_method(stage="segmentation", name="blocks", implementation=Blocks)
@dataclass(frozen=True)
class BlocksConfig(MethodConfig):
    step: int = 8

    def get_input_names(self):
        return ("boundariness",)

@dataclass(frozen=True)
class Classes(ArrayModel):
    labels: np.ndarray

class Cycle(Method):
    model_type = Classes

    def fit(self, shards, context):
        return Classes(context.create_rng().permutation(5))

    def transform_shard(self, model, shard):
        landmarks = segment.clustering.load_landmarks(shard)
        return {
            "segments": [np.c_[times[:-1], times[1:]] for times in landmarks],
            "classes": [np.resize(model.labels, len(times) - 1) for times in landmarks],
        }

@register_method(stage="clustering", name="cycle", implementation=Cycle)
@dataclass(frozen=True)
class CycleConfig(MethodConfig):
    def get_input_names(self):
        return ("segmentation",)
"""
ALL_STAGES_SYSTEM = """
[system]
plugins = flux.py, stages.py
[features]
method = spectrum
[boundariness]
method = flux
[segmentation]
method = blocks
[clustering]
method = cycle
"""
SEQUENTIAL_LAUNCHER = """#!/usr/bin/env bash
count=${1#JOB=1:} log=$2
shift 2
for job in $(seq "$count"); do "${@//JOB/$job}" >"${log//JOB/$job}" 2>&1; done
"""


@pytest.fixture
def recipe(small_corpus, tmp_path):
    """A recipe after stage 0, with the documented plug-in as the system "mine"."""
    work = tmp_path / "work"
    run_command("segment", "run", small_corpus, work, "--stop-stage", 0)
    write_files(work, flux_py=FLUX_PLUGIN, mine_conf=FLUX_SYSTEM)
    return work


def write_files(recipe, **texts):
    for name, text in texts.items():
        (recipe / "conf/systems" / name.replace("_", ".")).write_text(text)


def test_documented_example_is_short_runs_and_goes_stale_when_edited(recipe):
    assert len(FLUX_PLUGIN.splitlines()) < 30
    run_command(recipe / "run.sh", "--systems", "phones mine", "--set", "boundariness.power=2")
    assert read_scores(recipe, "mine")["ari"] > 0.05
    assert read_scores(recipe, "mine") != read_scores(recipe, "phones")
    assert "flux" in (recipe / "exp/report/index.html").read_text("utf-8")
    assert " took " not in run_command(recipe / "run.sh")

    before = read_scp_table(recipe, "exp/mine/boundariness/boundariness.scp")
    write_files(recipe, flux_py=FLUX_PLUGIN.replace("np.mean(", "np.sum("))
    output = run_command("segment", "apply", recipe, recipe / "conf", recipe / "out", status=2)
    assert "flux.py has changed" in output
    output = run_command(recipe / "run.sh", "--stop-stage", 3)
    assert (
        "mine: stage 3 is stale, because flux.py has changed" in output
        and "phones: stage" not in output
    )
    after = read_scp_table(recipe, "exp/mine/boundariness/boundariness.scp")
    assert all(np.allclose(after[key], 16 * before[key], rtol=1e-4) for key in before)
    assert not (recipe / "exp/mine/classes.txt").exists()

    write_files(recipe, copy_conf=run_command("segment", "systems", "mine", cwd=recipe))
    assert " took " not in run_command(recipe / "run.sh", "--systems", "copy", "--stop-stage", 3)


def test_plugins_of_all_stages_agree_in_a_recipe_in_jobs_and_in_apply(
    recipe, small_corpus, tmp_path
):
    with_model = FLUX_PLUGIN.replace("@register", f"{NOVELTY_METHOD}\n@register").replace(
        "=SpectralFlux)", "=Novelty)"
    )
    write_files(
        recipe, flux_py=with_model, stages_py=ALL_STAGES_PLUGIN, mine_conf=ALL_STAGES_SYSTEM
    )
    run_command(recipe / "run.sh", "--systems", "mine")
    expected = compute_checksums(recipe / "exp/shared")
    assert read_scores(recipe, "mine")["classes"] == 5
    assert np.load(recipe / "exp/mine/boundariness/model.npz")["mean"].shape == (10,)

    (launcher := tmp_path / "run.pl").write_text(SEQUENTIAL_LAUNCHER)
    launcher.chmod(0o755)
    run_command(recipe / "run.sh", "--stage", 1, "--cmd", launcher, "--stop-stage", 6)
    assert compute_checksums(recipe / "exp/shared") == expected
    assert list(recipe.glob("exp/log/jobs/clustering-cycle-*-fit_model/job.1.log"))

    run_command("segment", "apply", recipe, small_corpus, tmp_path / "out")
    assert (
        read_classes(tmp_path / "out/mine/classes.txt").to_rows()
        == read_classes(recipe / "exp/mine/classes.txt").to_rows()
    )


def test_loading_a_model_imports_no_plugin(recipe, small_corpus):
    write_files(recipe, flux_py=f"{FLUX_PLUGIN}\nprint('plug-in executed')\n")
    setup = f"import glob, segment; files = sorted(glob.glob('{small_corpus}/ann/*'))[:4]; "
    training = "m = segment.Model('mine').fit(files); m.save('m.npz'); print(m.segments_[0])"
    expected = run_command(sys.executable, "-c", setup + training, cwd=recipe)
    assert "plug-in executed" in expected
    failing_load = "\ntry: segment.load('m.npz')\nexcept segment.InputError as error: print(error)"
    output = run_command(sys.executable, "-c", setup + failing_load, cwd=recipe)
    assert "'flux', which is not registered" in output and "plug-in executed" not in output
    prediction = "segment.load_plugin('conf/systems/flux.py'); print(segment.load('m.npz').predict(files)[0])"
    assert run_command(sys.executable, "-c", setup + prediction, cwd=recipe) == expected


def test_installed_package_registers_through_its_entry_point(recipe, tmp_path):
    site_directory = tmp_path / "site"
    (metadata_directory := site_directory / "my_flux-1.0.dist-info").mkdir(parents=True)
    (metadata_directory / "METADATA").write_text(
        "Metadata-Version: 2.1\nName: my-flux\nVersion: 1.0\n"
    )
    (metadata_directory / "entry_points.txt").write_text("[segment.methods]\nflux = my_flux\n")
    (site_directory / "my_flux.py").write_text(FLUX_PLUGIN)
    environment = ENVIRONMENT | {"PYTHONPATH": str(site_directory)}
    argv = (
        recipe / "run.sh",
        "--systems",
        "phones",
        "--set",
        "boundariness.method=flux",
        "--stop-stage",
        3,
    )
    assert "unknown boundariness method 'flux'" in run_command(*argv, status=2)
    assert "phones: flux took" in run_command(*argv, env=environment)
    (site_directory / "my_flux.py").write_text(FLUX_PLUGIN.replace("np.mean(", "np.median("))
    assert "my_flux.py has changed" in run_command(*argv, env=environment)


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("import numpy as np", "import numpy as", 2, "flux.py:3: SyntaxError"),
        ("import numpy as np", "import nmupy", 2, "flux.py:3: ModuleNotFoundError"),
        ('name="flux"', 'name="change"', 2, "'change' is already registered"),
        ('stage="boundariness"', 'stage="boundaries"', 2, "did you mean 'boundariness'"),
        ("def get_input_names", "def get_inputs", 2, "must define get_input_names"),
        ('return ("cut_feats",)', 'return ("gold",)', 2, "unknown input of flux 'gold'"),
        ('load_features("cut_feats")', 'load_features("vq")', 2, "add that to its get_input_names"),
        ("self.config.power", "self.config.exponent", 1, "flux.py:13: AttributeError"),
        ('{"boundariness": scores}', '{"scores": scores}', 1, "the keys boundariness"),
        (": scores}", ": scores[1:]}", 1, "one array for each of"),
        (", prepend=frames[:1]", "", 1, "a value before every frame"),
    ],
)
def test_faulty_plugin_is_named(recipe, old, new, status, message):
    assert old in FLUX_PLUGIN
    write_files(recipe, flux_py=FLUX_PLUGIN.replace(old, new))
    (recipe / "conf/systems/mine.conf").write_text(
        FLUX_SYSTEM.replace("like = phones", "like = duran-distance")
    )
    assert message in run_command(
        recipe / "run.sh", "--systems", "mine", "--set", "vq.size=4", status=status
    )
