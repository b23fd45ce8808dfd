import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import cdist, squareform
from scipy.stats import entropy, f_oneway

from simlib import InputError, diversity
from simlib.realism.ordination import pcoa

DATA = Path(__file__).parent / "data"
VEGAN = json.loads((DATA / "vegan.json").read_text())
COUNTS = pd.read_csv(DATA / "small_counts.tsv", sep="\t", index_col=0)
IN_A = (COUNTS.pop("group") == "a").to_numpy()


def distances(name):
    if name == "bray":
        return diversity.bray_curtis(diversity.proportions(COUNTS))
    return diversity.jaccard(COUNTS)


def design(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


@pytest.mark.parametrize("name", VEGAN)
def test_distances_and_centroids_are_vegans(name):
    matrix, expected = distances(name), VEGAN[name]
    np.testing.assert_allclose(squareform(matrix), expected["distances"], atol=1e-10)
    for group in (IN_A, ~IN_A):
        found = diversity.centroid_distances(matrix[np.ix_(group, group)])
        np.testing.assert_allclose(found, np.array(expected["centroid_distances"])[group], 1e-9)


@pytest.mark.parametrize("name", VEGAN)
def test_permanova_is_adonis2(name):
    result = diversity.permanova(distances(name), design(IN_A), np.random.default_rng(1), 9999)
    expected = VEGAN[name]
    assert (result.statistic, result.r_squared) == pytest.approx((expected["F"], expected["R2"]))
    assert result.p == pytest.approx(expected["p"], abs=4 * (2 * expected["p"] / 9999) ** 0.5)


def test_permanova_with_covariates_is_adonis2_by_margin():
    columns = np.arange(1, 25) % 3, np.log(COUNTS.sum(axis=1)), IN_A
    result = diversity.permanova(
        distances("bray"), design(*columns), np.random.default_rng(1), 9999
    )
    assert result.statistic == pytest.approx(1.18670, abs=1e-5)
    assert result.r_squared == pytest.approx(0.0410826047173)
    assert result.p == pytest.approx(0.3191, abs=0.03)


def test_permanova_counts_tied_permutations():
    values = np.array([0.0, 1, 3, 2, 7, 9])
    f = [
        f_oneway(values[list(group)], np.delete(values, group)).statistic
        for group in combinations(range(6), 3)
    ]
    result = diversity.permanova(
        abs(values[:, None] - values), design(np.arange(6) < 3), np.random.default_rng(1), 9999
    )
    assert result.statistic == pytest.approx(f[0])
    assert result.p == pytest.approx(np.mean(np.array(f) >= f[0] - 1e-9), abs=0.015)


def test_permanova_keeps_its_level_under_confounding():
    rng = np.random.default_rng(2)
    p = []
    for _ in range(300):
        confounder = rng.normal(size=30)
        points = rng.normal(size=(30, 4)) + 2 * confounder[:, None]
        columns = design(confounder + rng.normal(size=30), confounder)
        p.append(diversity.permanova(cdist(points, points), columns, rng, 99).p)
    assert 0.02 < np.mean(np.array(p) <= 0.05) < 0.09


def test_permanova_of_identical_samples_finds_nothing():
    result = diversity.permanova(np.zeros((24, 24)), design(IN_A), np.random.default_rng(1))
    assert result == diversity.Permanova(0, 0, 1)


def test_permanova_refuses_a_constant_variable():
    with pytest.raises(InputError, match="neither constant"):
        diversity.permanova(distances("bray"), design(np.ones(24)), np.random.default_rng(1))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 1, 7, 2**40]))
)
def test_measures_are_scipys(counts):
    counts = np.vstack([counts, np.ones(counts.shape[1], int)])
    counts = counts[counts.any(axis=1)]
    shares = diversity.proportions(counts)
    expected = cdist(shares, shares, "braycurtis")
    np.testing.assert_allclose(diversity.bray_curtis(shares), expected, atol=1e-12)
    np.testing.assert_allclose(diversity.bray_curtis(shares[:1], shares), expected[:1], atol=1e-12)
    np.testing.assert_allclose(diversity.jaccard(counts), cdist(counts > 0, counts > 0, "jaccard"))
    np.testing.assert_allclose(diversity.shannon(counts), entropy(counts, axis=1), atol=1e-12)


def test_empty_samples_are_alike_and_unlike_all_others():
    counts = np.array([[0, 0], [0, 0], [1, 2]])
    expected = [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert diversity.jaccard(counts).tolist() == expected
    assert diversity.bray_curtis(diversity.proportions(counts)).tolist() == expected


@pytest.mark.parametrize("name", VEGAN)
def test_pcoa_has_vegans_eigenvalues(name):
    places, _ = pcoa(distances(name), 24)
    np.testing.assert_allclose(np.square(places).sum(axis=0), VEGAN[name]["eigenvalues"])


def test_pcoa_projects_new_points_as_pca_does():
    points = np.random.default_rng(3).normal(size=(30, 4)) * [4, 3, 1, 1]
    centred = points - points[:20].mean(axis=0)
    _, singular, directions = np.linalg.svd(centred[:20])
    places, shares = pcoa(cdist(points, points), 20)
    expected = centred @ directions[:2].T
    np.testing.assert_allclose(places, expected * np.sign(expected[0] * places[0]))
    np.testing.assert_allclose(shares, singular[:2] ** 2 / np.square(singular).sum())
