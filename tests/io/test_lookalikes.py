"""Real data that resemble totals or annotation, and the reverse."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simlib import InputError
from simlib.io import read_table

ADDS_UP = [[10, 20, 30], [5, 40, 30], [1, 2, 3], [16, 62, 63]]


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    ("ids", "values"),
    [
        (["gut", "skin", "both"], [[10, 20, 30], [5, 40, 30], [15, 60, 60]]),
        (["m1", "m2", "m3", "m4"], ADDS_UP),
        (list("abcde"), [[50, 40, 60], [1, 0, 0], [0, 1, 0], [0, 0, 0], [51, 41, 60]]),
    ],
    ids=["two others", "numbered like the others", "near twins"],
)
def test_a_line_that_only_happens_to_be_a_sum_stays(file, ids, values, flip):
    frame = pd.DataFrame(values, ids, list("xyz"))
    frame = frame.T if flip else frame
    assert read_table(file(frame.to_csv()), taxa_in="columns").equals(frame)


def test_a_sample_of_the_metadata_is_no_total(file):
    frame = pd.DataFrame(ADDS_UP, pd.Index(["a", "b", "c", "pool"], name="sample"), list("xyz"))
    assert list(read_table(file(frame.to_csv())).index) == ["a", "b", "c"]
    assert read_table(file(frame.to_csv()), metadata=frame[[]]).equals(frame)


@pytest.mark.parametrize(
    ("text", "message", "name"),
    [
        ("sample,a,b\nTotal,1,2\nlive,3,4\ndead,1,1\n", "'Total' .* is below", "Total"),
        ("OTU,Ann,Max,Tom\nx,1,2,3\ny,4,5,6\n", "'Max' .* between the counts", "Max"),
        ("sample,a,age,b\nx,1,2,3\ny,4,5,6\n", "'age' .* between the counts", "age"),
        ("hits,OTU,a,b\n7,x,1,2\n9,y,3,4\n", "part 'hits' from", "hits"),
    ],
)
def test_doubtful_lines_are_queried(file, text, message, name):
    with pytest.raises(InputError, match=message):
        read_table(file(text))
    assert read_table(file(text), ignore=[name]).shape == (2, 2)


def test_a_taxon_goes_only_if_the_metadata_hold_its_very_values(small, file):
    path = file(small.to_csv())
    for grades in (["low", "low", "high"], [1, 0, 2]):
        metadata = pd.DataFrame({"ASV_4": grades}, small.index)
        assert_frame_equal(read_table(path, metadata=metadata), small)
    about = pd.DataFrame({"salinity": [3, 9, 4]}, small.index)
    assert_frame_equal(read_table(file(small.join(about).to_csv()), metadata=about), small)


def test_row_numbers_and_percentages_are_no_samples(file):
    counts = read_table(file("No.,OTU,a,b,%\n1,x,1,2,30\n2,y,3,4,70\n"))
    assert counts.to_dict("index") == {"a": {"x": 1, "y": 3}, "b": {"x": 2, "y": 4}}


def test_a_column_of_mostly_undetected_is_not_dropped_as_text(file):
    with pytest.raises(InputError, match=r"not a number \(ND\)"):
        read_table(file("sample,a,b,c\nx,1,2,ND\ny,4,5,n.d.\nz,4,5,7\n"))


@pytest.mark.parametrize(
    "text",
    [
        "Sample,S1,S2\nt01,1,2\nt02,3,4\n",
        "Sample,a,b\nBacteroides,1,2\nPrevotella,3,4\n",
        "taxon,a,b\nSample1,1,2\nSample2,3,4\n",
        ",SV1,SV2\nBacteroides,1,2\nPrevotella,3,4\n",
    ],
)
def test_a_corner_or_a_prefix_does_not_overrule_the_ids(file, text):
    with pytest.raises(InputError, match=r"Cannot tell .* --taxa-in rows"):
        read_table(file(text))


def test_rows_longer_than_a_qiime_header_do_not_shift_the_columns(file):
    text = "#OTU ID\ta\tb\ttaxonomy\n71\t1\t2\tBacteria\tFirmicutes\n72\t3\t4\tArchaea\tOther\n"
    assert read_table(file(text)).to_dict("index") == {
        "a": {"71": 1, "72": 3},
        "b": {"71": 2, "72": 4},
    }


def test_rounded_percentages_of_a_part_take_a_depth(file):
    counts = read_table(file("OTU,a,b\nx,60,40.5\ny,30,40.5\n"), depth=90)
    assert counts.to_numpy().tolist() == [[60, 30], [45, 45]]
