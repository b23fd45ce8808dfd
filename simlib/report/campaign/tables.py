"""The tables of a campaign."""

import pandas as pd

from simlib.campaign.control import LIMITS
from simlib.campaign.realised import COMMON, CONTROLLED
from simlib.campaign.scores import ALPHA, SCORES
from simlib.campaign.summary import (
    CONTROLS,
    FEWEST_REPLICATES,
    INFLATED,
    LEAST_POWER,
    MOST_FAILURES,
    TOLERATED,
    UNDECIDED,
)
from simlib.da import METHODS, Method
from simlib.report.campaign.results import Results, in_words
from simlib.report.section import Table
from simlib.report.words import NOTHING, listed, with_error

VERDICT_RULE = (
    "A method is inflated when the 95% interval of its FDR lies above the nominal level. "
    f"Otherwise it controls the FDR when the interval ends at or below {TOLERATED:g} times that "
    f"level, and is undecided when it does not, or with under {FEWEST_REPLICATES} data sets. There "
    "is no verdict where the truth is broken, where no taxon is null, or when over "
    f"{MOST_FAILURES:.0%} of the data sets failed."
)
CONTROL_RULE = (
    "A control that knows the truth divides each null taxon's count by the null taxa's sum, and "
    f"takes its slope on X1 in up to {CONTROLLED} data sets. The shift is the root mean square "
    "of the taxa's mean slopes, in standard errors of one data set, and p comes from flipping the "
    "data sets' signs. The truth is broken at a shift "
    + listed((f"over {shift} with p ≤ {level}" for shift, level in LIMITS), "or")
    + "."
)
_MOST_ROWS = 1000


def _means(frame: pd.DataFrame, name: str, digits: int = 2) -> list[str]:
    return [with_error(mean, se, digits) for mean, se in frame[[name, f"{name}_se"]].to_numpy()]


def _by_cell(results: Results, title: str, caption: str, columns: dict[str, object]) -> Table:
    named = {"Method": results.summary["method"].map(results.label)} | columns
    cells = pd.concat([results.cells, pd.DataFrame(named)], axis=1)
    cut = " Further rows are in da/summary.tsv." * (len(cells) > _MOST_ROWS)
    return Table(title, caption + cut, cells.head(_MOST_ROWS), folded=len(cells) > 12)


def methods(results: Results) -> Table:
    rows = []
    for name, summary in results.summary.groupby("method", sort=False):
        method, verdicts = results.methods[str(name)], summary["verdict"]
        judged = results.judged[results.judged["method"] == name]
        counts = {v.capitalize(): (verdicts == v).sum() for v in (CONTROLS, UNDECIDED, INFLATED)}
        rows.append(
            {
                "Method": method.label,
                **counts,
                "No verdict": len(verdicts) - sum(counts.values()),
                "Highest FDR": "".join(_means(judged.nlargest(1, "fdr"), "fdr")) or NOTHING,
                "Failed data sets": results.failed(str(name)),
                "What was run": _provenance(method, summary["loaded"].iloc[0]),
            }
        )
    caption = f"The number of scenarios with each verdict. {VERDICT_RULE}"
    return Table("Verdicts by method", caption, pd.DataFrame(rows))


def _provenance(method: Method, loaded: str | float) -> str:
    origin = "A textbook method." if method.name in METHODS else "Your own method."
    sentences = [
        f"Our rewrite of {method.follows}." if method.follows else origin,
        method.departures,
        f"It tests {method.null} abundance." * (method.null != "unstated"),
        f"It loaded {loaded}." * isinstance(loaded, str),
        "It ignores covariates." * (method.adjusts_for_covariates is False),
        "Its signs are not checked, which can flatter its power." * (not method.gives_direction),
    ]
    return " ".join(filter(None, sentences))


