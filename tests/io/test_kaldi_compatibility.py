"""Archives and data directories, checked against Kaldi's own programs."""

import pytest

from tests.helpers import expect_error, read_rows, read_scp_table, require_kaldi, run_command
from tests.io.helpers import MATRICES, assert_records_equal, load_matrices, read_records


@pytest.mark.parametrize("system", ["duran-context", "eskmeans"])
def test_kaldi_reads_every_table_of_every_stage(session_recipe, tmp_path, system):
    require_kaldi()
    programs = {"feats": "copy-feats", "segments": "copy-feats", "cmvn": "copy-matrix"}
    programs |= {"boundariness": "copy-vector"}
    scp_paths = sorted((session_recipe / "exp" / system).glob("*/*.scp"))
    assert {"feats", "boundariness", "boundaries", "segments", "classes"} <= {
        scp_path.stem for scp_path in scp_paths
    }
    for scp_path in scp_paths:
        program = programs.get(scp_path.stem, "copy-int-vector")
        run_command(program, f"scp:{scp_path}", f"ark,t:{tmp_path}/copy", cwd=session_recipe)
        assert_records_equal(
            read_records(tmp_path / "copy"), read_scp_table(session_recipe, scp_path), 1e-5
        )


def test_kaldi_computes_equal_mfccs_from_data_directory(session_recipe, tmp_path):
    require_kaldi()
    command = (
        "extract-segments --min-segment-length=0 scp:data/wav.scp data/segments ark:- | "
        "compute-mfcc-feats --dither=0 --window-type=hamming --num-mel-bins=24 ark:- ark:$0"
    )
    run_command("bash", "-o", "pipefail", "-c", command, tmp_path / "mfcc", cwd=session_recipe)
    expected = read_records(tmp_path / "mfcc")
    actual = read_scp_table(session_recipe, "exp/eskmeans/feats/feats.scp")
    assert_records_equal(actual, expected, 0.02)


def test_data_directory_is_sorted_as_kaldi_requires(session_recipe):
    data_directory = session_recipe / "data"
    for name in "wav.scp", "segments", "utt2spk", "spk2utt", "utt2dur", "reco2dur":
        keys = [row[0].encode() for row in read_rows(data_directory / name)]
        assert keys == sorted(set(keys))
    inverted_spk2utt = [
        [key, speaker] for speaker, *keys in read_rows(data_directory / "spk2utt") for key in keys
    ]
    assert inverted_spk2utt == read_rows(data_directory / "utt2spk")


@pytest.mark.parametrize("method", range(1, 8))
def test_compressed_matrices_match_kaldi(archive_path, tmp_path, method):
    require_kaldi()
    options = "--compress=true", f"--compression-method={method}"
    run_command("copy-feats", *options, "ark:a.ark", "ark,scp:c.ark,c.scp", cwd=tmp_path)
    run_command("copy-feats", "ark:c.ark", "ark:plain.ark", cwd=tmp_path)
    for specifier in "ark:c.ark", "scp:c.scp":
        assert_records_equal(
            load_matrices(specifier, tmp_path), read_records(tmp_path / "plain.ark"), 1e-5
        )


@pytest.mark.parametrize(
    "specifier",
    ["ark,t:t.ark", "scp:t.scp", "ark,s,cs:copy-feats scp:a.scp ark:- |", "scp:cat a.scp |"],
)
def test_matrix_source_reads_kaldi_output(archive_path, tmp_path, specifier):
    require_kaldi()
    run_command("copy-feats", "ark:a.ark", "ark,t,scp:t.ark,t.scp", cwd=tmp_path)
    assert_records_equal(load_matrices(specifier, tmp_path), MATRICES, 1e-5)


@pytest.mark.parametrize(
    "range_text", ["1:3", "1:3,0:1", ":,2:4", "2:7", "0:99", "50:60", "4:2", "0:1,0:5"]
)
def test_scp_ranges_match_kaldi(archive_path, tmp_path, range_text):
    require_kaldi()
    (tmp_path / "r.scp").write_text(
        f"part {dict(read_rows(tmp_path / 'a.scp'))['u6']}[{range_text}]\n"
    )
    if "ERROR" in run_command("copy-feats", "scp:r.scp", "ark:r.ark", cwd=tmp_path, status=None):
        with expect_error(f"[{range_text}]", "'part'", "(6, 5)"):
            load_matrices("scp:r.scp", tmp_path)
    else:
        assert_records_equal(load_matrices("scp:r.scp", tmp_path), read_records(tmp_path / "r.ark"))
