"""A campaign's results in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from simlib.campaign.realised import COMMON
from simlib.campaign.summary import (
    CONTROLS,
    FAILED,
    FEWEST_REPLICATES,
    INFLATED,
    LEAST_POWER,
    NO_NULL,
    TOLERATED,
    UNDECIDED,
)
from simlib.report.campaign import causes, simulators
from simlib.report.campaign.results import Results, in_words, surely_inflated
from simlib.report.words import counted, listed, setting, span, with_error

_NOTABLY_UNTESTED = 0.1
_NOTABLY_WRONG = 0.01
_ENOUGH_TO_CONTROL = 100


def of(results: Results, *, among_others: bool) -> Iterator[str]:
    settings = results.settings
    yield (
        f"The campaign {results.name} has {counted(len(settings.grid), 'scenario')} of "
        f"{counted(settings.replicates, 'data set')}, simulated from {listed(settings.template)} "
        f"by {listed(choice.label for choice in settings.simulator)}, and a nominal false "
        f"discovery rate (FDR) of {listed(map(setting, settings.fdr))}."
    )
    for part in (_truth, _signal, _verdicts, _failures, _warnings, simulators.findings):
        for sentence in part(results):
            yield f"{results.name}: {sentence}" if among_others else sentence


def _naming(results: Results, scenarios: pd.Series) -> str:
    names = in_words(results.grid)[scenarios.unique()]
    more = "; and others" * (len(names) > 3)
    where = f" ({'; '.join(names[:3])}{more})" if names.iloc[0] else ""
    return f"{counted(len(names), 'scenario')}{where}"


def _truth(results: Results) -> Iterator[str]:
    effects, summary = results.effects, results.summary
    if len(broken := effects[effects["truth_broken"]]):
        designs = [results.settings.grid[number - 1].design for number in broken["scenario"]]
        blame = "Unless the design is your own, that is likely chance: try another seed."
        if any(one.planting == "simulator" for one in designs):
            blame = "The fault is the simulation's. Use planting: implant."
        yield (
            f"The truth is broken in {_naming(results, broken['scenario'])}, so no method gets a "
            "verdict there: a control that knows which taxa are null finds that they differ, by "
            f"{span(broken['null_shift'], '{:.2f}')} standard errors. {blame}"
        )
    elif results.settings.replicates >= FEWEST_REPLICATES and effects["null_shift"].notna().any():
        yield "A control that knows the truth finds no difference that matters among the null taxa."
    passed = effects.loc[~effects["truth_broken"], "scenario"]
    unsafe = any(results.settings.grid[n - 1].design.planting == "simulator" for n in passed)
    if unsafe and results.settings.replicates < _ENOUGH_TO_CONTROL:
        yield (
            f"Warning: with under {_ENOUGH_TO_CONTROL} data sets the control can miss a truth that "
            "planting: simulator has broken, so an inflated FDR may be the simulation's fault."
        )
    empty = summary["taxa_tested"] == 0
    if len(bare := summary.loc[empty, "scenario"]):
        yield (
            f"No taxon passes the prevalence filter in {_naming(results, bare)}, so no method was "
            "run there. Lower min_prevalence, or raise the depth."
        )
    if len(without := summary.loc[(summary["verdict"] == NO_NULL) & ~empty, "scenario"]):
        yield (
            f"Every tested taxon changes in {_naming(results, without)}, so no discovery can be "
            "false, and the FDR gets no verdict there."
        )


def _signal(results: Results) -> Iterator[str]:
    if not results.has_effects:
        yield "X1 changes no taxon, so every discovery is false."
        return
    planted = results.effects[results.effects["requested"].notna()]
    seen = planted["realised"] > 2 * planted["realised_se"].fillna(0)
    seen |= planted["prevalence_change"] > 2 * planted["prevalence_change_se"].fillna(0)
    # With no null taxon there is nothing to measure the effect against.
    seen |= planted["realised"].isna() & (planted["share_tested"] > 0)
    if not seen.all():
        yield (
            f"Warning: in {_naming(results, planted.loc[~seen, 'scenario'])} the tested taxa show "
            "no clear trace of the requested effect, so the power there says little about the "
            "methods."
        )
    designs = [results.settings.grid[number - 1].design.plain() for number in planted["scenario"]]
    planted = planted[[design.get("effect_on") != "prevalence" for design in designs]]
    parts = []
    for group, which in (("common", f"in {COMMON:.0%} of the samples or more"), ("rarer", "rarer")):
        shares = (planted[f"realised_{group}"] / planted[f"requested_{group}"]).dropna()
        if len(shares):
            count = span(planted[f"n_{group}"], "{:.1f}")
            parts.append(f"{count} are {which}, and show {span(shares, '{:.0%}')}")
    if parts:
        parts[0] += " of the requested effect"
        parts.append(f"{span(planted['n_untested'], '{:.1f}')} fall under the prevalence filter")
        yield f"Of an average data set's causal taxa, {'; '.join(parts)}."


def _verdicts(results: Results) -> Iterator[str]:
    for name, rows in results.judged.groupby("method", sort=False):
        who, verdicts = results.credited(str(name)), rows["verdict"]
        if (verdicts == INFLATED).any():
            yield f"{who} has an inflated FDR{_inflation(results, rows)}"
        elif (verdicts == CONTROLS).all():
            yield f"{who} controls the FDR{_control(results, rows)}"
        elif (verdicts == UNDECIDED).any():
            count, worst, place = _worst(results, rows, UNDECIDED, "fdr_high")
            yield (
                f"{who} is not shown to control the FDR{count}. It was "
                f"{with_error(worst['fdr'], worst['fdr_se'])}{place}, and could be as high as "
                f"{worst['fdr_high']:.2f}. More replicates would narrow this."
            )


def _worst(
    results: Results, rows: pd.DataFrame, verdict: str, by: str
) -> tuple[str, pd.Series, str]:
    """How many of a method's rows have the verdict, the worst of them, and where that is."""
    chosen = rows[rows["verdict"] == verdict]
    worst, where = chosen.loc[chosen[by].idxmax()], results.where()
    cases = "scenarios" if len(results.settings.fdr) == 1 else "scenarios and levels"
    count = f" in {len(chosen)} of {len(rows)} {cases}" * (len(rows) > 1)
    return count, worst, f" ({where[worst.name]})" * bool(where[worst.name])


