"""The report's sentences and tables on a campaign, from made-up summaries."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.lines import Line2D

from simlib import InputError
from simlib.campaign.summary import verdict, with_power_ranks
from simlib.config.campaigns import CampaignSettings
from simlib.config.methods import declared
from simlib.report.campaign import Results, ademp, figures, findings, section, simulators, tables
from simlib.report.section import Plate, Table

OTHER_SCORES = ("power_all", "any_false", "type1_error", "auprc", "bias", "seconds")


def results_of(fdrs, *, powers=0.5, failed=0, untested=0.0, realised=0.9, **settings):
    """`fdrs` and the other scores run over scenarios, levels, then methods. Every error is 0.01."""
    campaign = CampaignSettings.parse({"template": "gut", "methods": "linda"} | settings)
    methods = [declared(choice) for choice in campaign.methods]
    summary = pd.DataFrame(
        {"scenario": point.number, "method": method.name, "null_hypothesis": method.null}
        | {"nominal_fdr": level}
        for point, level, method in product(campaign.grid, campaign.fdr, methods)
    )
    summary = summary.assign(fdr=fdrs, power=powers, failed=failed, untested=untested)
    summary = summary.assign(replicates=100, n_samples=100)
    for score in ("fdr", "power"):
        summary[f"{score}_se"] = 0.01
        summary[f"{score}_low"] = summary[score] - 0.02
        summary[f"{score}_high"] = summary[score] + 0.02
    for score in OTHER_SCORES:
        summary[[score, f"{score}_se"]] = 0.1, 0.01
    summary["verdict"] = [
        verdict(row.fdr_low, row.fdr_high, row.nominal_fdr, row.failed / 100)
        for row in summary.itertuples()
    ]
    summary = pd.concat(with_power_ranks(rows) for _, rows in summary.groupby("scenario"))

    requested = pd.Series({point.number: point.design.effect or np.nan for point in campaign.grid})
    summary.loc[requested[summary["scenario"]].isna().to_numpy(), "power"] = np.nan
    effects = requested.rename_axis("scenario").reset_index(name="requested")
    for name in ("realised", "realised_common", "prevalence_change", "share_tested"):
        effects[name], effects[f"{name}_se"] = effects["requested"] * realised, 0.01
    calibration = summary[["scenario", "method", "nominal_fdr"]].merge(
        pd.DataFrame({"threshold": [0.05, 0.5], "rejected": [0.06, 0.5], "rejected_se": 0.01}),
        how="cross",
    )
    failures = summary.query("failed > 0").assign(error="broke", datasets=lambda rows: rows.failed)
    return Results("study", campaign, summary, effects, calibration, failures)


def told(*arguments, **settings):
    return " ".join(findings.of(results_of(*arguments, **settings), among_others=False))


def test_only_methods_that_control_the_fdr_everywhere_are_ranked():
    text = told(
        [0.1, 0.1, 0.1, 0.1, 0.1, 0.15, 0.4, 0.21],
        powers=[0.2, 0.3, 0.9, 0.1, 0.4, 0.7, 0.9, 0.1],
        methods=["linda", "locom", "wilcoxon", "ancombc"],
        effect=[1, 2],
    )
    assert "LinDA, LOCOM and ANCOM-BC control the FDR in every scenario." in text
    assert "FDR: LOCOM 0.50 ± 0.01, LinDA 0.30 ± 0.01 and ANCOM-BC 0.10 ± 0.01." in text
    assert "inflated FDR in 1 of 2 scenarios, reaching 0.40 ± 0.01 (effect = 2)." in text


def test_an_open_verdict_is_not_called_control():
    results = results_of([0.1, 0.1], effect=[1, 2])
    results.summary.loc[1, "verdict"] = "undecided"
    text = " ".join(findings.of(results, among_others=True))
    assert "study: No method is shown to control the FDR throughout." in text
    assert "Undecided, and never inflated: LinDA (1 of 2 scenarios)." in text
    assert "Mean power" not in text


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        ({}, ""),
        ({"methods": "wilcoxon", "effect": 0}, ""),
        ({"methods": "lm-log"}, "It tests relative abundance, which moves in unchanged taxa too."),
        ({"visits": 4}, "It treats a subject's visits as independent."),
        ({"visits": 4, "methods": "linda-mixed"}, ""),
        ({"confounder_correlation": 0.5}, ""),
        (
            {"confounder_correlation": 0.5, "confounder": "hidden"},
            "The confounder is hidden from every method there.",
        ),
        (
            {"confounder_correlation": 0.5, "methods": "wilcoxon", "effect": 0},
            "It cannot adjust for the confounder.",
        ),
    ],
)
def test_inflation_comes_with_what_the_method_never_promised(settings, ending):
    assert told(0.5, **settings).partition("reaching 0.50 ± 0.01.")[2].strip() == ending


def test_the_signal_is_reported_and_its_absence_is_a_warning():
    assert "show 80% to 90% of the requested" in told(0.1, effect=[1, 2], realised=[0.8, 0.9])
    assert "Warning: in 1 scenario (effect = 2)" in told(0.1, effect=[1, 2], realised=[0.9, 0])
    assert "X1 changes no taxon" in told(0.1, effect=0)
    assert "of the requested effect" not in told(0.1, effect_on="prevalence")


def test_failures_are_counted_and_block_the_ranking():
    text = told(0.1, effect=[1, 2], failed=[2, 30])
    assert "failed on 32 of 200 data sets, which blocks its verdict in 1 scenario." in text
    assert "Mean power" not in text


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
        "The simulators agree on 1 of 2 verdicts. In 1, one shows control and another inflation: "
        "LinDA.",
        "Mean distance of the FDR from that on real samples with implants: Dirichlet-multinomial "
        "0.02 and MIDASim 0.15. Monte Carlo error alone would give about 0.01.",
    ]
    gaps, changed = (item.cells for item in simulators.comparison(results) if type(item) is Table)
    assert gaps.iloc[0, :3].tolist() == ["MIDASim", "0.15", "0.05"]
    assert changed[["Method", "MIDASim", "Reversed"]].to_numpy().tolist() == [
        ["LinDA", "inflated", "yes"]
    ]


def test_simulators_that_agree_or_give_no_fdr():
    both = {"simulator": ["implant", "midasim"]}
    assert "agree on 1 of 1 verdict. Mean" in told(0.1, **both)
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
