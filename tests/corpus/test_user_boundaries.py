"""The keys and formats of --boundaries."""

import pytest

from segment.corpus.user_boundaries import UserBoundaries, prepare_user_boundaries
from tests.corpus.gold_helpers import write_eaf
from tests.export.helpers import make_data_directory


@pytest.mark.parametrize(
    ("parent", "text"),
    [
        ("long", "u000000 1 0.25 0.5 x"),
        ("long", "long 1 0.25 0.5 x"),
        ("take", "take 1 0.25 0.5 x\ntake 1 1.25 0.5 x"),
        ("long", None),
    ],
)
def test_segments_are_placed_in_their_utterance(tmp_path, parent, text):
    data = make_data_directory(
        tmp_path / "data",
        [("take", 1, 3, "ann"), ("take", 3, 4, "ann")],
        utt2parent={"u000000": parent, "u000001": parent},
    )
    path = tmp_path / ("segments.ctm" if text else "take.eaf")
    path.write_text(text) if text else write_eaf(path, {"mine": [(1.25, 1.75, "x")]})
    prepare_user_boundaries(data, path, "", tmp_path)
    tables = UserBoundaries(data, tmp_path).load_tables(0)
    assert tables["boundaries"].values[:4].tolist() == [0, 2500, 7500, 20000]
    assert tables["kept"].values.tolist() == [False, True, False, False]
