import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from biom.cli.table_validator import TableValidator
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pandas.testing import assert_frame_equal

from simlib import InputError
from simlib.io import load_table, read_table, write_chunks, write_table

IDS = st.text("aé07.,;|\t\n \"'#=$<-", min_size=1, max_size=5).filter(lambda s: s == s.strip())


@st.composite
def tables(draw):
    samples, taxa = (draw(st.lists(IDS, min_size=1, max_size=5, unique=True)) for _ in range(2))
    counts = draw(arrays(np.int64, (len(samples), len(taxa)), elements=st.integers(0, 10**10)))
    return pd.DataFrame(counts, pd.Index(samples, name="sample"), taxa)


@pytest.mark.parametrize("name", ["t.tsv", "t.csv.gz", "t.biom"])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(counts=tables())
def test_round_trip(tmp_path_factory, name, counts):
    path = tmp_path_factory.getbasetemp() / name
    write_table(counts, path)
    assert_frame_equal(read_table(path), counts)


@pytest.mark.parametrize("name", ["t.csv", "t.biom"])
def test_chunks_make_one_table(table, tmp_path, name):
    write_chunks((table.iloc[start : start + 30] for start in (0, 30, 60)), tmp_path / name)
    assert_frame_equal(read_table(tmp_path / name), table)


def test_text_is_what_pandas_writes(table, tmp_path):
    write_table(table, tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text() == table.to_csv(sep="\t")


def test_biom_is_valid_hdf5(small, tmp_path):
    path = str(tmp_path / "t.biom")
    write_table(small, path)
    assert h5py.is_hdf5(path)
    assert TableValidator().run(table=path, format_version="2.1.0")["valid_table"]
    assert biom.load_table(path).get_value_by_ids("ASV_4", "gut") == 1500


def test_a_failure_leaves_the_earlier_file(small, tmp_path):
    path = tmp_path / "t.tsv"
    write_table(small, path)
    for chunks, message in (
        ([small, small], "Duplicate sample"),
        ([small, small.iloc[:, 1:]], "same taxa"),
        ([], "no samples"),
        ([small.rename(columns={"ASV_1": "Total"})], "would not be read back"),
        ([small.T], "look like taxa"),
    ):
        with pytest.raises(InputError, match=message):
            write_chunks(chunks, path)
    assert list(tmp_path.iterdir()) == [path]
    assert_frame_equal(read_table(path), small)


def test_unusable_paths(small, tmp_path, file):
    with pytest.raises(InputError, match=r"End it in \.tsv"):
        write_table(small, tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(small, file("a file") / "t.tsv")


def test_biom_has_the_placeholder_lineage_that_phyloseq_needs(small, tmp_path):
    write_table(small, tmp_path / "t.biom")
    about = biom.load_table(tmp_path / "t.biom").metadata("ASV_1", "observation")
    assert about["taxonomy"] == ["Unassigned"]
    assert load_table(tmp_path / "t.biom").taxonomy is None


@pytest.mark.parametrize("ranks", [["domain", "genus"], [f"level{n}" for n in range(1, 9)]])
def test_biom_keeps_the_taxonomy(small, tmp_path, ranks):
    names = {rank: ["Bacteria", "Écoli/Shigella", None, "X"] for rank in ranks}
    taxonomy = pd.DataFrame(names | {ranks[0]: list("ABCD")}, small.columns)
    write_table(small, tmp_path / "t.biom", taxonomy=taxonomy.iloc[::-1])
    assert_frame_equal(load_table(tmp_path / "t.biom").taxonomy, taxonomy)
