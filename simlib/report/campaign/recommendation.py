"""Which method to use on a template, and why."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simlib.campaign.summary import CONTROLS, FAILED, LEAST_POWER
from simlib.report.campaign.results import Results, surely_inflated
from simlib.report.words import counted, listed, span, with_error

_CLEARLY = 2  # standard errors


def of(results: Results) -> Iterator[str]:
    """One for each template and nominal level."""
    templates = {point.number: point.template for point in results.settings.grid}
    summary = results.summary
    parts = summary.groupby([summary["scenario"].map(templates), "nominal_fdr"], sort=False)
    for (template, level), rows in parts:
        judged = rows[rows.index.isin(results.judged.index)]
        text = f"For {template} at an FDR of {level:g}, {_advice(results, judged)}"
        if len(judged) and (left_out := rows["scenario"].nunique() - judged["scenario"].nunique()):
            text += f" This leaves out {counted(left_out, 'scenario')} with no verdicts."
        yield text


def _advice(results: Results, judged: pd.DataFrame) -> str:
    if judged.empty:
        return "no method can be recommended, since no scenario allows a verdict."
    standing = _standing(judged).rename(index=results.label)
    scenarios = judged["scenario"].nunique()
    where = f"in {'both' if scenarios == 2 else f'all {scenarios}'} scenarios"
    where = where if scenarios > 1 else "in the scenario tried"
    sound = standing["controls"] & ~standing["wrong_signs"]
    usable = standing[sound & (standing["power"] >= LEAST_POWER)]
    if standing["power"].isna().all():
        lead = "no method can be recommended: no scenario with a verdict tests a changed taxon."
        return " ".join([lead, *_objections(standing[~sound], 0)])
    if usable.empty:
        lead = f"no method can be recommended: none is shown to control the FDR {where} and find"
        return " ".join([f"{lead} the changed taxa.", *_objections(standing, 0)])

    name, best = usable.index[0], usable.iloc[0]
    text = (
        f"use {name}. It controls the FDR {where} (realised {best['fdr']}), and finds "
        f"{with_error(best['power'], best['power_se'])} of the changed taxa that are tested"
    )
    rivals = usable.iloc[1:]
    close = best["power"] - rivals["power"] <= _CLEARLY * np.hypot(
        best["power_se"], rivals["power_se"]
    )
    if len(behind := rivals[~close]):
        text += f", against {listed(f'{p:.2f} for {m}' for m, p in behind['power'].items())}"
    text += "."
    if close.any():
        text += f" {listed(rivals.index[close], 'or')} would do as well, within Monte Carlo error."
    return " ".join([text, *_objections(standing.drop(usable.index), best["power"])])


def _standing(judged: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, in falling order of mean power."""
    rows = {}
    for name, own in judged.groupby("method", sort=False):
        errors = own.loc[own["power"].notna(), "power_se"]
        wrong, found = own["wrong_sign"].mean(), (own["wrong_sign"] + own["power"]).mean()
        rows[name] = {
            "controls": (own["verdict"] == CONTROLS).all(),
            "inflated": surely_inflated(own),
            "failed": (own["verdict"] == FAILED).any(),
            "wrong_signs": wrong > max(LEAST_POWER, found * own["nominal_fdr"].iloc[0]),
            "fdr": span(own["fdr"], "{:.2f}"),
            "highest": own["fdr"].max(),
            "power": own["power"].mean(),
            "power_se": np.linalg.norm(errors) / max(len(errors), 1),
        }
    standing = pd.DataFrame.from_dict(rows, orient="index")
    return standing.sort_values("power", ascending=False, kind="stable")


def _objections(others: pd.DataFrame, power_to_beat: float) -> Iterator[str]:
    if len(inflated := others[others["inflated"]]):
        highest = (f"{name} {fdr:.2f}" for name, fdr in inflated["highest"].sort_values().items())
        yield f"Too many false discoveries, at their worst: {listed(highest)}."
    power, unexplained = others["power"], ~others["inflated"]
    # A method gets the first that holds.
    reasons = {
        "Too many failures": others["failed"],
        "Too many discoveries with the wrong sign": others["wrong_signs"],
        "Almost no power": power < LEAST_POWER,
        "Not shown to control the FDR, and no more powerful": power <= power_to_beat,
        "Worth more replicates, to decide their FDR": True,
    }
    for reason, holds in reasons.items():
        if (members := unexplained & holds).any():
            yield f"{reason}: {listed(others.index[members])}."
        unexplained = unexplained & ~members
