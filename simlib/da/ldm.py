"""LDM: permutation tests of proportions and of their arcsine roots, and the omnibus of the two."""

from math import ceil, floor

import numpy as np

from simlib.arrays import Floats, Ints
from simlib.da.adjust import adaptive_benjamini_hochberg, benjamini_hochberg
from simlib.da.method import Method
from simlib.da.permutation import (
    ENOUGH_EXCEEDANCES,
    LONG_INTERVAL,
    TIE,
    SequentialTest,
    exceedances,
    residuals,
    shuffles,
    until_ended,
)
from simlib.da.problem import Columns, Problem, on_arrays

# An active taxon has about ENOUGH_EXCEEDANCES at most, so no later check looks further down.
DEEPEST_RANK = 2 * ENOUGH_EXCEEDANCES + LONG_INTERVAL


class Statistics:
    """The F ratios of the taxa on both scales, with the covariates' rows in any order."""

    def __init__(self, problem: Problem) -> None:
        proportions = problem.proportions
        scales = np.stack([proportions, np.arcsin(np.sqrt(proportions))])
        self.data = residuals(scales, problem.nuisance).transpose(2, 0, 1).copy()
        self.totals = np.sum(self.data**2, axis=2)
        # Orthonormal rows: the centred covariates, and last what they leave of the variable.
        q, r = np.linalg.qr(np.column_stack([problem.nuisance, problem.x]))
        self.basis = (q * np.sign(np.diag(r))).T[1:].copy()

    def effects(self) -> Floats:
        return self.data[:, 0] @ self.basis[-1]

    def __call__(self, orders: Ints, taxa: Ints) -> Floats:
        """Permutations by taxa by scales."""
        data = self.data[taxa].reshape(2 * len(taxa), -1).T
        unexplained = np.tile(self.totals[taxa].ravel(), (len(orders), 1))
        for direction in self.basis:
            explained = direction.take(orders) @ data
            explained *= explained
            unexplained -= explained
        unexplained[unexplained <= 1e-16] = 1
        explained /= unexplained
        return explained.reshape(len(orders), -1, 2)


def omnibus_exceedances(tail: Floats, observed: float) -> float:
    """Count the permutations whose better rank over the scales beats the `observed` rank.

    The observed rank is the smaller exceedance count, and a permutation's is one half plus the
    number of larger values. So only those that reach the observed F on some scale can count, and
    `tail` (scales by permutations) need hold no others.
    """
    ordered = np.sort(tail, axis=1)

    def among_largest(k: int) -> int:
        if k == 0:
            return 0
        return int(np.count_nonzero((tail[0] >= ordered[0, -k]) | (tail[1] >= ordered[1, -k])))

    return (among_largest(ceil(observed - 0.5)) + among_largest(floor(observed + 0.5))) / 2


def _extended(tail: Floats, more: Floats) -> Floats:
    """Without a limit, a taxon that is extreme on one scale only would keep every other draw."""
    tail = np.concatenate([tail, more], axis=1)
    if tail.shape[1] < 3 * DEEPEST_RANK:
        return tail
    lowest = np.partition(tail, -DEEPEST_RANK, axis=1)[:, [-DEEPEST_RANK]]
    return tail[:, np.any(tail >= lowest, axis=0)]


def ldm(problem: Problem) -> Columns:
    n_samples, n_taxa = problem.counts.shape
    statistics = Statistics(problem)
    observed = statistics(np.arange(n_samples)[None], np.arange(n_taxa))[0]
    tests = freq, tran, omnibus = [SequentialTest(n_taxa, problem.fdr) for _ in range(3)]
    above = np.zeros((n_taxa, 2))
    above_omnibus = np.zeros(n_taxa)
    tails = [np.empty((2, 0))] * n_taxa
    grown = np.zeros(n_taxa, dtype=bool)  # since the last check

    for orders, done, due in until_ended(tests, shuffles(n_samples, problem.rng)):
        taxa = np.flatnonzero(freq.active | tran.active | omnibus.active)
        permuted = statistics(orders, taxa)
        new = exceedances(permuted.reshape(len(orders), -1), observed[taxa].ravel()).reshape(-1, 2)
        above[taxa] += new
        for column in np.flatnonzero(omnibus.active[taxa] & new.any(axis=1)):
            taxon, values = taxa[column], permuted[:, column].T.copy()
            reached = values - observed[taxon, :, None] >= -TIE
            tails[taxon] = _extended(tails[taxon], values.compress(reached[0] | reached[1], axis=1))
            grown[taxon] = True
        if due:
            for taxon in np.flatnonzero(grown):
                above_omnibus[taxon] = omnibus_exceedances(tails[taxon], min(above[taxon]))
            grown[:] = False
            for test, counted in zip(tests, [*above.T, above_omnibus], strict=True):
                test.check(counted, done)

    return {
        "effect": statistics.effects(),
        "p": omnibus.p,
        "q": adaptive_benjamini_hochberg(omnibus.p),
        "stat_freq": observed[:, 0],
        "p_freq": freq.p,
        "q_freq": benjamini_hochberg(freq.p),  # the original adapts all but this one
        "stat_tran": observed[:, 1],
        "p_tran": tran.p,
        "q_tran": adaptive_benjamini_hochberg(tran.p),
        "permutations": np.max([test.permutations for test in tests], axis=0),
    }


METHOD = Method(
    name="ldm",
    label="LDM",
    test=on_arrays(ldm),
    null="relative",
    effect_scale="slope of the proportion, times the length of the variable's residual",
    citation="Hu & Satten (2020), Bioinformatics 36:4106-4115",
    follows="LDM 6.0.1",
    departures=(
        "It draws other random permutations, and reports only the omnibus test of each taxon."
    ),
    depends_on_fdr=True,
    strict_threshold=True,
    pace="medium",
)
