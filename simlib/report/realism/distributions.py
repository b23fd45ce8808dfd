"""Distributions over samples: diversity, and distance to the centroid."""

import numpy as np

from simlib.realism.tables import DISTANCES
from simlib.report import style
from simlib.report.realism.study import TemplateResults
from simlib.report.section import Plate

_ALPHA = {"richness": "Richness (taxa present)", "shannon": "Shannon diversity"}


def centroid_distances(results: TemplateResults) -> Plate:
    samples, heights = results.samples, np.linspace(0, 1, 201)
    columns = [f"centroid_{distance}" for distance in DISTANCES]
    quantiles = samples.groupby("simulator", sort=False)[columns].quantile(heights)
    figure, axes = style.panels(1, 2, size=(3.8, 3.0), sharey=True)
    for axis, column, distance in zip(axes[0], columns, DISTANCES.values(), strict=True):
        real = samples.loc[samples["simulator"] == "real", column]
        axis.ecdf(real, color=style.REAL, linewidth=2, label=results.label("real"), zorder=3)
        for position, name in enumerate(results.simulators):
            marks = (10 + 4 * position, 40)  # staggered, so that close curves stay legible
            curve = quantiles.loc[name, column]
            axis.plot(
                curve, heights, label=results.label(name), markevery=marks, **results.look(name)
            )
        axis.set(title=distance, xlabel="Distance to the centroid")
    axes[0, 0].set_ylabel("Share of samples within that distance")
    style.legend_below(figure, axes.flat)
    return Plate(
        f"{results.name}_centroid",
        "Spread of samples around their centroid",
        "Cumulative distributions of each sample's distance to the centroid of its own table, with "
        "replicates pooled. A curve to the left of the black one means that simulated samples are "
        "too alike, and a steeper curve that they lack typical and outlying samples.",
        figure,
        quantiles.rename_axis(["simulator", "share_within"]).reset_index(),
    )


def alpha_diversity(results: TemplateResults) -> Plate:
    samples, names = results.samples, ["real", *results.simulators]
    figure, axes = style.panels(1, 2, size=(3.8, 0.4 + 0.34 * len(names)), sharey=True)
    percentiles = samples.groupby("simulator", sort=False)[list(_ALPHA)].quantile(
        np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    )
    for axis, (column, title) in zip(axes[0], _ALPHA.items(), strict=True):
        for row, name in enumerate(names):
            low, first, median, third, high = percentiles.loc[name, column]
            axis.plot([low, high], [row, row], color=results.colour(name))
            axis.barh(row, third - first, 0.55, left=first, color=results.colour(name), zorder=2)
            axis.plot(median, row, "o", color="white", markeredgecolor=results.colour(name))
            if name == "real":
                axis.axvspan(first, third, color=style.GUIDE, alpha=0.18, linewidth=0)
                axis.axvline(median, color=style.GUIDE, linewidth=0.8, zorder=1)
        axis.set_xlabel(title)
    axes[0, 0].set_yticks(range(len(names)), map(results.label, names))
    axes[0, 0].invert_yaxis()
    return Plate(
        f"{results.name}_alpha",
        "Diversity within samples",
        "Dots are medians, boxes hold the middle half of the samples and lines the middle 95%, "
        "with replicates pooled. The grey band repeats the real box. Look at the spread as well as "
        "the centre: many simulators get the mean right and make all samples alike.",
        figure,
        percentiles.rename_axis(["simulator", "quantile"]).reset_index(),
    )
