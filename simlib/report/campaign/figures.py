"""The figures of a campaign, for a grid of any shape."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, NullFormatter

from simlib.campaign.summary import BROKEN
from simlib.da import METHODS
from simlib.report.campaign.results import Results, in_words
from simlib.report.section import Plate
from simlib.report.style import GUIDE, MARKERS, legend_below, look, panels, wrapped_panels
from simlib.report.words import counted

_ROWS_IN_A_FIGURE = 4
_MOST_FIGURES = 12
_MOST_PANELS = 12
_PLAIN_NUMBER = FuncFormatter(lambda value, _: f"{value:g}")
_AXIS_LABELS = {
    "effect": "Requested effect (natural log)",
    "n_samples": "Samples",
    "n_causal": "Causal taxa",
    "simulator": "Simulator",
}
_SCORE_LABELS = {"fdr": "False discovery rate", "power": "Power"}


def fdr_and_power(results: Results, across: str | None = None) -> Iterator[Plate]:
    """A row of panels for each combination of the settings that are not on the x axis."""
    name = "fdr-and-power" if across is None else f"fdr-and-power-by-{across}"
    title = "False discovery rate and power" + (f" by {across}" if across else "")
    across = across or _x_setting(results)
    scores = ["fdr", "power"] if results.has_effects else ["fdr"]
    facets = list(results.summary.groupby(results.where([across] if across else []), sort=False))
    pages = [facets[i : i + _ROWS_IN_A_FIGURE] for i in range(0, len(facets), _ROWS_IN_A_FIGURE)]
    datasets = counted(results.settings.replicates, "data set")
    for number, page in enumerate(pages[:_MOST_FIGURES], 1):
        size = (4.2, 3.0 if len(page) == 1 else 2.3)
        figure, axes = panels(len(page), len(scores), size, sharex=True, sharey="col")
        for row, (facet, summary) in zip(axes, page, strict=True):
            for axis, score in zip(row, scores, strict=True):
                _draw_score(axis, results, summary, score, across)
            row[0].set_title(textwrap.fill(str(facet), 55), loc="left", fontsize=9)
        for axis in axes[-1]:
            axis.set_xlabel(_AXIS_LABELS.get(across or "", across))
        highest = max(rows[["fdr_high", "nominal_fdr"]].max().max() for _, rows in facets)
        axes[0, 0].set_ylim(-0.02 * highest, 1.06 * highest)
        legend_below(figure, axes.flat)
        part = f" ({number} of {len(pages)})" * (len(pages) > 1)
        cut = " The grid's other scenarios are in the tables." * (number == _MOST_FIGURES)
        yield Plate(
            f"{results.name}-{name}" + f"-{number}" * (len(pages) > 1),
            title + part,
            "A method that keeps its promise stays at or below the dashed line, the nominal level. "
            + "Power is worth comparing only among such methods. " * results.has_effects
            + f"Bars are 95% intervals over {datasets}.{cut}",
            figure,
            pd.concat([rows for _, rows in page]),
        )


def _x_setting(results: Results) -> str | None:
    levels = results.grid.nunique().drop(["template", "simulator"], errors="ignore")
    if "effect" in levels:
        return "effect"
    return None if levels.empty else str(levels.idxmax())


def _draw_score(
    axis: Any, results: Results, summary: pd.DataFrame, score: str, across: str | None
) -> None:
    values = results.cells.loc[summary.index, across] if across else summary["method"]
    levels = pd.Series(values.unique())
    numbers = pd.to_numeric(levels, errors="coerce")
    on_a_scale = across is not None and numbers.notna().all()
    places = dict(zip(levels, numbers if on_a_scale else levels.index, strict=True))
    gap = np.diff(sorted(places.values())).min() if len(places) > 1 else 1
    # Side by side, so that no interval hides another.
    count = len(results.methods)
    step = min(0.04, 0.35 / count) if on_a_scale else min(0.15, 0.75 / count) * bool(across)
    for position, (method, rows) in enumerate(summary.groupby("method", sort=False)):
        x = values[rows.index].map(places) + gap * step * (position - (count - 1) / 2)
        rows = rows.loc[x.sort_values().index]
        axis.errorbar(
            x[rows.index],
            rows[score],
            [rows[score] - rows[f"{score}_low"], rows[f"{score}_high"] - rows[score]],
            linestyle="-" if on_a_scale else "none",
            elinewidth=0.9,
            label=results.label(str(method)) if across else None,
            **_look(results, str(method)),
        )
    for place in values[summary["verdict"] == BROKEN].map(places).unique():
        ends = place - gap / 2, place + gap / 2
        axis.axvspan(*ends, color=GUIDE, alpha=0.2, linewidth=0, label="Broken truth: no verdict")
    if score == "fdr":
        nominal = summary["nominal_fdr"].iloc[0]
        axis.axhline(nominal, color=GUIDE, linestyle="--", linewidth=1, label="Nominal level")
    else:
        axis.set_ylim(-0.02, 1.02)
    if summary[score].isna().all():
        axis.text(0.5, 0.5, "Nothing to score", color=GUIDE, ha="center", transform=axis.transAxes)
    labels = list(levels if across else levels.map(results.label))
    slanted = {"rotation": 30, "ha": "right"} if sum(len(text) + 2 for text in labels) > 50 else {}
    axis.set_xticks(list(places.values()), labels, **slanted)
    margin = gap * (0.3 if on_a_scale else 0.5)
    axis.set_xlim(min(places.values()) - margin, max(places.values()) + margin)
    axis.set_ylabel(_SCORE_LABELS[score])


def fdr_against_power(results: Results) -> Plate:
    summary = results.judged[results.judged["power"].notna()]
    levels = results.settings.fdr
    figure, axes = wrapped_panels(len(levels), size=(4.0, 3.2))
    for axis, level in zip(axes, levels, strict=True):
        rows_at_level = summary[np.isclose(summary["nominal_fdr"], level)]
        for method, rows in rows_at_level.groupby("method", sort=False):
            axis.errorbar(
                rows["fdr"],
                rows["power"],
                rows["power_se"],
                rows["fdr_se"],
                linestyle="none",
                elinewidth=0.6,
                alpha=0.85,
                label=results.label(str(method)),
                **_look(results, str(method)),
            )
        axis.axvline(level, color=GUIDE, linestyle="--", linewidth=1, label="Nominal level")
        axis.set(xlabel=_SCORE_LABELS["fdr"], ylabel="Power", xlim=(-0.02, 1), ylim=(-0.02, 1.02))
    legend_below(figure, axes)
    return Plate(
        f"{results.name}-fdr-against-power",
        "False discovery rate against power",
        "A point is one method in one scenario with a verdict, and bars are one standard error. "
        "The best methods lie high, and not to the right of the dashed line.",
        figure,
        summary,
    )


def calibration(results: Results) -> Plate:
    """From the scenarios with no effect if there are any, or else from the null taxa of all."""
    no_effect = results.effects.loc[results.effects["requested"].isna(), "scenario"]
    scenarios = list(no_effect if len(no_effect) else results.effects["scenario"])
    shown = [scenarios[i] for i in _spread(len(scenarios), _MOST_PANELS)]
    table = results.calibration
    table = table[table["scenario"].isin(shown)]
    table = table[table["nominal_fdr"] == results.summary["nominal_fdr"].iloc[0]]
    figure, axes = wrapped_panels(len(shown), size=(2.8, 2.6), sharey=True)
    broken = results.effects.set_index("scenario")["truth_broken"].to_dict()
    lowest = table["threshold"].min()
    for axis, scenario in zip(axes, shown, strict=True):
        for method, rows in table[table["scenario"] == scenario].groupby("method", sort=False):
            rows = rows[rows["rejected"] > 0]
            axis.errorbar(
                rows["threshold"],
                rows["rejected"],
                rows["rejected_se"],
                linewidth=1,
                elinewidth=0.6,
                label=results.label(str(method)),
                **_look(results, str(method)) | {"markersize": 3},
            )
        axis.plot([lowest, 1], [lowest, 1], "--", color=GUIDE, linewidth=1, label="Uniform")
        axis.set(xscale="log", yscale="log", ylim=(lowest / 10, 1.2))
        axis.set(xlabel="p-value threshold", ylabel="Share of null taxa at or below")
        title = in_words(results.grid)[scenario] + " (broken truth)" * broken[scenario]
        axis.set_title(textwrap.fill(title.strip(), 36), loc="left", fontsize=9)
        _plain_ticks(axis.xaxis, axis.yaxis)
    legend_below(figure, axes)
    source = (
        "These are the scenarios in which X1 changes nothing."
        if len(no_effect)
        else "The campaign has no global null (n_causal: 0), so these are the unchanged taxa of "
        "scenarios with effects, whose shares of the reads move when other taxa do."
    )
    cut = f" {len(shown)} of {len(scenarios)} scenarios are shown." * (len(shown) < len(scenarios))
    return Plate(
        f"{results.name}-calibration",
        "Calibration of p-values under the null",
        "Valid p-values follow the dashed line or lie below it; above it, a method rejects too "
        "often. These are its plain p-values, before any further rule for a discovery. "
        f"Bars are one standard error. {source}{cut}",
        figure,
        table,
    )


def run_time(results: Results) -> Plate:
    columns = ["scenario", "n_samples", "nominal_fdr", "method", "seconds", "seconds_se"]
    times = results.summary[columns]
    figure, [[axis]] = panels(1, 1, size=(5.6, 0.3 + 0.27 * len(results.methods)))
    for position, (method, rows) in enumerate(times.groupby("method", sort=False)):
        places = np.full(len(rows), position)
        style = {"linestyle": "none", "alpha": 0.8, **_look(results, str(method))}
        axis.errorbar(rows["seconds"], places, xerr=rows["seconds_se"], **style)
    axis.set_yticks(range(len(results.methods)), map(results.label, results.methods))
    axis.set(xlabel="Seconds for one data set", ylim=(len(results.methods) - 0.5, -0.5))
    if (seconds := times["seconds"].dropna()).any():
        decades = np.floor(np.log10(seconds.min())), np.floor(np.log10(seconds.max())) + 1
        axis.set(xscale="log", xlim=10.0 ** np.array(decades))
        _plain_ticks(axis.xaxis)
    return Plate(
        f"{results.name}-run-time",
        "Run time",
        "A point is the mean wall time in one scenario, on one thread, without the data sets that "
        "failed. A user's command is timed with its start-up; other methods without.",
        figure,
        times,
    )


def _look(results: Results, method: str) -> dict[str, Any]:
    """Users' methods get large hollow markers, which error bars cannot hide."""
    own = [name for name in results.methods if name not in METHODS]
    if method not in own:
        return look(method)
    marker = MARKERS[own.index(method) % len(MARKERS)]
    return look(method) | {"marker": marker, "markersize": 6, "markerfacecolor": "white"}


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _plain_ticks(*log_axes: Any) -> None:
    for axis in log_axes:
        axis.set_major_formatter(_PLAIN_NUMBER)
        axis.set_minor_formatter(NullFormatter())
