import pytest

from simlib import InputError
from simlib.io import filter_steps, load_table, read_metadata, read_table


@pytest.mark.parametrize(
    ("name", "options", "samples", "taxa", "reads"),
    [
        ("qiime2_table.qza", {}, 48, 287, 196271),
        ("biom_1.0_json.biom", {}, 27, 151, 485932),
        ("biom_2.1_hdf5.biom", {}, 184, 1298, 16335189),
        ("biom_convert_taxonomy.txt", {}, 200, 299, 464206),
        ("mothur_multilabel.shared", {}, 3, 593, 677),
        ("mothur_multilabel.shared", {"part": "0.03"}, 3, 87, 677),
        ("dada2_seqtab.csv", {}, 18, 1138, 1039178),
        ("r_write_table_short_header.tsv", {}, 36, 1053, 257404),
        ("metaphlan_merged.txt", {"depth": 1000}, 6, 16, 6000),
        ("kraken2_combined_mpa.txt", {}, 16, 4015, 14017154),
        ("kraken2_combined_mpa.txt", {"rank": "genus"}, 16, 1181, 16607721),
        ("workbook_multisheet.xlsx", {}, 55, 287, 2944506),
    ],
)
def test_known_answers(shared, name, options, samples, taxa, reads):
    counts = read_table(shared / "formats" / name, **options)
    assert (*counts.shape, counts.to_numpy().sum()) == (samples, taxa, reads)


def test_percentages_need_a_depth(shared):
    with pytest.raises(InputError, match="Set depth"):
        read_table(shared / "formats" / "metaphlan_merged.txt")


def test_qiime2_metadata(shared):
    metadata = read_metadata(shared / "formats" / "qiime2_metadata.tsv")
    assert metadata.shape == (48, 8)
    assert metadata["mouse_id"].iloc[0] == "457"
    counts = read_table(shared / "formats" / "qiime2_table.qza", metadata=metadata)
    order = "days_post_transplant"
    first, _ = filter_steps(
        counts, metadata=metadata, subject="mouse_id", one_per_subject=True, order_by=order
    )
    assert metadata.loc[first.index, order].tolist() == [7] * 12


def test_taxonomy_on_another_sheet(shared):
    book = shared / "formats" / "workbook_multisheet.xlsx"
    loaded = load_table(book, taxonomy=book, rank="class")
    assert loaded.counts.to_numpy().sum() == 2944506
    assert "Prymnesiophyceae" in loaded.counts.columns


def test_r_template_equals_its_text_copy(shared, ibd):
    assert read_table(shared / "templates" / "count.ibd.rda", taxa_in="columns").equals(ibd)
