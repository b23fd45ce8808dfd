"""LDM-clr: a permutation test of each taxon's log-ratio slope against the median slope."""

import numpy as np

from simlib.arrays import Floats, Ints
from simlib.da.method import Method
from simlib.da.permutation import (
    SequentialTest,
    exceedances,
    residuals,
    row_medians,
    shuffles,
    until_ended,
)
from simlib.da.problem import Columns, Problem, on_arrays
from simlib.diversity import centred_log_ratio


class Statistics:
    """Squared distances of the taxa's projections from their median, for any order of samples."""

    def __init__(self, problem: Problem) -> None:
        self.data = residuals(centred_log_ratio(problem.counts + 0.5), problem.nuisance)
        x = residuals(problem.x, problem.nuisance)
        self.length = np.linalg.norm(x)
        self.direction = x / self.length

    def __call__(self, orders: Ints, taxa: Ints) -> Floats:
        """Permutations by taxa. The median is over all taxa, whichever are asked for."""
        projections = self.direction.take(orders) @ self.data
        return (projections.take(taxa, axis=1) - row_medians(projections)) ** 2


def ldm_clr(problem: Problem) -> Columns:
    n_samples, n_taxa = problem.counts.shape
    statistics = Statistics(problem)
    observed = statistics(np.arange(n_samples)[None], np.arange(n_taxa))[0]
    test = SequentialTest(n_taxa, problem.fdr)
    above = np.zeros(n_taxa)
    for orders, done, due in until_ended([test], shuffles(n_samples, problem.rng)):
        taxa = np.flatnonzero(test.active)
        above[taxa] += exceedances(statistics(orders, taxa), observed[taxa])
        if due:
            test.check(above, done)

    projections = statistics.direction @ statistics.data
    return {
        "effect": (projections - np.median(projections)) / statistics.length,
        "p": test.p,
        "stat": observed,
        "projection": projections,
        "permutations": test.permutations,
    }


METHOD = Method(
    name="ldm-clr",
    label="LDM-clr",
    test=on_arrays(ldm_clr),
    null="absolute",
    effect_scale="log",
    citation="Hu & Satten (2023), Bioinformatics 39:btad668",
    follows="LDM 6.0.1",
    departures=(
        "It centres each permutation on its own median, where the package borrows earlier medians "
        "once taxa have stopped. Small p-values can differ."
    ),
    depends_on_fdr=True,
    strict_threshold=True,
    pace="medium",
)
