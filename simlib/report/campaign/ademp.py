"""A campaign in the form that reviewers of simulation studies expect, generated from its config."""

from collections.abc import Iterator
from string import Formatter

from simlib.campaign.designs import Design
from simlib.campaign.scores import ALPHA
from simlib.report.campaign.results import Results
from simlib.report.campaign.tables import CONTROL_RULE, VERDICT_RULE
from simlib.report.section import Paragraph
from simlib.report.words import counted, listed, setting

CITATION = (
    "Morris TP, White IR, Crowther MJ (2019). Using simulation studies to evaluate statistical "
    "methods. Statistics in Medicine 38:2074-2102."
)


def paragraphs(results: Results) -> Iterator[Paragraph]:
    settings = results.settings
    designs = [point.design for point in settings.grid]
    yield Paragraph(
        "To measure the false discovery rate and power of "
        f"{counted(len(results.methods), 'method')} on counts that resemble "
        f"{listed(settings.template)}.",
        "Aims",
    )
    yield Paragraph(_data(results, designs), "Data-generating mechanisms")
    yield Paragraph(
        "For each taxon, whether X1 changes its absolute abundance or its presence, and the "
        "natural-log fold change per unit of X1. A taxon that only X2, measurement bias or the "
        "growth of other taxa moves is null.",
        "Estimands",
    )
    yield Paragraph(_methods(results, designs), "Methods")
    yield Paragraph(
        "The FDR is the mean over data sets of false discoveries over discoveries, counted as 0 "
        "when there are none. Power is the share found, with the right sign, of the causal taxa "
        "that pass the prevalence filter; those that it removes are left out, and count as missed "
        "only in the overall power. A missing p-value is never a discovery. A data set on which a "
        "method fails has no discoveries for power, and is left out of the other scores: the FDR, "
        f"the chance of any false discovery, the type I error at {ALPHA}, the area under the "
        "precision-recall curve, the bias of the effect and the run time. Each mean has its Monte "
        "Carlo standard error, and the FDR and power have Gaffke's interval for a bounded mean, "
        f"in a beta approximation. {VERDICT_RULE} {CONTROL_RULE}",
        "Performance measures",
    )
    for choice in settings.simulator:
        if choice.model_class.departures:
            yield Paragraph(choice.model_class.departures, f"{choice.label}, against the original")


def _values(designs: list[Design], key: str) -> str:
    return listed(dict.fromkeys(setting(getattr(design, key)) for design in designs), "or")


def _data(results: Results, designs: list[Design]) -> str:
    settings = results.settings
    holding: dict[str, list[Design]] = {}
    for design in designs:
        for sentence in design.describe():
            holding.setdefault(sentence, []).append(design)
    sentences = [
        f"Counts come from {listed((choice.label for choice in settings.simulator), 'or')}, "
        f"fitted to {listed(settings.template, 'or')}."
    ]
    for sentence, where in holding.items():
        keys = [key for _, key, _, _ in Formatter().parse(sentence) if key]
        filled = sentence.format(**{key: _values(where, key) for key in keys})
        share = f" (in {len(where)} of {len(designs)} scenarios)" * (len(where) < len(designs))
        sentences.append(f"{filled.removesuffix('.')}{share}.")
    sentences.append(
        f"The full grid has {counted(len(designs), 'scenario')}, each with "
        f"{counted(settings.replicates, 'data set')}."
    )
    return " ".join(sentences)


def _methods(results: Results, designs: list[Design]) -> str:
    methods = results.methods.values()
    sentences = [
        "All methods see the same data sets, filtered to the taxa present in a share of at least "
        f"{_values(designs, 'min_prevalence')} of the samples, and call discoveries from their "
        f"q-values at {listed(map(setting, results.settings.fdr))}."
    ]
    groups = {
        f"Null of {null} abundance": [m for m in methods if m.null == null]
        for null in ("absolute", "relative")
    }
    groups["Null not stated"] = [m for m in methods if m.null == "unstated"]
    plain = [design.plain() for design in designs]
    if any(design.get("confounder") == "adjusted" for design in plain):
        groups["Unable to adjust for X2"] = [
            m for m in methods if m.adjusts_for_covariates is False
        ]
    if any(design.get("visits", 1) > 1 for design in plain):
        groups["Treating visits as independent"] = [m for m in methods if m.uses_subject is False]
    named = (
        f"{name}: {listed(m.label for m in group)}." for name, group in groups.items() if group
    )
    if rewritten := [f"{m.label} follows {m.follows}" for m in methods if m.follows]:
        sentences.append(f"Published methods are simlib's rewrites: {listed(rewritten)}.")
    return " ".join([*sentences, *named])
