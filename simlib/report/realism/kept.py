"""The properties that each simulator keeps, and how well fitted distributions fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import (
    EngFormatter,
    Formatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    StrMethodFormatter,
)

from simlib.realism.properties import CORRELATED_TAXA, PROPERTIES
from simlib.report import style
from simlib.report.realism.study import TemplateResults
from simlib.report.section import Plate, Table
from simlib.report.words import with_error

_DOTS = {"s": 4, "linewidths": 0, "alpha": 0.6, "rasterized": True}


def table(results: TemplateResults) -> Table:
    properties = results.published("properties")
    cells = {}
    for name, own in properties.groupby("simulator", sort=False):
        own = own.set_index("property").loc[list(PROPERTIES)]
        cells["Real"] = [with_error(value, np.nan, 3) for value in own["real"]]
        cells[results.label(name)] = [
            with_error(row.simulated, row.simulated_se, 3) for row in own.itertuples()
        ]
    frame = pd.DataFrame(cells, index=list(PROPERTIES.values())).T
    return Table(
        "Properties kept",
        "Means over replicates with standard errors: the nearer to the first row, the better. The "
        "prevalence error is the mean absolute difference over taxa, and includes sampling noise. "
        "The variance ratio is the median over taxa of variance / mean², simulated over real. The "
        "mean-variance slope is on log scales. The share of correlation kept is the slope of "
        f"simulated on real Spearman correlations among the {CORRELATED_TAXA} most prevalent taxa. "
        "A copy would keep them all, so the ranking does not use them.",
        frame.rename_axis("Simulator").reset_index(),
    )


def scatters(results: TemplateResults) -> Plate:
    taxa, pairs = results.raw("taxa"), results.raw("pairs")
    samples = results.samples.query("replicate == 1")[["simulator", "depth", "richness"]]
    real = samples[samples["simulator"] == "real"]
    figure, axes = style.panels(
        len(results.simulators), 4, size=(2.35, 1.85), sharex="col", sharey="col"
    )
    for name, (prevalence, variance, correlation, richness) in zip(
        results.simulators, axes, strict=True
    ):
        own, own_pairs, own_samples = (f[f["simulator"] == name] for f in (taxa, pairs, samples))
        dots = _DOTS | {"color": results.colour(name)}
        grey = _DOTS | {"color": style.REAL, "alpha": 0.45}
        prevalence.scatter(own["real_prevalence"], own["simulated_prevalence"], **dots)
        for source, look in (("real", grey), ("simulated", dots)):
            seen = own[own[f"{source}_variance"] > 0]
            variance.scatter(
                *np.log10(seen[[f"{source}_mean", f"{source}_variance"]].T.values), **look
            )
        correlation.scatter(own_pairs["real"], own_pairs["simulated"], **dots | {"s": 2})
        richness.scatter(real["depth"], real["richness"], **grey | {"s": 7})
        richness.scatter(own_samples["depth"], own_samples["richness"], **dots | {"s": 7})
        prevalence.annotate(
            results.label(name).replace(" (", "\n(").replace(", ", ",\n"),
            (0, 0.5),
            (-46, 0),
            "axes fraction",
            "offset points",
            rotation=90,
            ha="right",
            va="center",
            multialignment="center",
            fontweight="bold",
            fontsize=8,
        )
        for axis in (prevalence, correlation):
            _diagonal(axis)
        for axis, text in zip(
            (prevalence, variance, correlation, richness),
            ("Simulated", "log10 variance", "Simulated", "Richness"),
            strict=True,
        ):
            axis.set_ylabel(text)
    titles = "Prevalence", "Mean and variance", "Taxon-taxon correlation", "Richness and depth"
    captions = "Real", "log10 mean proportion", "Real", "Depth (reads)"
    for top, bottom, title, caption in zip(axes[0], axes[-1], titles, captions, strict=True):
        top.set_title(title)
        bottom.set_xlabel(caption)
    _log_x(axes[-1, 3], EngFormatter(sep=""))
    numbers = {"taxa": taxa, "pairs of taxa": pairs, "samples": samples}
    return Plate(
        f"{results.name}_properties",
        "Properties kept, in one replicate",
        "A row for each simulator. A point is a taxon in the first two columns, a pair of common "
        "taxa in the third and a sample in the fourth. Points should follow the diagonal, or cover "
        "the black real ones. A flat cloud of correlations means that taxa are simulated as if "
        "independent.",
        figure,
        pd.concat(numbers, names=["points"])
        .reset_index(0)
        .drop(columns="replicate", errors="ignore"),
    )


def fitted_marginals(results: TemplateResults) -> Iterator[Plate]:
    """A figure for each simulator that states its taxa's distributions."""
    curves, prevalences = results.raw("exceedance"), results.raw("fitted_prevalence")
    if curves.empty:
        return
    for name, own in curves.groupby("simulator", sort=False):
        prevalence = prevalences[prevalences["simulator"] == name]
        figure, axes = style.panels(2, 3, size=(2.8, 2.4))
        first, *others = axes.flat
        first.scatter(
            prevalence["observed"], prevalence["fitted"], color=results.colour(name), **_DOTS
        )
        first.set(title="Prevalence of all taxa", xlabel="Observed", ylabel="Fitted")
        _diagonal(first)
        taxa = list(own.groupby("abundance_rank"))
        for axis, (rank, taxon) in zip(others, taxa, strict=False):
            x = taxon["proportion"]
            axis.step(x, taxon["observed"], where="post", color=style.REAL, label="Observed")
            axis.plot(
                x,
                taxon["fitted"],
                color=results.colour(name),
                label=f"Fitted by {results.label(name)}",
            )
            axis.set_title(f"{taxon['label'].iloc[0]}\nRank {rank} by abundance", fontsize=9)
            axis.set(xlabel="Proportion", ylabel="Share of samples above")
            _log_x(axis, StrMethodFormatter("{x:g}"))
        for spare in others[len(taxa) :]:
            spare.remove()
        style.legend_below(figure, others[:1])
        numbers = {"prevalence": prevalence, "distribution": own}
        yield Plate(
            f"{results.name}_fit_{name}",
            f"Fitted against observed distributions: {results.label(name)}",
            "The first panel sets each taxon's fitted prevalence, at the real depths, against the "
            "observed one. The others show the share of samples in which a taxon exceeds a "
            "proportion, for taxa at fixed ranks of mean abundance. Where the curves part, the "
            "fitted family cannot take the taxon's shape, such as two modes.",
            figure,
            pd.concat(numbers, names=["panel"]).reset_index(0),
        )


def _diagonal(axis: Any) -> None:
    axis.axline((0, 0), slope=1, color=style.GUIDE, linewidth=0.8, zorder=0)


def _log_x(axis: Any, labels: Formatter) -> None:
    """Matplotlib's own labels are math text, which the report turns off."""
    axis.set_xscale("log")
    low, high = axis.get_xlim()
    span = high / low
    steps = (1, 2, 5) if span < 12 else (1, 3) if span < 100 else (1,)
    axis.xaxis.set_major_locator(MaxNLocator(3) if span < 3 else LogLocator(subs=steps, numticks=5))
    axis.xaxis.set_major_formatter(labels)
    axis.xaxis.set_minor_locator(NullLocator())
