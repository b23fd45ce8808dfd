"""Turn a set of real samples into as many new ones."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from simlib.arrays import Floats, Ints
from simlib.simulators.scores import normal_scores

Scores = NDArray[np.float32]  # taxa by samples

SAMPLE_BITS = 10  # of a sort key, whose other 22 bits hold a score
MOST_SAMPLES = 2**SAMPLE_BITS
SCORE_LIMIT = 32
TIE_BREAK = 0.01
PROFILE_STEP = 1.25  # profiles are compared at ranks that grow by this factor
STRIP = 96  # samples in one assignment problem, whose cost is cubic


class Deck:
    """Real samples, taken apart into each taxon's values and each sample's sorted counts.

    A card is one cell of the table, named by its taxon and its rank within that taxon. Cards are
    numbered in falling order of proportion, so a sample's sorted cards are its taxa by abundance.
    """

    def __init__(self, counts: Ints) -> None:
        self.n_samples, n_taxa = counts.shape
        proportions = counts / counts.sum(axis=1, keepdims=True)
        fixed = np.random.default_rng(0)
        self.scores: Scores = np.ascontiguousarray(normal_scores(proportions).T, dtype=np.float32)
        self.scores += TIE_BREAK * fixed.random(self.scores.shape, dtype=np.float32)

        values = -np.sort(-proportions.T.astype(np.float32, order="C"), axis=1)
        # Zeros are in reserve, the first for the taxon that came nearest to being present.
        carriers = np.count_nonzero(values, axis=1).astype(np.float32)[:, None]
        nearness = carriers / np.arange(1, self.n_samples + 1, dtype=np.float32)
        worth = np.where(values > 0, values, 1e-20 * nearness)
        shuffled = fixed.permutation(worth.size)  # so that ties favour no taxon
        cells = shuffled[np.argsort(-worth.take(shuffled))]
        self.cards = np.empty(worth.shape, dtype=np.uint32)
        self.cards.put(cells, np.arange(len(cells)))
        self.card_taxon = cells // self.n_samples
        self.card_value = values.take(cells)

        self.profiles = -np.sort(-counts, axis=1)
        self.richness = np.count_nonzero(counts, axis=1)
        steps = np.arange(np.log(n_taxa) / np.log(PROFILE_STEP))
        self.ranks = np.unique((PROFILE_STEP**steps).astype(int)) - 1
        self.rank_widths = np.diff(self.ranks, append=n_taxa)
        self.shapes = self._shapes(self.profiles[:, self.ranks])

    def rotate(self, neighbourhoods: list[Ints], rng: np.random.Generator) -> Scores:
        """Scores with the very mean and covariance of each neighbourhood, and nothing else of it.

        Were a neighbourhood normal, the result would have exactly the law of the real samples.
        """
        rotated = np.empty_like(self.scores)
        for members in neighbourhoods:
            rotated[:, members] = self.scores[:, members] @ _rotation(len(members), rng)
        return rotated

    def deal(self, scores: Scores) -> Ints:
        """Counts that follow the scores' order in each taxon, with the real samples' profiles."""
        n_taxa, n = scores.shape
        # Sorting integers that carry their position is several times faster than an argsort.
        keys = ((SCORE_LIMIT - scores) * (2 ** (31 - SAMPLE_BITS) / SCORE_LIMIT)).astype(np.uint32)
        keys <<= SAMPLE_BITS
        keys |= np.arange(n, dtype=np.uint32)
        keys.sort(axis=1)
        keys &= MOST_SAMPLES - 1
        hands = np.empty((n, n_taxa), dtype=np.uint32)
        hands.ravel()[keys * np.intp(n_taxa) + np.arange(n_taxa)[:, None]] = self.cards
        hands.sort(axis=1)

        donors = _pair(self._shapes(self.card_value[hands[:, self.ranks]]), self.shapes)
        richness = self.richness[donors]
        samples = np.repeat(np.arange(n), richness)
        ranks = np.arange(len(samples)) - np.repeat(richness.cumsum() - richness, richness)
        counts = np.zeros((n, n_taxa), dtype=np.int64)
        taxa = self.card_taxon[hands[samples, ranks]]
        counts[samples, taxa] = self.profiles[donors[samples], ranks]
        return counts

    def _shapes(self, sorted_values: NDArray) -> Floats:
        """Fourth roots of sorted proportions, so that richness counts as well as dominance."""
        totals = sorted_values @ self.rank_widths
        shares = sorted_values / np.maximum(totals, 1e-30)[:, None]
        return np.sqrt(np.sqrt(shares) * self.rank_widths)


def _rotation(size: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """A uniformly random orthogonal matrix among those that keep the mean."""
    normals = rng.standard_normal((size, size))
    normals[:, 0] = 1
    return (_orthonormal(normals) @ _fixed_basis(size).T).astype(np.float32)


@cache
def _fixed_basis(size: int) -> Floats:
    return _orthonormal(np.tri(size))


def _orthonormal(columns: Floats) -> Floats:
    q, r = np.linalg.qr(columns)
    return q * np.sign(r.diagonal())


def _pair(new: Floats, real: Floats) -> Ints:
    """For each new row a different real one, close to it: an assignment within strips."""
    from scipy.optimize import linear_sum_assignment

    new, real = new - new.mean(axis=0), real - real.mean(axis=0)
    axis = np.linalg.eigh(real.T @ real)[1][:, -1]
    strips = -(-len(new) // STRIP)
    partners = np.empty(len(new), dtype=np.int64)
    for ours, theirs in zip(
        np.array_split(np.argsort(new @ axis), strips),
        np.array_split(np.argsort(real @ axis), strips),
        strict=True,
    ):
        a, b = new[ours] - new[ours].mean(axis=0), real[theirs] - real[theirs].mean(axis=0)
        partners[ours] = theirs[linear_sum_assignment((b**2).sum(axis=1) - 2 * a @ b.T)[1]]
    return partners
