"""The checks that `fit` and `simulate` make for every simulator."""

import numpy as np
import pandas as pd
import pytest

import simlib
from simlib import InputError


@pytest.fixture(scope="module")
def model(table):
    return simlib.fit(table, "midasim")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_samples": 0}, "at least one sample"),
        ({"n_samples": -3}, "at least one sample"),
        ({"n_samples": 2.5}, "whole number"),
        ({"n_samples": 10**9}, "limit"),
        ({"library_sizes": []}, "at least one sample"),
        ({"n_samples": 3, "library_sizes": [10, 10]}, "n_samples gives 3, library_sizes gives 2"),
        ({"library_sizes": [10, 0]}, "whole numbers from 1"),
        ({"library_sizes": [10.5]}, "whole numbers from 1"),
        ({"library_sizes": [1e19]}, "whole numbers from 1"),
        ({"library_sizes": [np.nan]}, "missing or infinite"),
        ({"library_sizes": [[10, 10]]}, "one for each sample"),
        ({"library_sizes": ["deep"]}, "array of numbers"),
        ({"log_fold_change": 1.0}, "each of the 50 taxa"),
        ({"log_fold_change": np.zeros((50, 80))}, "each of the 50 taxa"),
        ({"log_fold_change": np.full(50, np.inf)}, "missing or infinite"),
        ({"log_fold_change": np.full(50, 100)}, "natural logs"),
        ({"log_fold_change": np.zeros((1, 50)), "n_samples": 4}, "disagree"),
        ({"presence_log_odds": pd.Series(0, [f"x{j}" for j in range(50)])}, "lacks the taxa 't0'"),
        ({"subjects": ["a", None]}, "none missing"),
        ({"subjects": ["a", "a"], "subject_correlation": 1.5}, "between 0 and 1"),
        ({"subjects": ["a", "a"], "subject_correlation": np.nan}, "between 0 and 1"),
        ({"subject_correlation": 0.5}, "needs subjects"),
        ({"output": "proportion"}, "Did you mean 'proportions'"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.simulate(**arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"log_fold_change": np.zeros((7, 50))},
        {"presence_log_odds": np.zeros((7, 50))},
        {"subjects": list("aabbccd")},
        {"library_sizes": 1000, "richness": np.full(7, 20)},
    ],
)
def test_any_argument_with_rows_sets_the_sample_size(model, arguments):
    assert len(model.simulate(**arguments)) == 7


def test_effects_may_be_one_row_or_labelled_in_any_order(model, table):
    change = pd.Series(np.linspace(-1, 1, 50), table.columns)
    matrix = pd.DataFrame([change] * 9)
    expected = model.simulate(log_fold_change=matrix.to_numpy(), seed=1)
    for form in (list(change), change[::-1], matrix.iloc[:, ::-1], pd.DataFrame(matrix.to_numpy())):
        assert model.simulate(9, log_fold_change=form, seed=1).equals(expected)


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda t: t.iloc[:2], "at least 3 samples"),
        (lambda t: t.iloc[:, :1], "at least 3 samples and 2 taxa"),
        (lambda t: t * 0, "has them in 0 and 0"),
        (lambda t: t * 0 + 10**11, "more than 1,000,000,000,000 reads"),
    ],
)
def test_unusable_templates_are_refused(table, cut, message):
    with pytest.raises(InputError, match=message):
        simlib.fit(cut(table))


def test_unknown_options_and_modifications_are_refused(table):
    with pytest.raises(InputError, match="Unknown option of midasim 'mode'"):
        simlib.fit(table, "midasim", mode="parametric")
    with pytest.raises(InputError, match="Unknown modification of dirichlet-multinomial"):
        simlib.fit(table, "dirichlet-multinomial").modify(mean_abundance=np.ones(50))
