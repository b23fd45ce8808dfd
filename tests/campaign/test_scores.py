import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score

from simlib.campaign.intervals import chance_at_most, share_interval
from simlib.campaign.scores import null_rejections, score_replicates, taxon_tallies
from simlib.campaign.summary import summarise, verdict, with_power_ranks
from simlib.campaign.trials import Trials
from simlib.da import METHODS

NAN = np.nan
LINDA = METHODS["linda"]


@pytest.fixture
def trials():
    runs = {"replicate": [1, 2, 3], "n_causal": 4, "seconds": [1, 3, NAN], "error": ["", "", "x"]}
    hypotheses = {
        "replicate": np.repeat([1, 2, 3], 4),
        "taxon": np.tile([0, 1, 2, 3], 3),
        "causal": np.tile([True, True, False, False], 3),
        "confounded": np.tile([False, False, True, False], 3),
        "direction": np.tile([1, -1, 0, 0], 3),
        "true_effect": np.tile([1.0, -1.0, 0, 0], 3),
        "true_relative_effect": np.tile([0.8, -1.2, -0.2, -0.2], 3),
        "effect": [0.5, -0.7, -0.1, 0, 1, -1, 0, 0, *[NAN] * 4],
        "p": [0.01, 0.5, 0.02, NAN, 0.3, 0.4, 0.5, 0.6, *[NAN] * 4],
        "q": [0.03, 0.5, 0.2, NAN, 0.6, 0.6, 0.6, 0.6, *[NAN] * 4],
    }
    return Trials(pd.DataFrame(runs), pd.DataFrame(hypotheses))


def test_scores_worked_by_hand(trials):
    scores = score_replicates(trials, LINDA, 0.2)
    expected = {
        "fdp": [0.5, 0, NAN],
        "power": [0.5, 0, 0],
        "power_all": [0.25, 0, 0],
        "any_false": [1, 0, NAN],
        "type1_error": [1, 0, NAN],
        "wrong_sign": [0, 0, NAN],
        "confounded_excess": [NAN, 0, NAN],
        "false_with_share": [1, NAN, NAN],
        "auprc": [(1 + 2 / 3) / 2, 1, NAN],
        "bias": [-0.4, 0, NAN],
        "untested": [0.25, 0, NAN],
    }
    pd.testing.assert_frame_equal(scores[list(expected)], pd.DataFrame(expected))
    np.testing.assert_array_equal(null_rejections(trials)[0.5], [1, 0.5, NAN])
    assert taxon_tallies(trials, LINDA, 0.2).loc[[0, 2]].to_numpy().tolist() == [
        [0, 0, 3, 1],
        [2, 1, 0, 0],
    ]


def test_a_discovery_with_the_wrong_sign_is_neither_power_nor_false(trials):
    trials.hypotheses["effect"] *= -1
    scores = score_replicates(trials, LINDA, 0.2).iloc[0]
    assert scores[["power", "power_all", "wrong_sign", "fdp"]].tolist() == [0, 0, 0.5, 0.5]
    assert taxon_tallies(trials, LINDA, 0.2)["found"].sum() == 0
    # ZINQ's effect does not say which way its test points.
    scores = score_replicates(trials, METHODS["zinq"], 0.2).iloc[0]
    assert scores["power"] == 0.5 and np.isnan(scores["wrong_sign"])


def test_a_strict_threshold_leaves_out_a_q_equal_to_the_level(trials):
    assert score_replicates(trials, METHODS["locom"], 0.2)["fdp"][0] == 0


def test_a_failure_lowers_power_and_leaves_the_fdr_alone(trials):
    row = summarise(score_replicates(trials, LINDA, 0.2), 0.2)
    assert (row["fdr"], row["fdr_se"], row["seconds"]) == pytest.approx((0.25, 0.25, 2))
    assert (row["power"], row["power_se"]) == pytest.approx((1 / 6, stats.sem([0.5, 0, 0])))
    assert (row["replicates"], row["failed"], row["verdict"]) == (3, 1, "too many failures")


