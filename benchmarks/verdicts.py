"""How often the FDR's interval covers, and how often the control calls a truth broken.

python -m benchmarks.verdicts TEMPLATES REPLICATES.tsv
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import simlib
from benchmarks.tables import Rows, print_table
from simlib.campaign import Scenario
from simlib.campaign.control import check_truth
from simlib.campaign.dataset import replicates_of
from simlib.campaign.intervals import share_interval
from simlib.campaign.realised import null_slopes

SIZES = (10, 20, 50, 100, 200)
RESAMPLES = 1000
DATASETS = 2000
DEEPER: dict[str, Any] = {"effect": 0, "depth_ratio": 3}
LARGE: dict[str, Any] = {"effect": 3, "n_causal": 40}


def coverage(replicates: pd.DataFrame) -> Rows:
    """Each method's false discovery proportions in a scenario stand for a population."""
    cells = replicates.groupby(["campaign", "scenario", "nominal_fdr", "method"])["fdp"]
    rng = np.random.default_rng(1)
    yield ["Data sets", "Mean coverage", f"Lowest of {len(cells)}"]
    for size in SIZES:
        covered = []
        for _, shares in cells:
            drawn = rng.choice(shares.dropna(), (RESAMPLES, size))
            low, high = np.transpose([share_interval(campaign) for campaign in drawn])
            covered.append(np.mean((low <= shares.mean()) & (shares.mean() <= high)))
        yield [size, f"{np.mean(covered):.3f}", f"{min(covered):.3f}"]


def control(table: pd.DataFrame) -> Rows:
    yield ["Simulator", "Planting", "Design", *(f"{size} data sets" for size in SIZES)]
    for simulator, planting in (("local-copula", "implant"), ("midasim-parametric", "simulator")):
        model = simlib.fit(table, simulator)
        for name, settings in (("deeper cases", DEEPER), ("40 large effects", LARGE)):
            design = Scenario.parse({"n_samples": 200, "planting": planting} | settings)
            slopes = pd.concat(
                pd.DataFrame(null_slopes(one.dataset)).assign(replicate=one.number)
                for one in replicates_of(model, design, range(DATASETS), 1)
            )
            cells = []
            for size in SIZES:
                campaigns = slopes.groupby(slopes["replicate"] // size)
                broken = sum(check_truth(one)["truth_broken"] for _, one in campaigns)
                cells.append(f"{broken} of {len(campaigns)}")
            yield [simulator, planting, name, *cells]


if __name__ == "__main__":
    print_table(coverage(pd.read_csv(sys.argv[2], sep="\t")))
    print_table(control(simlib.read_table(Path(sys.argv[1], "ibd.tsv"))))
