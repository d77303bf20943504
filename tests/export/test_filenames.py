"""File names of the per-recording exports."""

from segment.export.filenames import make_unique_stems


def test_make_unique_stems_returns_distinct_portable_relative_paths():
    names = ["a/X.wav", "a/x.wav", "a/x.wav (2)", "/etc/x", "a/../../x.flac", "é" * 200, "é" * 201]
    stems = make_unique_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    for stem in stems:
        assert not {"", ".", ".."} & set(stem.split("/"))
        assert len(f"{stem}.new.TextGrid".encode()) < 256
