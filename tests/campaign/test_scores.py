import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score

from simlib.campaign.scores import null_rejections, score_replicates, taxon_tallies
from simlib.campaign.summary import share_interval, summarise, verdict, with_power_ranks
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
        "true_effect": np.tile([1.0, -1.0, 0, 0], 3),
        "effect": [0.5, -0.7, 0, 0, 1, -1, 0, 0, *[NAN] * 4],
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
    hypotheses = pd.DataFrame(columns).assign(q=1.0, effect=0.0, true_effect=0.0)
    expected = list(map(average_precision_score, causal, -np.nan_to_num(p, nan=2)))
    np.testing.assert_allclose(
        score_replicates(Trials(runs, hypotheses), LINDA, 0.2)["auprc"], expected
    )


def test_the_interval_is_students_unless_nothing_was_seen():
    values = np.random.default_rng(1).beta(1, 3, 200)
    assert share_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert share_interval(np.zeros(10)) == pytest.approx(stats.binomtest(0, 10).proportion_ci())


@pytest.mark.parametrize(
    ("low", "high", "failed", "expected"),
    [
        (0.201, 0.24, 0, "inflated"),
        (0.2, 0.25, 0.05, "controls"),
        (0.1, 0.251, 0, "undecided"),
        (NAN, NAN, 0, "undecided"),
        (0.0, 0.1, 0.051, "too many failures"),
    ],
)
def test_verdicts(low, high, failed, expected):
    assert verdict(low, high, 0.2, failed) == expected


def test_only_methods_that_control_the_fdr_are_ranked():
    scenario = pd.DataFrame(
        {"power": [0.9, 0.3, 0.5, 0.8], "verdict": ["inflated", *["controls"] * 2, "undecided"]}
    ).assign(nominal_fdr=0.2)
    np.testing.assert_array_equal(with_power_ranks(scenario)["power_rank"], [NAN, 2, 1, NAN])
