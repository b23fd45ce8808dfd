import subprocess
import sys

import biom
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simlib import InputError
from simlib.io import as_counts


def test_a_clean_table_is_not_copied(small):
    assert as_counts(small) is small


@pytest.mark.parametrize("dtype", ["float32", "uint16", "Int64", object, str])
def test_other_types(small, dtype):
    assert_frame_equal(as_counts(small.astype(dtype)), small)


def test_biom_table(small):
    table = biom.Table(small.T.to_numpy(), list(small.columns), list(small.index))
    assert_frame_equal(as_counts(table), small)


@pytest.mark.parametrize(
    ("value", "problem"),
    [(-1, "negative"), (0.5, "fractional"), (None, "missing"), ("x", "not a"), (np.inf, "above")],
)
def test_the_bad_cell_is_named(small, value, problem):
    table = small.astype(object)
    table.loc["NA", "ASV_3"] = value
    with pytest.raises(InputError, match=f"'ASV_3' in sample 'NA' is {problem}"):
        as_counts(table.infer_objects())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1], [2]], index=[1, "1"]), "Duplicate sample IDs: '1'"),
        (pd.DataFrame([[1], [2]], index=["a", None]), "sample 2 is missing"),
        (pd.DataFrame(), "0 samples"),
        (np.ones((2, 2)), "not a ndarray"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(InputError, match=message):
        as_counts(table)


def test_text_needs_no_other_format_library(small, file):
    code = (
        "import sys, simlib; simlib.read_table(sys.argv[1]);"
        "sys.exit(len({'biom', 'h5py', 'rdata', 'scipy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, file(small.to_csv())], check=True)
