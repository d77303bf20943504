"""Write 0.1.0.tar.xz beside this file. Run it with the Python of an installation of that release."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import segment

DEMO_CORPUS = Path(__file__).resolve().parents[3] / "egs/demo/corpus"
RECORDING_IDS = ["conf-full", "conf-locked", "conf-lockednow", "conf-unlockednow", "conf-onlyone"]
AUDIO_MTIME_SECONDS = 1_700_000_000
SYSTEMS = ["words", "phones", "eskmeans", "duran-context"]
RUN_OPTIONS = [
    f"--systems={' '.join(SYSTEMS)}",
    "--set=vq.size=20",
    "--set=clustering.classes=8",
    "--set=clustering.units=12",
    "--set=clustering.steps=20",
]
EXCLUDED_NAMES = {"log", "report", ".bin", "steps", "utils", "local"}


def write_corpus(corpus_directory):
    """Write `RECORDING_IDS` as WAV files, which the recipe reads in place, with their VAD and gold."""
    (corpus_directory / "allison").mkdir(parents=True)
    for recording_id in RECORDING_IDS:
        source_path = DEMO_CORPUS / f"audio/allison/{recording_id}.opus"
        samples, rate = soundfile.read(source_path, dtype="int16")
        soundfile.write(corpus_directory / f"allison/{recording_id}.wav", samples, rate)
    for name in "vad.txt", "gold.phn", "gold.wrd":
        lines = (DEMO_CORPUS / name).read_text().splitlines(keepends=True)
        selected_lines = (line for line in lines if line.split()[0] in RECORDING_IDS)
        (corpus_directory / name).write_text("".join(selected_lines))
    for path in corpus_directory.rglob("*"):
        os.utime(path, (AUDIO_MTIME_SECONDS, AUDIO_MTIME_SECONDS))


def run_recipe(work_directory, *options):
    """Run a recipe whose corpus is its own directory ``audio``."""
    program = Path(sys.executable).with_name("segment")
    corpus_directory = work_directory.with_name("audio")
    # `segment run` refuses a directory that holds a corpus but no recipe, so the recipe comes first.
    write_corpus(corpus_directory)
    subprocess.run([program, "run", corpus_directory, work_directory, "--stop-stage=0"], check=True)
    for name in "data", "exp":
        shutil.rmtree(work_directory / name)
    (work_directory / "run.sh").unlink()
    corpus_directory.rename(work_directory / "audio")
    argv = [program, "run", "audio", ".", *RUN_OPTIONS, *options]
    subprocess.run(argv, cwd=work_directory, check=True)


def save_predictions(output_path, model, audio_paths):
    predictions = model.predict(audio_paths)
    arrays = {path.stem: tokens for path, tokens in zip(audio_paths, predictions, strict=True)}
    output_path.parent.mkdir(exist_ok=True)
    np.savez(output_path, **arrays)


def save_model_and_predictions(directory):
    """Save a model, its predictions, and those of each system of the finished recipe."""
    audio_paths = sorted((directory / "finished/audio").rglob("*.wav"))
    options = {"clustering.classes": 8, "clustering.steps": 20}
    segment.Model("words", options=options).fit(audio_paths).save(directory / "model.npz")
    models = {system: segment.load(directory / "finished", system) for system in SYSTEMS}
    models["model"] = segment.load(directory / "model.npz")
    for name, model in models.items():
        save_predictions(directory / f"predictions/{name}.npz", model, audio_paths)


def filter_member(member):
    """Omit what holds absolute paths, and the owner's name."""
    if EXCLUDED_NAMES & set(Path(member.name).parts):
        return None
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    member.mtime = int(member.mtime)
    return member


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        run_recipe(directory / "finished")
        run_recipe(directory / "stopped", "--stop-stage=3")
        save_model_and_predictions(directory)
        with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz") as archive:
            for path in sorted(directory.iterdir()):
                archive.add(path, path.name, filter=filter_member)


if __name__ == "__main__":
    main()
