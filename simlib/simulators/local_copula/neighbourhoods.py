"""Divide samples into neighbourhoods, of the size that makes new samples as novel as real ones."""

from bisect import bisect

import numpy as np

from simlib import diversity
from simlib.arrays import Floats, Ints
from simlib.simulators.local_copula.deck import Deck

SIZES = (8, 11, 16, 23, 32, 48, 68, 96, 136, 192)
USUAL_SIZE = 48
LEAST_NOVELTY, MOST_NOVELTY = 0.95, 1.1


def similarities(counts: Ints) -> Floats:
    """Inner products of the fourth roots of proportions, in which rare taxa too have a say."""
    roots = np.sqrt(np.sqrt(diversity.proportions(counts).astype(np.float32)))
    return (roots @ roots.T).astype(float)


def divide(similarity: Floats, size: int) -> list[Ints]:
    """Groups of about `size` similar samples, by repeated cuts across the first principal axis."""

    def cut(members: Ints, groups: int) -> list[Ints]:
        if groups < 2:
            return [members]
        n = len(members)
        inner = similarity[members][:, members]
        axis = np.random.default_rng(0).standard_normal(n)
        for _ in range(8):  # power iteration on the centred samples
            axis = inner @ (axis - axis.sum() / n)
        order = np.argsort(axis)
        # Of the cuts that leave whole groups on both sides, take the one that separates best.
        lefts = np.arange(1, groups) * n // groups
        gaps = np.cumsum(axis[order] - axis.sum() / n)[lefts - 1] ** 2 / (lefts * (n - lefts))
        best = int(gaps.argmax())
        left, right = members[order[: lefts[best]]], members[order[lefts[best] :]]
        return cut(left, best + 1) + cut(right, groups - best - 1)

    return cut(np.arange(len(similarity)), round(len(similarity) / size))


def choose_size(counts: Ints, deck: Deck, similarity: Floats) -> int:
    """The size nearest to the usual one at which new samples are about as novel as real ones.

    Novelty is the distance from new samples to the nearest real one, over that from real samples
    to the nearest other one. It rises with the size.
    """
    real = diversity.proportions(counts)
    between = diversity.bray_curtis(real)
    np.fill_diagonal(between, np.inf)
    yardstick = np.median(between.min(axis=1))
    rng = np.random.default_rng(0)

    def distance(size: int) -> float:
        new = deck.deal(deck.rotate(divide(similarity, size), rng))
        return float(np.median(diversity.bray_curtis(diversity.proportions(new), real).min(axis=1)))

    usual = distance(USUAL_SIZE)
    if usual > MOST_NOVELTY * yardstick:
        smaller = [size for size in SIZES if size < USUAL_SIZE]
        fitting = bisect(smaller, MOST_NOVELTY * yardstick, key=distance)
        return smaller[max(fitting - 1, 0)]
    if usual < LEAST_NOVELTY * yardstick:
        larger = [size for size in SIZES if size > USUAL_SIZE]
        return larger[bisect(larger[:-1], LEAST_NOVELTY * yardstick, key=distance)]
    return USUAL_SIZE
