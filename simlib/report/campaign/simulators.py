"""Does the conclusion depend on the simulator? Implantation into real samples is the yardstick."""

import math
from collections.abc import Iterator

import pandas as pd

from simlib.report.campaign import figures
from simlib.report.campaign.results import Results
from simlib.report.section import Item, Table
from simlib.report.words import counted, listed


def _yardstick(results: Results) -> str | None:
    choices = results.settings.simulator
    return next((choice.label for choice in choices if choice.model_class.reuses_samples), None)


def _side_by_side(results: Results, column: str) -> pd.DataFrame:
    """A row for each method and scenario, and a column for each simulator."""
    long = pd.DataFrame(
        {
            "Method": results.summary["method"].map(results.label),
            "Scenario": results.where(["simulator"]).replace("", "all"),
            "simulator": results.cells["simulator"],
            "value": results.summary[column],
        }
    )
    wide = long.pivot(index=["Method", "Scenario"], columns="simulator", values="value")
    return wide[long["simulator"].unique()].rename_axis(columns=None)


def _changed(results: Results) -> tuple[pd.DataFrame, pd.Series]:
    """The verdicts that differ between simulators, and which of them are reversed."""
    verdicts = _side_by_side(results, "verdict")
    changed = verdicts[verdicts.nunique(axis=1) > 1]
    return changed, (changed == "controls").any(axis=1) & (changed == "inflated").any(axis=1)


def _gaps(results: Results, yardstick: str) -> pd.DataFrame:
    gaps: dict[str, pd.Series] = {}
    for score in ("fdr", "power"):
        wide = _side_by_side(results, score)
        difference = wide.drop(columns=yardstick).sub(wide[yardstick], axis=0)
        gaps |= {score: difference.abs().mean(), f"{score}_signed": difference.mean()}
    return pd.DataFrame(gaps)


def findings(results: Results) -> Iterator[str]:
    if "simulator" not in results.grid:
        return
    changed, reversed_ = _changed(results)
    total = len(results.summary) // len(results.settings.simulator)
    methods = changed.index.get_level_values("Method")[reversed_].unique()
    sentence = f"The simulators agree on {total - len(changed)} of {counted(total, 'verdict')}."
    if reversed_.any():
        sentence += (
            f" In {reversed_.sum()}, one shows control and another inflation: {listed(methods)}."
        )
    elif len(changed):
        sentence += " None is reversed, so the differences may be Monte Carlo error."
    yield sentence
    if (yardstick := _yardstick(results)) is None:
        return
    if len(gaps := _gaps(results, yardstick)["fdr"].dropna().sort_values()):
        ordered = listed(f"{name} {gap:.2f}" for name, gap in gaps.items())
        chance = _distance_by_chance(results, yardstick)
        floor = f" Monte Carlo error alone would give about {chance:.2f}." * bool(chance > 0)
        yield f"Mean distance of the FDR from that on real samples with implants: {ordered}.{floor}"


def _distance_by_chance(results: Results, yardstick: str) -> float:
    """The mean absolute difference of two independent estimates of the same FDR."""
    variances = _side_by_side(results, "fdr_se") ** 2
    summed = variances.drop(columns=yardstick).add(variances[yardstick], axis=0)
    return float(((2 / math.pi * summed) ** 0.5).mean().mean())


def comparison(results: Results) -> Iterator[Item]:
    if "simulator" not in results.grid:
        return
    yield from figures.fdr_and_power(results, across="simulator")
    if (yardstick := _yardstick(results)) is not None:
        names = ["FDR, distance", "FDR, difference", "Power, distance", "Power, difference"]
        gaps = _gaps(results, yardstick).set_axis(names, axis=1)
        yield Table(
            "Each simulator against implantation",
            f"{yardstick} edits real samples, so it is the yardstick. Distance is the mean "
            "absolute difference from it over methods and scenarios, Monte Carlo error included. "
            "A positive difference means that the simulator gives higher figures.",
            gaps.map("{:.2f}".format, na_action="ignore").reset_index(names="Simulator"),
        )
    changed, reversed_ = _changed(results)
    if len(changed):
        cells = changed.assign(Reversed=reversed_.map({True: "yes", False: "no"}))
        yield Table(
            "Verdicts that change with the simulator",
            "A verdict is reversed when one simulator shows control and another inflation. A "
            "change to or from undecided may be Monte Carlo error.",
            cells.sort_values("Reversed", ascending=False, kind="stable").reset_index(),
            folded=len(cells) > 24,
        )