def verdicts(results: Results) -> Table:
    summary = results.summary
    limits = summary[["fdr_low", "fdr_high"]].to_numpy()
    return _by_cell(
        results,
        "Verdicts by scenario",
        "Means ± Monte Carlo standard errors. Only methods that control the FDR in a scenario, "
        f"with a power of {LEAST_POWER} or more, are ranked there.",
        {
            "Rewrite of": [results.methods[name].follows or NOTHING for name in summary["method"]],
            "Null": summary["null_hypothesis"],
            "FDR": _means(summary, "fdr"),
            "95% interval": [
                NOTHING if pd.isna(low) else f"{low:.3f} to {high:.3f}" for low, high in limits
            ],
            "Verdict": summary["verdict"],
            "Power": _means(summary, "power"),
            "Rank": [NOTHING if pd.isna(rank) else f"{rank:.0f}" for rank in summary["power_rank"]],
            "Failed": summary["failed"],
        },
    )


def further_scores(results: Results) -> Table:
    summary = results.summary
    return _by_cell(
        results,
        "Further scores",
        f"Type I error is the share of null taxa with p ≤ {ALPHA}. Overall power counts the "
        "causal taxa that the filter removed as missed. Wrong sign is the share of the tested "
        "causal taxa found in the wrong direction, which is no part of power. Bias is in natural "
        "logs, and negative when a method understates the requested effect.",
        {
            SCORES[name].label: _means(summary, name, SCORES[name].digits)
            for name in SCORES
            if SCORES[name].label
        },
    )


def failures(results: Results) -> Table:
    # Each level of the FDR lists the same data sets again.
    once = results.failures.groupby(["method", "error", "scenario"], sort=False)["datasets"].max()
    totals = once.groupby(["method", "error"], sort=False).sum()
    commonest = totals.sort_values(ascending=False).groupby("method").head(3).reset_index()
    return Table(
        "Failures",
        "The commonest errors of each method. All are in da/failures.tsv.",
        pd.DataFrame(
            {
                "Method": commonest["method"].map(results.label),
                "Data sets": commonest["datasets"],
                "Error": commonest["error"],
            }
        ),
    )


def _scenarios(results: Results, effects: pd.DataFrame) -> list[str]:
    return list(in_words(results.grid)[effects["scenario"]].replace("", "all"))


def control(results: Results) -> Table:
    effects = results.effects.head(_MOST_ROWS)
    untold = effects["null_shift"].isna() | (results.settings.replicates < FEWEST_REPLICATES)
    cells = {
        "Shift of the null taxa": effects["null_shift"].map("{:.2f}".format, na_action="ignore"),
        "p": effects["null_shift_p"].map("{:.2g}".format, na_action="ignore"),
        "Truth": effects["truth_broken"]
        .map({True: "broken", False: "holds"})
        .mask(untold & ~effects["truth_broken"], "not checked"),
    }
    table = pd.DataFrame({"Scenario": _scenarios(results, effects)} | cells).fillna(NOTHING)
    return Table("Are the null taxa null?", CONTROL_RULE, table, folded=len(table) > 12)


def realised(results: Results) -> Table:
    effects = results.effects[results.effects["requested"].notna()].head(_MOST_ROWS)
    cells = {
        "Scenario": _scenarios(results, effects),
        "Requested": [f"{size:.2f}" for size in effects["requested"]],
        "Common taxa": effects["n_common"].map("{:.1f}".format).to_numpy(),
        "Realised, common": _means(effects, "realised_common"),
        "Rarer taxa": effects["n_rarer"].map("{:.1f}".format).to_numpy(),
        "Realised, rarer": _means(effects, "realised_rarer"),
        "Realised, all tested": _means(effects, "realised"),
        "Change in prevalence": _means(effects, "prevalence_change", 3),
        "Share that pass the filter": _means(effects, "share_tested"),
    }
    return Table(
        "Requested and realised effects",
        "Means over the causal taxa that pass the filter, with their number in a data set, "
        "positive in the requested direction. The realised effect is the change, per unit of X1, "
        "in the log of a taxon's count over the summed counts of the null taxa. It should be near "
        f"the requested one for common taxa (in {COMMON:.0%} of samples or more). In rarer taxa "
        "zeros dilute it, and part of the effect may show as a change in prevalence. An effect on "
        "prevalence alone is requested in log odds.",
        pd.DataFrame(cells),
    )
