"""An answer in words. `row` is a row of the table of answers."""

import math
from collections.abc import Mapping
from typing import Any

from simlib.campaign.summary import TOLERATED
from simlib.da.method import R_SQUARED, STANDARDISED
from simlib.power import answer as status
from simlib.power.settings import TABLE_METHOD, Question
from simlib.report.words import counted, listed, with_error

Row = Mapping[str, Any]


def percent(share: float) -> str:
    # Simulation can show neither certainty nor impossibility.
    return "over 99%" if share > 0.995 else "under 1%" if share < 0.005 else f"{share:.0%}"


def sentence(question: Question, row: Row) -> str:
    """The answer, or why there is none."""
    if row["status"] != status.ANSWERED:
        return _refusal(question, row)
    aim = _purpose(question, row)
    if question.unknown == "power":
        interval = f"{percent(row['power_low'])} to {percent(row['power_high'])}"
        return (
            f"{_groups(row)} gives {percent(row['power'])} power (95% interval {interval}) {aim}."
        )
    interval = "" if question.unknown == "effect" else f" (95% interval {_size_interval(row)})"
    least = " Nothing smaller was tried." if row["smallest_tried"] else ""
    return f"{_groups(row)}{interval} gives {100 * question.power:g}% power {aim}.{least}"


def checks(question: Question, row: Row) -> str:
    """What fresh studies of the design showed."""
    power = with_error(row["power"], row["power_se"], 3)
    text = f"In {row['replicates']:,} fresh simulated studies, power was {power} (standard error)"
    null = with_error(row["null_rejection"], row["null_rejection_se"], 3)
    if question.test.level == "community":
        return (
            f"{text}, and the effect amounted to {implied(question, row)}. At zero effect the "
            f"rejection rate was {null}."
        )
    fdr, limit = with_error(row["fdr"], row["fdr_se"], 3), f"{TOLERATED * question.fdr:g}"
    verdict = {
        "controls": f"the method controls its FDR, to within the tolerated {limit}",
        "undecided": "too few studies to tell whether the method controls its FDR",
        "no null taxon": "no unchanged taxon was tested, so that says nothing of the method",
    }[row["verdict"]]
    return (
        f"{text} and the realised FDR {fdr}: {verdict}. At zero effect, the rate of studies with "
        f"any discovery was {null}."
    )


def implied(question: Question, row: Row) -> str:
    if question.test.effect_scale == R_SQUARED:
        return f"an R² of {row['implied_effect']:.2g}"
    if question.test.effect_scale != STANDARDISED:
        return f"a mean of {row['implied_effect']:.3g} ({question.test.effect_scale})"
    varies = " (root mean square)" * (not (question.taxa or question.group or question.glv))
    return f"a standardised difference of {row['implied_effect']:.2f}{varies}"


def recruitment(question: Question, row: Row) -> str:
    return (
        f"These numbers allow for {100 * question.dropout:g}% drop-out, at random: "
        f"{row['n_analysed']:,.0f} of {row['n_samples']:,.0f} participants are analysed."
    )


def change(question: Question, row: Row) -> str:
    """The effect as a noun, with its interval if it is what was sought."""
    name = question.effect_name
    size, interval = row[name], ""
    if question.unknown == "effect" and not math.isnan(size):
        high = row[f"{name}_high"]
        high = f"over {row['largest_tried']:.3g}" if math.isinf(high) else f"{high:g}"
        interval = f" (95% interval {row[f'{name}_low']:g} to {high})"
    if question.by_fold_change:
        return "a change" if math.isnan(size) else f"a fold change of {size:g}{interval}"
    kind = "assumed effect" if question.glv else "listed changes"
    kind = "shrunken pilot effects" if question.group else kind
    is_plain = math.isnan(size) or (size == 1 and not interval)
    return f"the {kind}" if is_plain else f"{size:g} times{interval} the {kind}"


def _purpose(question: Question, row: Row) -> str:
    return f"to {_aim(question, row)}, {_analysis(question)}{_sequencing(question, row)}"