@given(st.integers(0, 10**6))
@settings(derandomize=True, deadline=None, max_examples=25)
def test_the_precision_recall_area_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    p, causal = rng.choice([0, 0.1, 0.2, 0.5, 1, NAN], (3, 9)), rng.random((3, 9)) < 0.4
    causal[:, 0] = True
    runs = pd.DataFrame({"replicate": [4, 5, 6], "n_causal": 1, "seconds": 0, "error": ""})
    columns = {"replicate": np.repeat([4, 5, 6], 9), "causal": causal.ravel(), "p": p.ravel()}
    hypotheses = pd.DataFrame(columns).assign(
        q=1.0, effect=0.0, true_effect=0.0, true_relative_effect=0.0, direction=0, confounded=False
    )
    expected = list(map(average_precision_score, causal, -np.nan_to_num(p, nan=2)))
    np.testing.assert_allclose(
        score_replicates(Trials(runs, hypotheses), LINDA, 0.2)["auprc"], expected
    )


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (1, 60), (7, 10), (10, 10), (30, 500)])
def test_under_the_global_null_the_interval_is_the_exact_binomial_one(hits, count):
    values, exact = np.arange(count) < hits, stats.binomtest(hits, count, 0.05)
    assert share_interval(values) == pytest.approx(exact.proportion_ci())
    assert chance_at_most(values, 0.05) == pytest.approx(stats.binom.sf(hits - 1, count, 0.05))


def test_with_many_data_sets_the_interval_is_students():
    values = np.random.default_rng(1).beta(1, 3, 5000)
    students = stats.ttest_1samp(values, 0).confidence_interval()
    assert share_interval(values) == pytest.approx(students, abs=2e-4)


@pytest.mark.parametrize("count", [10, 30, 100])
@pytest.mark.parametrize(
    ("shares", "chances"),
    [
        ([0, 1], [0.95, 0.05]),
        ([0, 0.5, 1], [0.8, 0.1, 0.1]),
        ([0.1, 0.12, 1], [0.49, 0.49, 0.02]),
        ([0, 0.8, 0.9], [0.03, 0.47, 0.5]),
    ],
)
def test_each_end_of_the_interval_misses_at_most_its_share(count, shares, chances):
    campaigns = np.random.default_rng(count).choice(shares, (1000, count), p=chances)
    low, high = np.transpose([share_interval(values) for values in campaigns])
    mean, most = np.dot(shares, chances), stats.binom.ppf(0.999, 1000, 0.025)
    assert (low > mean).sum() <= most
    assert (high < mean).sum() <= most


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.201, 0.24, "inflated"),
        (0.2, 0.25, "controls"),
        (0.1, 0.251, "undecided"),
        (NAN, NAN, "undecided"),
    ],
)
def test_verdicts(low, high, expected):
    assert verdict(low, high, 0.2) == expected


def test_what_stands_in_the_way_of_a_verdict(trials):
    scores = score_replicates(trials, LINDA, 0.2).iloc[[0] * 60].reset_index(drop=True)

    def judged(rows=scores, **options):
        return summarise(rows, 0.05, **options)["verdict"]

    assert judged() == judged(scores.assign(failed=scores.index < 3)) == "inflated"
    assert judged(scores.assign(failed=scores.index < 4)) == "too many failures"
    assert judged(truth_broken=True) == "broken truth"
    assert judged(scores.assign(n_causal_tested=4)) == "no null taxon"
    assert judged(scores[:9]) == "undecided"
    assert judged(scores.assign(fdp=0.0)) == "controls"
    assert judged(scores.assign(fdp=scores.index < 1)) == "undecided"


def test_only_methods_that_control_the_fdr_and_find_something_are_ranked():
    verdicts = ["inflated", *["controls"] * 3, "undecided"]
    scenario = pd.DataFrame({"power": [0.9, 0.3, 0.5, 0, 0.8], "verdict": verdicts})
    ranks = with_power_ranks(scenario.assign(nominal_fdr=0.2))["power_rank"]
    np.testing.assert_array_equal(ranks, [NAN, 2, 1, NAN, NAN])
