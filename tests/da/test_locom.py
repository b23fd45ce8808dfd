import numpy as np
import pandas as pd
import pytest
from scipy import special

from simlib import InputError, da
from simlib.da import locom, locom_solver
from simlib.da.problem import Problem


def run(counts, metadata, covariates=()):
    return da.run(counts, metadata, method="locom", variable="X1", covariates=covariates, seed=1)


def newton(design, successes, failures, firth, beta):
    """One taxon, sample by sample: the last iterate, and whether it converged."""
    for _ in range(50):
        mean = special.expit(design @ beta)
        variance = (successes + failures) * mean * (1 - mean)
        inverse = np.linalg.inv((design.T * variance) @ design - np.eye(len(beta)))
        correction = firth * variance * (0.5 - mean) * np.sum(design @ inverse * design, axis=1)
        step = inverse @ design.T @ (successes - (successes + failures) * mean + correction)
        beta = beta + step if np.abs(step).sum() <= 5 * len(beta) else 0 * beta
        if np.abs(step).max() < 1e-6:
            return beta, True
    return beta, False


def test_locom_matches_the_original_and_flags_its_failed_fit(original):
    result, expected = original.run("locom", seed=1), original.read("locom")
    failed = ["t45"] if original.name == "binary" else []
    assert result.index[~result["converged"]].tolist() == failed
    assert result["firth"].tolist() == expected["firth"].astype(bool).tolist()
    columns = ["effect", "beta_raw", "se_raw", "p_wald"]
    np.testing.assert_allclose(
        result[columns].drop(failed), expected[columns].drop(failed), rtol=0, atol=1e-5
    )


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("covariates", [[], ["arm"], ["X2"], ["arm", "site"]])
def test_converged_refits_equal_plain_fits_from_the_originals_start(study, continuous, covariates):
    counts, metadata = study(3, taxa=30, depth=300, effects=[0, 1], continuous=continuous)
    counts = counts.to_numpy(float)[:, (counts > 0).mean() >= 0.2]
    terms = pd.get_dummies(metadata[["X1", *covariates]], drop_first=True).to_numpy(float)
    problem = Problem(counts, np.insert(terms, 0, 1, axis=1), None, 0.2, np.random.default_rng(0))
    regressions = locom.Regressions(problem)
    assert regressions.firth.any() and not regressions.firth.all()

    order = problem.rng.permutation(len(counts))
    x = problem.x - problem.nuisance @ np.linalg.lstsq(problem.nuisance, problem.x)[0]
    shuffled = np.insert(problem.nuisance, 1, x[order], axis=1)
    fits = []
    for taxon, firth in enumerate(regressions.firth):
        data = regressions.counts[:, taxon], regressions.failures, firth
        beta, _ = newton(problem.design, *data, np.zeros(shuffled.shape[1]))
        np.testing.assert_allclose(regressions.beta[:, taxon], beta, atol=1e-5)
        beta[1] = 0
        fits.append(newton(shuffled, *data, beta * (0.75 if covariates else 0.5)))
    slopes = np.array([beta[1] for beta, _ in fits])
    gaps = abs(regressions.permuted(order[None])[0][0] - (slopes - np.median(slopes)))
    # A closer start can reach a root that the original's does not reach in 50 steps.
    converged = np.array([converged for _, converged in fits])
    assert converged.sum() >= 20
    assert gaps[converged].max() < 1e-5


def test_a_refit_that_fails_is_counted_and_takes_the_originals_path(original):
    # Shuffling by the identity keeps t45's absence from one group.
    design = np.column_stack([np.ones(100), original.metadata["X1"]])
    problem = Problem(original.counts.to_numpy(float), design, None, 0.2, np.random.default_rng(0))
    regressions = locom.Regressions(problem)
    permuted, failed = regressions.permuted(np.arange(100)[None])
    centred = design - [0, design[:, 1].mean()]
    fits = [
        newton(centred, counts, regressions.failures, firth, beta * [0.5, 0])
        for counts, firth, beta in zip(
            regressions.counts.T, regressions.firth, regressions.beta.T, strict=True
        )
    ]
    slopes = np.array([beta[1] for beta, _ in fits])
    assert failed.tolist() == [not converged for _, converged in fits]
    assert failed.any() == (original.name == "binary")
    np.testing.assert_allclose(permuted[0], slopes - np.median(slopes), atol=1e-4)


def test_deep_samples_give_the_log_ratio_of_group_totals(study):
    counts, metadata = study(4, depth=1e8, effects=[0, 0, 1])
    totals = np.log(counts.groupby(metadata["X1"]).sum())
    change = totals.loc[1] - totals.loc[0]
    result = run(counts, metadata)
    assert result["converged"].all()
    np.testing.assert_allclose(result["effect"], change - change.median(), atol=1e-6)


@pytest.mark.parametrize(("n", "needed"), [(100, 10), (30, 6)])
def test_very_rare_taxa_are_untested_and_change_nothing(study, n, needed):
    counts, metadata = study(5, n=n)
    counts["enough"] = 20 * (np.arange(n) < needed)
    result = run(counts.assign(rare=20 * (np.arange(n) < needed - 1)), metadata)
    assert result.attrs["untested"] == ["rare"]
    pd.testing.assert_frame_equal(result.drop("rare"), run(counts, metadata))


def test_a_table_of_very_rare_taxa_is_refused(study):
    counts, metadata = study(6, n=20)
    with pytest.raises(InputError, match="present in 4 samples"):
        run(counts * 0 + np.eye(20, dtype=int), metadata)


def test_expit_is_exact_to_rounding():
    values = np.concatenate([np.linspace(-40, 40, 2001), [-599.0, 599.0]])
    ours = [locom_solver.expit(value) for value in values]
    np.testing.assert_allclose(ours, special.expit(values), rtol=1e-13)


def test_a_variable_in_units_that_defeat_the_solver_is_refused(study):
    counts, metadata = study(7, continuous=True)
    with pytest.raises(InputError, match="Standardise"):
        run(counts, metadata.assign(X1=metadata["X1"] / 1000))