def _aim(question: Question, row: Row) -> str:
    what = f"detect {change(question, row)}"
    if question.glv is not None:
        return f"{what} on the node {row['node']!r}"
    if question.group is not None:
        return what
    count = len(question.taxa) if question.taxa else question.n_changed
    return f"{what} in {count:,} {'taxon' if count == 1 else 'taxa'}"


def _analysis(question: Question) -> str:
    if question.test.level == "taxon":
        return f"with {question.test.label} at an FDR of {question.fdr:g}"
    return f"with {question.test.label} at a level of {question.alpha:g}"


def _sequencing(question: Question, row: Row) -> str:
    reads = f"{row['depth']:,} reads a sample"
    if question.glv is None:
        return f" and {reads}"
    return f", {counted(row['visits'], 'visit')} up to time {row['duration']:g} and {reads}"


def _groups(row: Row) -> str:
    if row["n_cases"] == row["n_controls"]:
        return f"{row['n_cases']:,.0f} per group"
    groups = listed(f"{row[f'n_{name}']:,.0f} {name}" for name in ("cases", "controls"))
    return f"A study of {groups}"


def _size_interval(row: Row) -> str:
    groups, unit = (2, "") if row["n_cases"] == row["n_controls"] else (1, " in all")
    high = row["n_samples_high"] / groups
    high = f"over {row['largest_tried'] // groups:,.0f}" if math.isinf(high) else f"{high:,.0f}"
    return f"{row['n_samples_low'] / groups:,.0f} to {high}{unit}"


def _refusal(question: Question, row: Row) -> str:
    target = f"{100 * question.power:g}% power"
    if question.unknown == "effect":
        unit = "a fold change of" if question.by_fold_change else "an effect scale of"
        where = f"{unit} {row['tried']:.3g} in {row['n_samples']:,.0f} participants"
        limit = f"{unit} {row['largest_tried']:.3g}"
    else:
        where = f"{row.get('tried', row['n_samples']):,.0f} participants in all"
        limit = f"{row.get('largest_tried', 0):,.0f} participants in all"
    aim = _purpose(question, row)
    if row["status"] == status.UNREACHED:
        best = f"{percent(row['power'])}, at {where}"
        return (
            f"{target} is not reached up to {limit}, {aim}. The most was {best}."
            f"{_obstacles(question, row)}"
        )
    if row["status"] == status.FAILED:
        problem = f"failed in {row['failed']:,} of {row['replicates']:,} studies ({row['error']})"
    elif row["status"] == status.INFLATED:
        problem = f"does not hold its FDR, which is {with_error(row['fdr'], row['fdr_se'], 3)}"
    else:
        rate = with_error(row["null_rejection"], row["null_rejection_se"], 3)
        problem = f"reports a finding at a rate of {rate} when nothing has changed"
    advice = "Choose another method."
    if question.test.level == "taxon" and question.method != TABLE_METHOD:
        advice = f"The method {TABLE_METHOD} is slower, and held its FDR best in our trials."
    return f"No number is given for a study {aim}. At {where}, the method {problem}. {advice}"


def _obstacles(question: Question, row: Row) -> str:
    text, advice = "", "Plan for a larger effect, or raise max_samples."
    if question.unknown == "effect":
        advice = "Plan for more participants."
    if question.test.level == "taxon" and question.method != TABLE_METHOD:
        advice += f" The method {TABLE_METHOD} often has more power."
    if question.test.level == "taxon":
        if (lost := 1 - row["power"] / max(row["power_tested"], 1e-9)) > 0.1 and row["power"]:
            text += f" There, about {lost:.0%} of changed taxa fall under the prevalence filter."
            advice = "Sequence deeper, lower min_prevalence, or plan for commoner taxa."
        if row["verdict"] == status.INFLATED:
            text += f" The FDR is inflated there too: {with_error(row['fdr'], row['fdr_se'], 3)}."
    return f"{text} {advice}"
