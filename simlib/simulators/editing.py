"""Plant effects in finished samples, and move them to other depths."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from simlib.arrays import Floats, Ints


def shift_presence(counts: Ints, log_odds: Floats, real: Ints, rng: np.random.Generator) -> Ints:
    """Empty some cells, or fill them with the taxon's proportion in a random `real` carrier."""
    depths, real_depths = counts.sum(axis=1), real.sum(axis=1)
    edited = counts.copy()
    for taxon in np.flatnonzero(log_odds.any(axis=0)):
        carriers = np.flatnonzero(real[:, taxon])
        if not 0 < len(carriers) < len(real):
            continue  # infinite odds stay infinite
        before = len(carriers) / len(real)
        after = expit(logit(before) + log_odds[:, taxon])
        chance = rng.random(len(counts))
        gains = (counts[:, taxon] == 0) & (chance * (1 - before) < after - before)
        donors = rng.choice(carriers, gains.sum())
        reads = real[donors, taxon] / real_depths[donors] * depths[gains]
        edited[chance * before > after, taxon] = 0
        edited[gains, taxon] = np.rint(reads).clip(1)
    return np.where(edited.any(axis=1, keepdims=True), edited, counts)


def resequence(
    counts: Ints,
    log_fold_change: Floats | None,
    depths: Ints,
    rng: np.random.Generator,
    grow: Callable[[Ints, Floats], Floats] = np.multiply,
) -> Ints:
    """Apply fold changes and reach the depths, adding no more noise than that takes.

    Each count has a factor. Under 1 it is thinned, as if its taxon had been read less deeply.
    Otherwise it becomes what `grow(counts, factors)` says. Drawing all reads afresh would cost
    edited samples, and only those, their rare taxa.
    """
    present = counts > 0
    factor = np.ones(counts.shape)
    if log_fold_change is not None:
        top = log_fold_change.max(axis=1, keepdims=True, where=present, initial=-np.inf)
        factor = np.exp(log_fold_change - top)
    factor *= (depths / np.einsum("ij,ij->i", counts, factor))[:, None]

    reads = grow(counts, factor)
    shrinks = np.flatnonzero(present & (factor < 1))
    reads.put(shrinks, rng.binomial(counts.take(shrinks), factor.take(shrinks)))
    emptied = ~reads.any(axis=1)
    reads[emptied] = counts[emptied] * factor[emptied]

    # Systematic rounding: unbiased in every cell, and exact in total.
    running = reads.cumsum(axis=1)
    running /= running[:, -1:].copy()
    running *= depths[:, None]
    running += rng.uniform(1e-3, 1 - 1e-3, (len(reads), 1))
    return np.diff(np.floor(running), axis=1, prepend=0).astype(np.int64)
