import pytest

from tests.io.helpers import MATRICES, write_records


@pytest.fixture
def archive_path(tmp_path):
    """Write `MATRICES` to a.ark, indexed by a.scp."""
    offsets = write_records(tmp_path / "a.ark", MATRICES)
    lines = (f"{key} a.ark:{offset}\n" for key, offset in zip(MATRICES, offsets, strict=True))
    (tmp_path / "a.scp").write_text("".join(lines))
    return tmp_path / "a.ark"
