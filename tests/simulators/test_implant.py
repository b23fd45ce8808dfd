import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, logit

import simlib

IS_CASE = np.arange(80) % 2 == 1


@pytest.fixture(scope="module")
def model(table):
    return simlib.fit(table, "implant")


@pytest.fixture(scope="module")
def in_order(model):
    return model.arranged(np.arange(80))


def effect_on(taxa, size):
    return size * np.outer(IS_CASE, np.isin(np.arange(50), taxa))


def test_without_effects_it_gives_distinct_real_samples(model, table):
    rows = {tuple(row) for row in model.simulate(60, seed=1).to_numpy()}
    assert len(rows) == 60
    assert rows <= {tuple(row) for row in table.to_numpy()}


@pytest.mark.parametrize("size", [2.0, -2.0])
def test_scaling_is_unbiased_and_keeps_depths_and_controls(in_order, table, size):
    change, real = effect_on([0, 5, 20], size), table.to_numpy()
    tables = np.array([in_order.simulate(log_fold_change=change, seed=s) for s in range(100)])
    assert (tables.sum(axis=2) == real.sum(axis=1)).all()
    assert (tables[:, ~IS_CASE] == real[~IS_CASE]).all()
    expected = real * np.exp(change)
    expected *= (real.sum(axis=1) / expected.sum(axis=1))[:, None]
    np.testing.assert_allclose(
        tables.mean(axis=0).sum(axis=0), expected.sum(axis=0), rtol=0.01, atol=1
    )


def test_edited_samples_keep_their_rare_taxa(in_order, table):
    """Drawing the reads afresh would lose over a third of the singletons."""
    counts = in_order.simulate(log_fold_change=effect_on([30], 1.0), seed=1).to_numpy()
    singletons = (table.to_numpy() == 1) & IS_CASE[:, None]
    assert singletons.sum() > 50
    assert (counts[singletons] > 0).mean() > 0.97


def test_lower_depths_rarefy(in_order, table):
    real, depths = table.to_numpy(), table.sum(axis=1).to_numpy()[:, None]
    missed = gammaln(depths - real + 1) - gammaln(np.maximum(depths - real - 300, 0) + 1)
    missed -= gammaln(depths + 1) - gammaln(depths - 300 + 1)
    tables = np.array([in_order.simulate(library_sizes=300, seed=s) for s in range(20)])
    assert (tables > 0).mean() == pytest.approx(1 - np.exp(missed).mean(), rel=0.01)


@pytest.mark.parametrize("size", [1.0, -1.0])
def test_prevalence_shift_is_in_log_odds(model, size):
    taxa = np.flatnonzero(np.abs(model.template.prevalence - 0.5) < 0.15)[:5]
    shift = effect_on(taxa, size)
    tables = np.array([model.simulate(presence_log_odds=shift, seed=s) for s in range(60)])
    controls, cases = (
        logit((tables[:, rows] > 0).mean(axis=(0, 1))) for rows in (~IS_CASE, IS_CASE)
    )
    assert (cases[taxa] - controls[taxa]).mean() == pytest.approx(size, abs=0.1)


def test_arrangement_is_followed_and_saved(model, table, tmp_path):
    model.arranged([7, 3, 5]).save(tmp_path / "model.npz")
    loaded = simlib.load_model(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.simulate(seed=1), table.iloc[[7, 3, 5]])
    with pytest.raises(simlib.InputError, match="at most 3 samples"):
        loaded.simulate(4)


@pytest.mark.parametrize("bias", [0.5, 0.8, 1.0])
def test_real_trait_confounds_the_groups(model, bias):
    trait, is_case = np.arange(80) < 40, IS_CASE[:20]
    drawn = np.array([trait[model.confounded(is_case, trait, bias, s).rows] for s in range(200)])
    assert drawn[:, is_case].mean() == pytest.approx(bias, abs=0.03)
    assert drawn[:, ~is_case].mean() == pytest.approx(1 - bias, abs=0.03)


def test_confounding_can_use_up_a_level(model):
    rows = model.confounded(IS_CASE, pd.Series(np.arange(80) < 10), 1.0, seed=1).rows
    assert sorted(rows) == list(range(80))


@pytest.mark.parametrize("rows", [[], [1, 1], [80], [-1], [0.5], ["s1"], [[1, 2]]])
def test_bad_arrangements_are_refused(model, rows):
    with pytest.raises(simlib.InputError, match="distinct sample positions"):
        model.arranged(rows)


@pytest.mark.parametrize(
    ("trait", "bias", "message"),
    [(IS_CASE[:79], 0.8, "80 flags"), (np.arange(80), 0.8, "true and false"), (IS_CASE, 2, "bias")],
)
def test_bad_confounding_is_refused(model, trait, bias, message):
    with pytest.raises(simlib.InputError, match=message):
        model.confounded(IS_CASE, trait, bias)
