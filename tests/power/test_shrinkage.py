import numpy as np
import pandas as pd
import pytest

import simlib
from simlib.power.shrinkage import estimate_effects, shrink


def test_a_normal_prior_gives_the_textbook_posterior():
    rng = np.random.default_rng(1)
    estimates = rng.normal(0, 2, 3000) + rng.normal(size=3000)
    posterior = shrink(estimates, np.ones(3000))
    assert np.abs(posterior.mean - 0.8 * estimates).mean() < 0.08
    assert posterior.sd.mean() == pytest.approx(0.8**0.5, abs=0.05)


def test_the_largest_estimates_lose_their_exaggeration():
    rng = np.random.default_rng(2)
    true = rng.normal(0, 1.5, 2000) * (rng.random(2000) < 0.2)
    raw = true + rng.normal(size=2000)
    top = np.argsort(-np.abs(raw))[:100]
    excess = [
        ((e - true) * np.sign(raw))[top].mean() for e in (raw, shrink(raw, np.ones(2000)).mean)
    ]
    assert excess[0] > 0.8
    assert abs(excess[1]) < 0.25


def groups(counts, cases):
    return pd.DataFrame({"arm": np.where(cases, "ill", "well")}, index=counts.index)


def test_implanted_effects_come_back_even_for_a_taxon_that_is_often_absent():
    rng = np.random.default_rng(3)
    cases, true = np.arange(2000) % 2 == 1, np.zeros(40)
    true[[0, 1]] = -1, 2.5
    carriers = rng.random((2000, 40)) < np.where(np.arange(40) == 1, 0.5, 1)
    counts = rng.poisson(
        rng.lognormal(5, 0.5, (2000, 40)) * carriers * np.exp(np.outer(cases, true))
    )
    counts = pd.DataFrame(counts).rename(columns=str, index=str)
    effects = estimate_effects(counts, groups(counts, cases), "arm", "well", 2, 0.2)
    assert effects.set_index("taxon")["shrunk"].to_dict() == {
        "0": pytest.approx(-1, abs=0.1),
        "1": pytest.approx(2.5, abs=0.5),
    }


def test_noise_is_no_effect(table):
    with pytest.raises(simlib.InputError, match="cannot tell its effects from noise"):
        estimate_effects(table, groups(table, np.arange(80) % 2), "arm", None, 10, 0.2)


def test_a_plan_simulates_the_shrunken_effects(table, plan):
    cases = np.arange(80) % 2 == 1
    counts = table.assign(t3=table["t3"] * np.where(cases, 8, 1))
    population, _ = plan(counts, groups(counts, cases), group="arm", reference="well")
    effect = population.effects.set_index("taxon").loc["t3"]
    assert 0 < effect["shrunk"] < effect["raw"]
    assert population.design(100, 1.0).taxa["t3"] == effect["shrunk"]
    assert population.design(100, 1.0, refit=0).taxa["t3"] != effect["shrunk"]
