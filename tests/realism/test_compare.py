import numpy as np
import pandas as pd
import pytest

import simlib
from benchmarks.realism import through_scikit_bio
from simlib import InputError, diversity
from simlib.realism import TESTS, compare


def test_the_tests_are_those_of_scikit_bio_and_scipy(table):
    found, expected = compare(table[:45], table[45:], 1), through_scikit_bio(table[:45], table[45:])
    assert list(found.index) == list(TESTS)
    np.testing.assert_allclose(found["statistic"], expected["statistic"], rtol=1e-6)
    np.testing.assert_allclose(found["p"][2:], expected["p"][2:])
    np.testing.assert_allclose(found["p"][:2], expected["p"][:2], atol=0.07)


def test_a_copy_passes_whatever_its_order(table):
    assert (compare(table, table.iloc[::-1, ::-1], seed=1)["p"] > 0.99).all()


def test_a_table_that_lost_its_rare_taxa_fails(table):
    p = compare(table, table.iloc[:, :25], seed=1)["p"]
    assert (p[["permanova_jaccard", "richness_welch", "richness_ks"]] <= 0.001).all()


def test_the_seed_fixes_the_permutations(table):
    first, again, other = (compare(table[:40], table[40:], seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_tables_without_zeros_have_the_same_presence(table):
    p = compare(table[:40] + 1, table[40:] + 1, seed=1)["p"]
    assert (p.filter(regex="jaccard|richness") == 1).all()
    assert p.notna().all()


def test_constant_but_different_richness_fails(table):
    p = compare(table + 1, table.iloc[:, :10] + 1, seed=1)["p"]
    assert p["richness_welch"] == 0
    assert p["permanova_jaccard"] == 0.001


def test_huge_depths_change_nothing(table):
    expected = compare(table[:40], table[40:], 1)
    pd.testing.assert_frame_equal(compare(table[:40] * 10**7, table[40:], 1), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.rename(columns={"t3": "other"}), "taxa that the real one lacks: 'other'"),
        (lambda t: t.T, "samples in rows"),
        (lambda t: t[:2], "at least 3 samples"),
        (lambda t: t.mul(t.index != "s4", axis=0), "no reads.*'s4'"),
        (lambda t: t.sample(10_000, replace=True, ignore_index=True), "random subset"),
    ],
)
def test_unusable_tables_are_refused(table, spoil, message):
    with pytest.raises(InputError, match=message):
        compare(table, spoil(table))


# MIDASim 2.0 in R, over 20 replicates: the tests with mean p under 0.05, and the mean and SD over
# replicates of the share of zeros, and of the mean and the SD of richness and Shannon diversity.
R_PACKAGE = {
    "ibd": (set(), [0.8516, 91.1, 42.7, 2.65, 0.51], [0.0046, 2.8, 3.5, 0.03, 0.03]),
    "vaginal": (
        {"richness_ks", "shannon_welch", "shannon_ks", "centroid_bray_ks"},
        [0.9528, 54.1, 45.3, 1.18, 0.54],
        [0.0014, 1.6, 7.0, 0.02, 0.02],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", R_PACKAGE)
def test_nonparametric_midasim_is_as_realistic_as_the_r_package(shared, name):
    table = pd.read_csv(shared / "templates" / f"{name}.tsv", sep="\t", index_col=0)
    model = simlib.fit(table, "midasim")
    p, summaries = [], []
    for seed in range(20):
        counts = model.simulate(seed=seed)
        p.append(compare(table, counts, seed)["p"])
        richness, shannon = diversity.richness(counts), diversity.shannon(counts)
        zeros = (counts == 0).mean(axis=None)
        summaries.append([zeros, richness.mean(), richness.std(), shannon.mean(), shannon.std()])
    failed, means, sds = R_PACKAGE[name]
    mean_p = pd.concat(p, axis=1).mean(axis=1)
    assert set(mean_p.index[mean_p < 0.05]) == failed
    # One SD is about three standard errors of the difference between two means of 20.
    assert (abs(np.mean(summaries, axis=0) - means) < sds).all()
