import json
import zipfile
from pathlib import Path

import biom
import h5py
import openpyxl
import pytest
from pandas.testing import assert_frame_equal

from simlib import InputError
from simlib.io import load_table, read_metadata, read_table, write_table

DATA = Path(__file__).parent / "data"
METAPHLAN_ROWS = """\
k__Bacteria	90.0	100.0
k__Bacteria|p__F	90.0	100.0
k__Bacteria|p__F|g__A	60.5	25.0
k__Bacteria|p__F|g__B	29.5	75.0
k__Bacteria|p__F|g__A|s__A_x	45.5	0.0
k__Bacteria|p__F|g__A|s__A_y	15.0	25.0
k__Bacteria|p__F|g__B|s__B_z	29.5	75.0
k__Bacteria|p__F|g__B|s__B_z|t__SGB1	29.5	75.0
"""


def artifact(path, kind, name, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("uuid/provenance/metadata.yaml", "type: Other\n")
        archive.writestr("uuid/metadata.yaml", f"uuid: uuid\ntype: {kind}\n")
        archive.writestr(f"uuid/data/{name}", content)
    return path


@pytest.mark.parametrize("hdf5", [False, True])
def test_biom_with_taxonomy(small, tmp_path, hdf5):
    lineages = [{"taxonomy": ["k__Bacteria", f"p__{name}"]} for name in "AABB"]
    table = biom.Table(small.T.to_numpy(), list(small.columns), list(small.index), lineages)
    path = tmp_path / "table.biom"
    if hdf5:
        with h5py.File(path, "w") as out:
            table.to_hdf5(out, "test")
    else:
        path.write_text(table.to_json("test"))
    loaded = load_table(path)
    assert_frame_equal(loaded.counts, small)
    assert loaded.taxonomy["phylum"].tolist() == list("AABB")
    with pytest.raises(InputError, match="Remove taxa_in"):
        read_table(path, taxa_in="columns")


def test_biom_duplicates_are_named(file):
    content = {"rows": [{"id": "a"}, {"id": "a"}], "columns": [{"id": "x"}]}
    with pytest.raises(InputError, match="Duplicate taxon IDs: 'a'"):
        read_table(file(json.dumps(content)))


@pytest.mark.parametrize(
    "start", [b"\x89HDF\r\n", b'{"id": ', b"PK\x03\x04", b"RDX3\n", b"\xd0\xcf\x11\xe0"]
)
def test_damaged_files(file, start):
    with pytest.raises(InputError, match="damaged"):
        read_table(file(start + b"and no more"))


def test_qiime2_artifacts(small, tmp_path):
    write_table(small, tmp_path / "t.biom")
    content = (tmp_path / "t.biom").read_bytes()
    table = artifact(tmp_path / "t.qza", "FeatureTable[Frequency]", "feature-table.biom", content)
    lines = "".join(f"ASV_{n}\td__Bacteria; g__G{n % 2}\t0.9\n" for n in (4, 3, 2, 1))
    text = f"Feature ID\tTaxon\tConfidence\n{lines}"
    taxonomy = artifact(tmp_path / "x.qza", "FeatureData[Taxonomy]", "taxonomy.tsv", text)
    assert_frame_equal(read_table(table), small)
    genera = read_table(table, taxonomy=taxonomy, rank="genus")
    assert genera.loc["gut"].to_dict() == {"G1": 15, "G0": 1500}
    with pytest.raises(InputError, match=r"is a FeatureData\[Taxonomy\]"):
        read_table(taxonomy)


def test_classic_qiime_with_numbers_for_sample_ids(file):
    text = (
        "# Constructed from biom file\n#OTU ID\t101\t9\ttaxonomy\n"
        "11\t4.0\t0.0\tk__Bacteria; p__A\n012\t1.0\t3.0\tk__Bacteria; p__\n"
    )
    loaded = load_table(file(text))
    assert loaded.counts.to_dict("index") == {"101": {"11": 4, "012": 1}, "9": {"11": 0, "012": 3}}
    assert loaded.taxonomy["phylum"].isna().tolist() == [False, True]


def test_mothur_labels(file):
    path = file(
        "label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3\n"
        "unique\tA\t3\t1\t2\t3\t\nunique\tB\t3\t4\t5\t6\t\n0.03\tA\t2\t3\t3\t\n0.03\tB\t2\t9\t6\t\n"
    )
    assert read_table(path).to_numpy().tolist() == [[1, 2, 3], [4, 5, 6]]
    assert read_table(path, part="0.03").to_numpy().tolist() == [[3, 3], [9, 6]]
    with pytest.raises(InputError, match="Unknown mothur label"):
        read_table(path, part="0.05")


def test_bracken_combined(file):
    text = (
        "name\ttaxonomy_id\ttaxonomy_lvl\ta_num\ta_frac\tb_num\tb_frac\n"
        "Dorea longicatena\t88431\tS\t30\t0.75\t0\t0.0\nHomo sapiens\t9606\tS\t10\t0.25\t5\t1.0\n"
    )
    assert read_table(file(text), rank="species").to_dict("list") == {
        "Dorea longicatena": [30, 0],
        "Homo sapiens": [10, 5],
    }
    assert read_table(file(text)).index.tolist() == ["a", "b"]


def test_combined_kraken_reports(file):
    path = file(
        "#Number of Samples: 2\n#S1\ta.kreport\n"
        "#perc\ttot_all\ttot_lvl\tS1_all\tS1_lvl\tS2_all\tS2_lvl\tlvl_type\ttaxid\tname\n"
        "100.0\t30\t0\t10\t0\t20\t0\tR\t1\troot\n100.0\t30\t5\t10\t1\t20\t4\tG\t5\t  Dorea\n"
        "50.0\t15\t15\t9\t9\t6\t6\tS\t6\t    Dorea a\n"
        "33.3\t10\t10\t0\t0\t10\t10\tS\t7\t    Dorea b\n"
    )
    assert read_table(path).to_dict("list") == {"Dorea a": [9, 6], "Dorea b": [0, 10]}
    assert read_table(path, rank="genus").to_dict("list") == {"Dorea": [10, 20]}


@pytest.mark.parametrize(
    "head",
    [
        "ID\ta\tb\n#SampleID\tMetaphlan2_Analysis\tMetaphlan2_Analysis\n",
        "#SampleID\ta\tb\n",
        "#mpa_vJun23_CHOCOPhlAnSGB_202403\nclade_name\ta\tb\nUNCLASSIFIED\t10.0\t0.0\n",
    ],
)
def test_metaphlan(file, head):
    path = file(head + METAPHLAN_ROWS)
    with pytest.raises(InputError, match=r"percentages.*Set depth"):
        read_table(path)
    assert read_table(path, depth=180).to_numpy().tolist() == [[91, 30, 59], [0, 45, 135]]
    assert read_table(path, depth=180, rank="Genus").to_numpy().tolist() == [[121, 59], [45, 135]]
    with pytest.raises(InputError, match="Unknown rank 'family'"):
        read_table(path, depth=180, rank="family")


def test_nested_lineages_that_share_no_reads_are_all_taxa(file):
    text = "id\ta\tb\nk__A\t1\t0\nk__A;p__B\t7\t9\nk__A;p__C\t3\t4\n"
    assert read_table(file(text)).shape == (2, 3)


def test_proportions_get_exactly_the_depth(small, file):
    path = file(small.div(small.sum(axis=1), axis=0).to_csv())
    counts = read_table(path, depth=144)
    assert counts.sum(axis=1).tolist() == [144] * 3
    assert counts.loc["007"].tolist() == small.loc["007"].tolist()
    with pytest.raises(InputError, match="whole number"):
        read_table(path, depth=0)
    with pytest.raises(InputError, match="Remove depth"):
        read_table(file(small.to_csv()), depth=144)


def test_excel_with_a_cover_a_title_and_rank_columns(small, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Study", "gut"], ["Author", "lab"], ["Year", 2024]):
        book.active.append(row)
    sheet = book.create_sheet("counts")
    for row in (["Table S1"], [], [None, "Phylum", "Genus", "ASV", "ok", *small.index]):
        sheet.append(row)
    for taxon, genus in zip(small.columns, ["A", "A", "B", None], strict=True):
        sheet.append([None, "F", genus, taxon, False, *small[taxon].tolist()])
    book.save(tmp_path / "book.xlsx")
    loaded = load_table(tmp_path / "book.xlsx")
    assert_frame_equal(loaded.counts, small)
    assert loaded.taxonomy["genus"].tolist()[:3] == ["A", "A", "B"]
    with pytest.raises(InputError, match="Did you mean 'counts'"):
        read_table(tmp_path / "book.xlsx", part="count")


def test_r_matrix(small):
    assert_frame_equal(read_table(DATA / "matrix.rds"), small)


@pytest.mark.parametrize(("name", "part"), [("frames.rda", "frame"), ("phyloseq.rds", None)])
def test_r_objects_with_taxonomy(small, name, part):
    loaded = load_table(DATA / name, part=part)
    assert_frame_equal(loaded.counts, small)
    assert loaded.taxonomy["genus"].fillna("").tolist() == ["Blautia", "Blautia", "Prevotella", ""]


def test_r_file_with_several_tables():
    with pytest.raises(InputError, match="'frame', 'samples'"):
        read_table(DATA / "frames.rda")
    metadata = read_metadata(DATA / "frames.rda", part="samples")
    assert metadata.loc["007"].tolist() == [1.0, "True", "a"]
    assert metadata.isna().sum().tolist() == [1, 0, 1]
