"""The properties that each simulator keeps."""

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter

from simlib.realism.properties import CORRELATED_TAXA, PROPERTIES
from simlib.report import style
from simlib.report.realism.results import TemplateResults
from simlib.report.section import Plate, Table
from simlib.report.words import with_error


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
        dots = style.DOTS | {"color": results.colour(name)}
        grey = style.DOTS | {"color": style.REAL, "alpha": 0.45}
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
            style.diagonal(axis)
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
    style.log_x(axes[-1, 3], EngFormatter(sep=""))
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
