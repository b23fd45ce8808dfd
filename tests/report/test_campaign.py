"""The report's sentences and tables on a campaign, from made-up summaries."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.lines import Line2D
from scipy import stats

from simlib import InputError
from simlib.campaign.scores import SCORES
from simlib.campaign.summary import verdict, with_power_ranks
from simlib.config.campaigns import CampaignSettings
from simlib.own.choice import declared
from simlib.report.campaign import (
    Results,
    ademp,
    figures,
    findings,
    recommendation,
    section,
    simulators,
    tables,
)
from simlib.report.section import Plate, Table

SIGNS = ("wrong_sign", "confounded_excess", "false_with_share")
OTHER_SCORES = {"seconds", "taxa_tested", *SCORES} - {"power", "untested", *SIGNS}
OWN = {"name": "mine", "command": ["true", "{output}"]}


def results_of(fdrs, *, powers=0.5, realised=0.9, broken=False, design_effect=1, **settings):
    """`fdrs` and the other scores run over scenarios, levels, then methods. Every error is 0.01."""
    scores = {name: settings.pop(name, 0) for name in ("failed", "untested", *SIGNS)}
    campaign = CampaignSettings.parse({"template": "gut", "methods": "linda"} | settings)
    requested = pd.Series({point.number: point.design.effect or np.nan for point in campaign.grid})
    effects = requested.rename_axis("scenario").reset_index(name="requested")
    for name in ("realised", "realised_common", "prevalence_change", "share_tested"):
        effects[name], effects[f"{name}_se"] = effects["requested"] * realised, 0.01
    effects = effects.assign(realised_rarer=effects["requested"] / 2, realised_rarer_se=0.01)
    effects = effects.assign(requested_common=requested.array, requested_rarer=requested.array)
    effects = effects.assign(n_common=1.5, n_rarer=6, n_untested=2.5, design_effect=design_effect)
    effects = effects.assign(truth_broken=broken, null_shift=0.4, null_shift_p=0.01)

    methods = [declared(choice) for choice in campaign.methods]
    summary = pd.DataFrame(
        {"scenario": point.number, "method": method.name, "null_hypothesis": method.null}
        | {"nominal_fdr": level}
        for point, level, method in product(campaign.grid, campaign.fdr, methods)
    )
    summary = summary.assign(
        fdr=fdrs, power=powers, replicates=100, n_samples=100, loaded=None, **scores
    )
    summary.loc[requested[summary["scenario"]].isna().to_numpy(), "power"] = np.nan
    for score in ("fdr", "power", *SIGNS):
        summary[f"{score}_se"] = 0.01
        summary[f"{score}_low"] = summary[score] - 0.02
        summary[f"{score}_high"] = summary[score] + 0.02
    for score in OTHER_SCORES:
        summary[[score, f"{score}_se"]] = 0.1, 0.01
    summary["inflation_p"] = stats.norm.sf(summary["fdr"], summary["nominal_fdr"], 0.01)
    summary["verdict"] = [
        "too many failures"
        if row.failed > 5
        else verdict(row.fdr_low, row.fdr_high, row.nominal_fdr)
        for row in summary.itertuples()
    ]
    broken_rows = summary["scenario"].isin(effects.loc[effects["truth_broken"], "scenario"])
    summary.loc[broken_rows, "verdict"] = "broken truth"
    summary = pd.concat(with_power_ranks(rows) for _, rows in summary.groupby("scenario"))

    calibration = summary[["scenario", "method", "nominal_fdr"]].merge(
        pd.DataFrame({"threshold": [0.05, 0.5], "rejected": [0.06, 0.5], "rejected_se": 0.01}),
        how="cross",
    )
    failures = summary.query("failed > 0").assign(error="broke", datasets=lambda rows: rows.failed)
    return Results("study", campaign, summary, effects, calibration, failures)


def told(*arguments, **settings):
    return " ".join(findings.of(results_of(*arguments, **settings), among_others=False))


def advised(*arguments, **settings):
    return " ".join(recommendation.of(results_of(*arguments, **settings)))


def test_the_most_powerful_method_that_always_controls_the_fdr_is_recommended():
    text = advised(
        [0.1, 0.1, 0.1, 0.1, 0.1, 0.15, 0.4, 0.01],
        powers=[0.2, 0.3, 0.9, 0, 0.4, 0.7, 0.9, 0],
        methods=["linda", "locom", "wilcoxon", "ancombc"],
        effect=[1, 2],
    )
    assert text == (
        "For gut at an FDR of 0.2, use LOCOM. It controls the FDR in both scenarios (realised "
        "0.10 to 0.15), and finds 0.50 ± 0.01 of the changed taxa that are tested, against 0.30 "
        "for LinDA. Too many false discoveries, at their worst: Wilcoxon 0.40. Almost no power: "
        "ANCOM-BC."
    )


def test_a_lead_within_monte_carlo_error_is_a_tie():
    text = advised(0.1, powers=[0.5, 0.51], methods=["linda", "locom"])
    assert "use LOCOM" in text
    assert "LinDA would do as well" in text


def test_each_template_and_level_gets_its_own_advice():
    both = {"template": ["gut", "skin"], "fdr": [0.05, 0.2], "methods": "locom"}
    texts = recommendation.of(results_of([0.1, 0.1, 0.02, 0.4], **both))
    assert ["use LOCOM" in text for text in texts] == [False, True, True, False]


@pytest.mark.parametrize("case", [{"powers": 0}, {"effect": 0}, {"broken": True}, {"failed": 30}])
def test_control_alone_earns_no_recommendation(case):
    assert "use LinDA" in advised(0.1)
    assert "no method can be recommended" in advised(0.1, **case)


def test_control_without_power_is_no_praise():
    assert "controls the FDR, but only by finding almost nothing." in told(0.0, powers=0)
    assert "controls the FDR, to within the tolerated 1.25 times" in told(0.21)


def test_an_open_verdict_is_not_called_control():
    results = results_of([0.1, 0.21], effect=[1, 2])
    results.summary.loc[1, ["verdict", "fdr_high"]] = "undecided", 0.4
    text = " ".join(findings.of(results, among_others=True))
    assert "is not shown to control the FDR in 1 of 2 scenarios." in text
    assert "It was 0.21 ± 0.01 (effect = 2), and could be as high as 0.40." in text
    assert "controls" not in text
    assert "Worth more replicates, to decide their FDR: LinDA." in next(recommendation.of(results))


def test_one_narrow_inflation_among_many_verdicts_may_be_chance():
    assert "chance could explain" in told([0.1, 0.1, 0.222], effect=[1, 2, 3])
    assert "chance could explain" not in told([0.1, 0.1, 0.25], effect=[1, 2, 3])


def test_a_broken_truth_blames_no_method():
    results = results_of([0.1, 1.0], depth_ratio=[1, 3], broken=[False, True], planting="simulator")
    text = " ".join(findings.of(results, among_others=False))
    assert "The truth is broken in 1 scenario (depth_ratio = 3)" in text
    assert "Use planting: implant." in text
    assert "The fault is the simulation's" not in told(0.1, broken=True)
    assert "inflated" not in text
    assert "leaves out 1 scenario" in next(recommendation.of(results))
    row = tables.methods(results).cells.iloc[0]
    assert (row["No verdict"], row["Highest FDR"]) == (1, "0.10 ± 0.01")
    assert tables.control(results).cells["Truth"].tolist() == ["holds", "broken"]
    axis = next(figures.fdr_and_power(results)).figure.axes[0]
    assert [patch.get_label() for patch in axis.patches] == ["Broken truth: no verdict"]
    assert figures.fdr_against_power(results).numbers["fdr"].tolist() == [0.1]


def test_a_weak_control_does_not_vouch_for_the_simulators_own_planting():
    assert "control can miss" in told(0.5, planting="simulator", replicates=20)
    assert "control can miss" not in told(0.5, planting="simulator") + told(0.5, replicates=20)


def test_a_verdict_names_what_the_method_follows():
    results = results_of(0.5, methods=["ancombc2", "wilcoxon", OWN])
    text = " ".join(findings.of(results, among_others=False))
    assert "ANCOM-BC2 2.6.1, our rewrite of ANCOMBC 2.6.1, has an inflated FDR" in text
    paper, textbook, own = tables.methods(results).cells["What was run"]
    assert paper.startswith(f"Our rewrite of ANCOMBC 2.6.1. {declared('ancombc2').departures}")
    assert "rewrite" not in textbook + own


VISITS = {"visits": 4, "design_effect": 2}
CONFOUNDED = {"confounder_correlation": 0.5, "confounded_excess": 0.3}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, None),
        ({"methods": "lm-log"}, None),
        ({"methods": "lm-log", "false_with_share": 0.9}, "relative abundance, which is what it"),
        ({"visits": 4}, None),
        (VISITS, "visits as independent, and null taxa's slopes have 2.0 times the variance"),
        (VISITS | {"methods": "linda-mixed"}, None),
        (VISITS | {"methods": OWN}, None),
        (VISITS | {"methods": OWN | {"uses_subject": False}}, "visits as independent"),
        ({"confounder_correlation": 0.5, "methods": "wilcoxon"}, None),
        ({"confounded_excess": 0.3, "methods": "wilcoxon"}, None),
        (CONFOUNDED, None),
        ({"false_with_share": 0.9, "depth_ratio": 3}, None),
        (CONFOUNDED | {"confounder": "hidden"}, "X2, which is hidden from every method"),
        (CONFOUNDED | {"methods": "wilcoxon"}, "0.30 higher in the null taxa changed by X2, for"),
        (CONFOUNDED | {"methods": OWN | {"adjusts_for_covariates": False}}, "it does not adjust."),
    ],
)
def test_a_cause_is_named_only_where_the_results_show_it(settings, cause):
    before, _, after = told(0.5, **settings).partition("reaching 0.50 ± 0.01.")
    assert before.endswith("has an inflated FDR, ")
    assert cause in after if cause else not after


def test_a_scenario_without_the_inflation_is_pointed_out():
    assert told([0.1, 0.5], depth_ratio=[1, 3]).endswith("With depth_ratio = 1 it is 0.10 ± 0.01.")
    assert "With" not in told([0.4, 0.5], depth_ratio=[1, 3])
    assert "With" not in told([0.1, 0.5], depth_ratio=[1, 3], failed=[90, 0])


def test_the_signal_is_reported_with_its_taxa_and_its_absence_is_a_warning():
    text = told(0.1, effect=[1, 2], realised=[0.8, 0.9])
    assert "1.5 are in 90% of the samples or more, and show 80% to 90% of the requested" in text
    assert "6.0 are rarer, and show 50%; 2.5 fall under the prevalence filter." in text
    assert "Warning: in 1 scenario (effect = 2)" in told(0.1, effect=[1, 2], realised=[0.9, 0])
    assert "X1 changes no taxon" in told(0.1, effect=0)
    assert "the requested effect" not in told(0.1, effect_on="prevalence")


def test_wrong_signs_are_reported():
    assert "found 40% of the tested causal taxa with the wrong sign" in told(0.1, wrong_sign=0.4)


def test_a_method_that_often_points_the_wrong_way_is_not_recommended():
    pair = {"methods": ["linda", "locom"], "powers": [0.5, 0.3]}
    assert "use LinDA" in advised(0.1, wrong_sign=[0.02, 0], **pair)
    text = advised(0.1, wrong_sign=[0.4, 0], **pair)
    assert "use LOCOM" in text
    assert text.endswith("Too many discoveries with the wrong sign: LinDA.")
    assert "finds almost nothing with the right sign" in told(0.1, powers=0, wrong_sign=0.8)


def test_unchecked_signs_are_disclosed():
    zinq, linda = tables.methods(results_of(0.1, methods=["zinq", "linda"])).cells["What was run"]
    assert "signs are not checked" in zinq and "signs are not checked" not in linda


def test_without_a_measure_of_power_the_advice_still_warns():
    text = advised([0.1, 0.5] * 2, effect=[0, 1], broken=[False, True], methods=["linda", "locom"])
    assert "no scenario with a verdict tests a changed taxon. Too many false" in text
    assert "LOCOM 0.50" in text and "LinDA" not in text


def test_a_filter_that_leaves_nothing_is_named():
    results = results_of([0.1, np.nan], min_prevalence=[0.2, 1])
    results.summary.loc[1, ["taxa_tested", "verdict"]] = 0, "no null taxon"
    text = " ".join(findings.of(results, among_others=False))
    assert "No taxon passes the prevalence filter in 1 scenario (min_prevalence = 1)" in text
    assert "Every tested taxon" not in text


def test_failures_are_counted_and_block_the_verdict():
    text = told(0.1, effect=[1, 2], failed=[2, 30])
    assert "failed on 32 of 200 data sets, which blocks its verdict in 1 scenario." in text
    assert "controls" not in text


def test_a_failed_data_set_counts_once_over_the_levels():
    results = results_of(0.01, fdr=[0.05, 0.2], failed=30)
    sentence = "LinDA failed on 30 of 100 data sets, which blocks its verdict in 1 scenario."
    assert sentence in findings.of(results, among_others=False)
    assert tables.failures(results).cells["Data sets"].tolist() == [30]
    assert tables.methods(results).cells["Failed data sets"].tolist() == [30]


def test_a_method_that_answers_nothing_does_not_pass_unnoticed():
    assert "Warning: LinDA gave no p- or q-value for 100% of the taxa" in told(0.0, untested=1.0)
    assert "Warning" not in told(0.0, untested=0.01)


def test_simulators_are_measured_against_implantation():
    results = results_of(
        [0.1, 0.4, 0.3, 0.3, 0.1, 0.36],
        simulator=["implant", "midasim", "dirichlet-multinomial"],
        methods=["linda", "locom"],
    )
    assert list(simulators.findings(results)) == [
        "The FDR differs between the simulators, beyond Monte Carlo error, in 2 of 2 comparisons. "
        "It differs most for LinDA: 0.10 under Implantation and 0.30 under MIDASim.",
        "Power shows no significant difference between the simulators in 2 comparisons.",
        "One simulator shows control where another shows inflation for LinDA.",
        "Mean distance of the FDR from that on real samples with implants: Dirichlet-multinomial "
        "0.02 and MIDASim 0.15. Monte Carlo error alone averages up to 0.01.",
    ]
    gaps, changed = (item.cells for item in simulators.comparison(results) if type(item) is Table)
    assert gaps.iloc[0, :3].tolist() == ["MIDASim", "0.15", "0.05"]
    assert changed[["Method", "MIDASim", "Reversed"]].to_numpy().tolist() == [
        ["LinDA", "inflated", "yes"],
        ["LOCOM", "inflated", "no"],
    ]


def test_the_test_between_two_simulators_is_the_z_test():
    results = results_of([0.1, 0.13], simulator=["implant", "midasim"])
    z = 0.03 / (2**0.5 * 0.02 / stats.norm.ppf(0.975))
    assert simulators.difference_p(results, "fdr").item() == pytest.approx(2 * stats.norm.sf(z))


def test_simulators_that_agree_or_give_no_fdr():
    both = {"simulator": ["implant", "midasim"]}
    assert "The FDR shows no significant difference" in told(0.1, **both)
    assert "The FDR differs" in told([0.3, 1.0], **both)
    assert "Mean distance" not in told(np.nan, failed=100, **both)
    assert "simulators" not in told(0.1)


def test_an_own_method_cannot_take_the_label_of_another():
    own = {"name": "LinDA", "command": ["true", "{output}"]}
    assert "LinDA controls" in told(0.1, methods=[own])
    with pytest.raises(InputError, match="Two methods would be 'LinDA'"):
        results_of(0.1, methods=["linda", own])


def test_the_description_follows_the_grid():
    results = results_of(0.1, n_samples=[100, 200], visits=[1, 4], methods=["linda", "wilcoxon"])
    text = " ".join(paragraph.text for paragraph in ademp.paragraphs(results))
    assert "A data set has 100 or 200 samples." in text
    assert "gives 4 samples, with a latent correlation of 0.5 (in 2 of 4 scenarios)." in text
    assert "Unable to adjust for X2: Wilcoxon." in text


def test_the_main_figure_shows_the_summarys_numbers():
    items = section([results_of([0.3, 0.1], powers=[0.8, 0.4], effect=[2, 1])]).items
    plates = [item for item in items if isinstance(item, Plate)]
    assert len(plates) == 4
    fdr, power = (axis.lines[0].get_xydata().tolist() for axis in plates[0].figure.axes)
    assert (fdr, power) == ([[1, 0.1], [2, 0.3]], [[1, 0.4], [2, 0.8]])


def test_own_methods_have_markers_of_their_own():
    own = [{"name": f"own{i}", "command": ["true", "{output}"]} for i in range(5)]
    axis = next(figures.fdr_and_power(results_of(0.1, methods=own))).figure.axes[0]
    markers = {bars.lines[0].get_marker() for bars in axis.containers}
    assert len(markers & set(Line2D.filled_markers)) == 5


def test_a_method_that_always_fails_still_gets_a_report():
    results = results_of([0.1, np.nan], failed=[0, 100], methods=["linda", "locom"])
    results.summary.loc[1, ["seconds", "seconds_se", "untested"]] = np.nan
    cells = {item.title: item.cells for item in section([results]).items if type(item) is Table}
    assert cells["Failures"].to_numpy().tolist() == [["LOCOM", 100, "broke"]]
    assert cells["Verdicts by method"]["No verdict"].tolist() == [0, 1]
