"""A campaign's results in plain sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simlib.report.campaign import simulators
from simlib.report.campaign.results import Results, in_words
from simlib.report.words import counted, listed, setting, with_error

_NOTABLY_UNTESTED = 0.1


def of(results: Results, *, among_others: bool) -> Iterator[str]:
    settings = results.settings
    yield (
        f"The campaign {results.name} has {counted(len(settings.grid), 'scenario')} of "
        f"{counted(settings.replicates, 'data set')}, simulated from {listed(settings.template)} "
        f"by {listed(choice.label for choice in settings.simulator)}, and a nominal false "
        f"discovery rate (FDR) of {listed(map(setting, settings.fdr))}. {_signal(results)}"
    )
    for part in (_verdicts, _ranking, _failures, _untested, simulators.findings):
        for sentence in part(results):
            yield f"{results.name}: {sentence}" if among_others else sentence


def _signal(results: Results) -> str:
    if not results.has_effects:
        return "X1 changes no taxon, so every discovery is false."
    planted = results.effects[results.effects["requested"].notna()].set_index("scenario")
    seen = planted["realised"] > 2 * planted["realised_se"].fillna(0)
    seen |= planted["prevalence_change"] > 2 * planted["prevalence_change_se"].fillna(0)
    if not seen.all():
        names = in_words(results.grid)[planted.index[~seen]]
        where = f" ({'; '.join(names[:3])})" if names.iloc[0] else ""
        return (
            f"Warning: in {counted(len(names), 'scenario')}{where} the tested taxa show no clear "
            "trace of the requested effect, so the power there says little about the methods."
        )
    designs = {point.number: point.design.plain() for point in results.settings.grid}
    on_abundance = [designs[number].get("effect_on") != "prevalence" for number in planted.index]
    shares = (planted["realised_common"] / planted["requested"])[on_abundance].dropna()
    if shares.empty:
        return "The planted effects show in the data."
    span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (shares.min(), shares.max())))
    return f"Common causal taxa show {span} of the requested effect."


def _verdicts(results: Results) -> Iterator[str]:
    total, where = len(results.summary) // len(results.methods), results.where()
    cases = "scenarios" if len(results.settings.fdr) == 1 else "scenarios and levels"
    everywhere = " in every scenario" * (total > 1)
    controlling, open_cases = [], []
    inflated = []
    for name, rows in results.summary.groupby("method", sort=False):
        label, verdicts = results.label(str(name)), rows["verdict"]
        if (verdicts == "controls").all():
            controlling.append(label)
        elif (verdicts == "inflated").any():
            worst = rows.loc[rows.loc[verdicts == "inflated", "fdr"].idxmax()]
            count = f" in {(verdicts == 'inflated').sum()} of {total} {cases}" * (total > 1)
            place = f" ({where[worst.name]})" if total > 1 else ""
            inflated.append(
                f"{label} has an inflated FDR{count}, reaching "
                f"{with_error(worst['fdr'], worst['fdr_se'])}{place}.{_handicaps(results, worst)}"
            )
        elif (verdicts == "undecided").any():
            undecided = (verdicts == "undecided").sum()
            open_cases.append(label + f" ({undecided} of {total} {cases})" * (total > 1))
    if controlling:
        verb = "controls" if len(controlling) == 1 else "control"
        yield f"{listed(controlling)} {verb} the FDR{everywhere}."
    else:
        yield f"No method is shown to control the FDR{' throughout' * (total > 1)}."
    if open_cases:
        yield f"Undecided, and never inflated: {listed(open_cases)}. More replicates would tell."
    yield from inflated


def _handicaps(results: Results, row: pd.Series) -> str:
    """What the scenario asks that the method does not claim to give."""
    method = results.methods[row["method"]]
    design = results.settings.grid[row["scenario"] - 1].design.plain()
    hidden = design.get("confounder") == "hidden"
    confounded = bool(design.get("confounder_correlation"))
    facts = {
        " It tests relative abundance, which moves in unchanged taxa too.": (
            method.null == "relative" and pd.notna(row["power"])
        ),
        " It treats a subject's visits as independent.": (
            design.get("visits", 1) > 1 and not method.uses_subject
        ),
        " The confounder is hidden from every method there.": confounded and hidden,
        " It cannot adjust for the confounder.": (
            confounded and not hidden and not method.adjusts_for_covariates
        ),
    }
    return "".join(fact for fact, holds in facts.items() if holds)


def _ranking(results: Results) -> Iterator[str]:
    """By mean power, among the methods that control the FDR throughout."""
    summary = results.summary
    controls = (summary["verdict"] == "controls").groupby(summary["method"]).transform("all")
    for level in results.settings.fdr:
        at_level = np.isclose(summary["nominal_fdr"], level)
        methods = summary[controls & at_level & summary["power"].notna()].groupby("method")
        if not len(methods):
            continue
        power = methods["power"].mean().sort_values(ascending=False)
        error = methods["power_se"].agg(lambda errors: np.linalg.norm(errors) / len(errors))
        ranked = [f"{results.label(m)} {with_error(power[m], error[m])}" for m in power.index]
        at = f" at an FDR of {level:g}" * (len(results.settings.fdr) > 1)
        yield f"Mean power{at} of the methods that control the FDR: {listed(ranked)}."


def _failures(results: Results) -> Iterator[str]:
    datasets = counted(len(results.settings.grid) * results.settings.replicates, "data set")
    for name, rows in results.summary.groupby("method", sort=False):
        if failed := results.failed(str(name)):
            blocked = rows.loc[rows["verdict"] == "too many failures", "scenario"].nunique()
            outcome = f", which blocks its verdict in {counted(blocked, 'scenario')}"
            label = results.label(str(name))
            yield f"{label} failed on {failed:,} of {datasets}{outcome if blocked else ''}."


def _untested(results: Results) -> Iterator[str]:
    """A method that answers nothing controls the FDR, so the reader must be told."""
    for name, shares in results.summary.groupby("method", sort=False)["untested"]:
        if shares.max() >= _NOTABLY_UNTESTED:
            yield (
                f"Warning: {results.label(str(name))} gave no p- or q-value for "
                f"{'up to ' * (len(shares) > 1)}{shares.max():.0%} of the taxa. These are never "
                "discoveries, which lowers its power and can flatter its FDR."
            )
