import pandas as pd
import pytest


@pytest.fixture
def small():
    """Sample IDs that a careless reader turns into a number and a missing value."""
    return pd.DataFrame(
        [[5, 130, 0, 9], [0, 7, 41, 2], [12, 0, 3, 1500]],
        index=pd.Index(["007", "NA", "gut"], name="sample"),
        columns=["ASV_1", "ASV_2", "ASV_3", "ASV_4"],
    )


@pytest.fixture
def file(tmp_path):
    """Write text or bytes, and return the path."""

    def write(content, name="table.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