def _inflation(results: Results, rows: pd.DataFrame) -> str:
    count, worst, place = _worst(results, rows, INFLATED, "fdr")
    text = f"{count}, reaching {with_error(worst['fdr'], worst['fdr_se'])}{place}."
    if not surely_inflated(rows):
        return f"{text} Among {len(rows)} verdicts, chance could explain that."
    return " ".join([text, *causes.of(results, worst)])


def _control(results: Results, rows: pd.DataFrame) -> str:
    text = " in every scenario" * (len(rows) > 1)
    if len(results.judged) < len(results.summary):
        text = " wherever there is a verdict"
    if (rows["fdr"] > rows["nominal_fdr"]).any():
        text += f", to within the tolerated {TOLERATED:g} times the level"
    power = rows["power"].dropna()
    if len(power) and power.max() < LEAST_POWER:
        if rows["wrong_sign"].max() >= _NOTABLY_WRONG:
            return f"{text}, but finds almost nothing with the right sign."
        return f"{text}, but only by finding almost nothing."
    return text + f", with a power of {span(power, '{:.2f}')}" * bool(len(power)) + "."


def _failures(results: Results) -> Iterator[str]:
    datasets = counted(len(results.settings.grid) * results.settings.replicates, "data set")
    for name, rows in results.summary.groupby("method", sort=False):
        if failed := results.failed(str(name)):
            blocked = rows.loc[rows["verdict"] == FAILED, "scenario"].nunique()
            outcome = f", which blocks its verdict in {counted(blocked, 'scenario')}"
            label = results.label(str(name))
            yield f"{label} failed on {failed:,} of {datasets}{outcome if blocked else ''}."


def _warnings(results: Results) -> Iterator[str]:
    """What a verdict of control would hide."""
    for name, rows in results.summary.groupby("method", sort=False):
        label, up_to = results.label(str(name)), "up to " * (len(rows) > 1)
        if (untested := rows["untested"].max()) >= _NOTABLY_UNTESTED:
            yield (
                f"Warning: {label} gave no p- or q-value for {up_to}{untested:.0%} of the taxa. "
                "These are never discoveries, which lowers its power and can flatter its FDR."
            )
        if (wrong := rows["wrong_sign"].max()) >= _NOTABLY_WRONG:
            yield (
                f"Warning: {label} found {up_to}{wrong:.0%} of the tested causal taxa with the "
                "wrong sign. These count neither as power nor as false discoveries."
            )
