"""Divide samples into neighbourhoods, of the size that makes new samples as novel as real ones."""

from bisect import bisect

import numpy as np

from simlib import diversity
from simlib.arrays import Floats, Ints
from simlib.simulators.local_copula.deck import Deck

# Neighbourhood size and noise, in rising order of novelty. Larger neighbourhoods would add
# novelty too, but by merging community types.
SMALLER = ((11, 0.0), (16, 0.0), (23, 0.0), (32, 0.0))
USUAL = (48, 0.0)
NOISIER = ((48, 0.2), (48, 0.4), (48, 0.7))
FEWEST_NEIGHBOURS = 6
LEAST_NOVELTY, MOST_NOVELTY = 0.95, 1.12
LEAST_DISTANCE = 1e-3  # for duplicated samples


def similarities(counts: Ints) -> Floats:
    """The inner products behind the Hellinger distance."""
    roots = np.sqrt(diversity.proportions(counts).astype(np.float32))
    return (roots @ roots.T).astype(float)


def divide(similarity: Floats, size: int) -> list[Ints]:
    """Groups of about `size` similar samples, by repeated cuts across the first principal axis."""
    fewest = max(size // 3, FEWEST_NEIGHBOURS)
    start = np.random.default_rng(0).standard_normal(len(similarity))

    def cut(members: Ints, inner: Floats) -> list[Ints]:
        n = len(members)
        if n < max(1.5 * size, 2 * fewest):
            return [members]
        axis = start[:n]
        for _ in range(8):  # power iteration on the centred samples
            axis = inner @ (axis - axis.sum() / n)
        order = np.argsort(axis)
        # The cut with the largest sum of squares between its sides falls between community types.
        lefts = np.arange(fewest, n - fewest + 1)
        gaps = np.cumsum(axis[order] - axis.sum() / n)[lefts - 1] ** 2 / (lefts * (n - lefts))
        sides = np.split(order, [lefts[gaps.argmax()]])
        return [group for side in sides for group in cut(members[side], inner[side][:, side])]

    return cut(np.arange(len(similarity)), similarity)


def choose_mixing(counts: Ints, similarity: Floats) -> tuple[int, float]:
    """The size and noise nearest to the usual at which new samples are as novel as real ones.

    Novelty is the distance from new samples to the nearest real one, over that from real samples
    to the nearest other one.
    """
    deck, real = Deck(counts), diversity.proportions(counts)
    between = diversity.bray_curtis(real)
    np.fill_diagonal(between, np.inf)
    yardstick = _typical_nearest(between)
    rng = np.random.default_rng(0)

    def distance(mixing: tuple[int, float]) -> float:
        size, noise = mixing
        new = deck.deal(deck.rotate(divide(similarity, size), noise, rng))
        return _typical_nearest(diversity.bray_curtis(diversity.proportions(new), real))

    usual = distance(USUAL)
    if usual > MOST_NOVELTY * yardstick:
        return SMALLER[bisect(SMALLER[1:], MOST_NOVELTY * yardstick, key=distance)]
    if usual < LEAST_NOVELTY * yardstick:
        return NOISIER[bisect(NOISIER[:-1], LEAST_NOVELTY * yardstick, key=distance)]
    return USUAL


def _typical_nearest(distances: Floats) -> float:
    """A geometric mean. A median would jump about when some samples have near twins."""
    return float(np.exp(np.log(np.maximum(distances.min(axis=1), LEAST_DISTANCE)).mean()))
