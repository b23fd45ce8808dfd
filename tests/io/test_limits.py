import gzip
import json
import zipfile

import h5py
import openpyxl
import pytest

from simlib import InputError
from simlib.io import limits, read_frame, read_metadata, read_table, write_table


@pytest.mark.parametrize("read", [read_table, read_metadata, read_frame])
def test_files_that_unpack_to_too_much(file, tmp_path, monkeypatch, read):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    content = b"sample,a\n" + b"x,1\n" * 50_000
    with zipfile.ZipFile(tmp_path / "t.qza", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("uuid/metadata.yaml", "type: FeatureTable[Frequency]")
        archive.writestr("uuid/data/feature-table.biom", content)
    for path in (file(content), file(gzip.compress(content), "t.gz"), tmp_path / "t.qza"):
        with pytest.raises(InputError, match="limit of 100,000 bytes"):
            read(path)


def test_too_many_lines(file):
    with pytest.raises(InputError, match="2,000,000 rows"):
        read_table(file("sample,a\n" + "x,1\n" * 2_100_000))


def test_one_long_row_among_many_short_ones(file):
    with pytest.raises(InputError, match="250,000,000 cells"):
        read_table(file("sample" + ",a" * 100_000 + "\n" + "x,1\n" * 3000))


def test_a_sparse_table_too_large_to_hold(file):
    ids = [{"id": str(number)} for number in range(20_000)]
    with pytest.raises(InputError, match="20,000 by 20,000"):
        read_table(file(json.dumps({"rows": ids, "columns": ids, "data": []})))


def test_a_compressed_array_inside_hdf5(small, tmp_path):
    write_table(small, tmp_path / "t.biom")
    with h5py.File(tmp_path / "t.biom", "r+") as table:
        del table["sample/matrix/data"]
        table.create_dataset("sample/matrix/data", (10**10,), "f8", compression="gzip")
    with pytest.raises(InputError, match="when unpacked"):
        read_table(tmp_path / "t.biom")


def test_a_stray_cell_far_out_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD100000"] = "sample", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="100,000 by 16,384"):
        read_table(tmp_path / "book.xlsx")
