import numpy as np
import pytest

from simlib import InputError
from simlib.io import read_frame, read_metadata


def test_qiime2_types_and_comments(file):
    metadata = read_metadata(
        file(
            "# a comment\n#SampleID\tmouse\tday\tdose\tsite\n#q2:types\tcategorical\tnumeric\t\t\n"
            "# another\n007\t457\t07\t0.5\tgut\nNA\t458\t14\tNA\t\n"
        )
    )
    assert metadata.index.tolist() == ["007", "NA"]
    assert metadata.loc["007"].tolist() == ["457", 7, 0.5, "gut"]
    assert metadata.loc["NA"].isna().tolist() == [False, False, True, True]


def test_ids_in_a_later_column_and_codes_with_zeros(file):
    metadata = read_metadata(file("Cohort A\nsubject,Sample ID\n01,a\n01,b\n1,c\n"))
    assert metadata["subject"].to_dict() == {"a": "01", "b": "01", "c": "1"}


def test_metadata_of_words_alone(file):
    text = "Our samples\nid;body site;note\na;left palm;one, two\nb;gut;\nc;right palm;\n"
    assert read_metadata(file(text)).loc["a"].tolist() == ["left palm", "one, two"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\na,1\na,2\n", "Duplicate sample IDs: 'a'"),
        ("1,2\n3,4\n", "only numbers"),
        ("id,x,x\na,1,2\n", "Duplicate column IDs: 'x'"),
        ("id,x,y\na,1,2\n,3,4\n", "Line 3 has no sample ID"),
        ("id,x\n#q2:types,numeric\na,1\nb,high\n", "Line 4 has 'high'"),
        ("id,x\na,1\nb,2\nc,left, upper\n", "Line 4 has a value in column 3"),
    ],
)
def test_bad_metadata(file, text, message):
    with pytest.raises(InputError, match=message):
        read_metadata(file(text))


def test_frames_keep_ids_as_text_and_numbers_exact(file):
    path = file("taxon\tp\teffect\tunit\n1.10\t1e-300\t-Inf\t2\nNA\tNA\t0.30000000000000004\t3\n")
    frame = read_frame(path, text=["unit"])
    assert frame["taxon"].tolist() == ["1.10", "NA"]
    assert frame["unit"].tolist() == ["2", "3"]
    np.testing.assert_array_equal(frame[["p", "effect"]], [[1e-300, -np.inf], [np.nan, 0.1 + 0.2]])


def test_r_output_with_row_numbers(file):
    frame = read_frame(file('"taxon" "p"\n"1" "007" 0.5\n"2" "8" 0.25\n'))
    assert frame.to_dict("list") == {"taxon": ["007", "8"], "p": [0.5, 0.25]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t,x\n0,1.234\n1,2\n", [1.234, 2]),
        ("t;x\n0,5;1,234\n1;2\n", [1.234, 2]),
        ("t;x\n0,5;1.234\n1;2\n", [1234, 2]),
        ("t\tx\n0\t1,234.5\n1\t2,000\n", [1234.5, 2000]),
    ],
)
def test_decimal_marks_that_the_file_settles(file, text, expected):
    assert read_frame(file(text))["x"].tolist() == expected


@pytest.mark.parametrize("text", ["t;x\n0;1.234\n1;2\n", "t\tx\n0\t1,234\n1\t2\n"])
def test_ambiguous_numbers_are_not_guessed(file, text):
    with pytest.raises(InputError, match="Line 2, column 'x'"):
        read_frame(file(text))
    assert isinstance(read_metadata(file(text))["x"].iloc[0], str)


def test_units_totals_and_fences_are_not_rows(file):
    frame = read_frame(file("```csv\nmouse,time,x\n,(days),-\na,0,1\na,1,2\nTotal,1,3\n```\n"))
    assert frame.to_dict("list") == {"mouse": ["a", "a"], "time": [0, 1], "x": [1, 2]}
