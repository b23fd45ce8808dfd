"""Turn a set of real samples into as many new ones."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from simlib.arrays import Floats, Ints
from simlib.simulators.scores import normal_scores

Scores = NDArray[np.float32]  # samples by taxa

SAMPLE_BITS = 10  # of a sort key, whose other 22 bits hold a score
MOST_SAMPLES = 2**SAMPLE_BITS
SCORE_LIMIT = 32
TIE_BREAK = 0.01
PROFILE_STEP = 1.15  # profiles are compared at ranks that grow by this factor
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
        self.scores: Scores = normal_scores(proportions).astype(np.float32)
        self.scores += TIE_BREAK * fixed.random(self.scores.shape, dtype=np.float32)

        values = np.sort(proportions.T.astype(np.float32, order="C"), axis=1)[:, ::-1].ravel()
        cells = _falling_order(_worth(values.reshape(n_taxa, -1), counts, fixed))
        self.cards = np.empty((n_taxa, self.n_samples), dtype=np.uint32)
        self.cards.ravel()[cells] = np.arange(len(cells), dtype=np.uint32)
        self.card_taxon = cells // self.n_samples
        self.card_value = values[cells]

        self.profiles = np.sort(counts, axis=1)[:, ::-1].copy()
        self.richness = np.count_nonzero(counts, axis=1)
        steps = np.arange(np.log(n_taxa) / np.log(PROFILE_STEP))
        self.ranks = np.unique((PROFILE_STEP**steps).astype(int)) - 1
        self.rank_widths = np.diff(self.ranks, append=n_taxa)
        self.shapes = self._shapes(self.profiles[:, self.ranks])

    def rotate(self, neighbourhoods: list[Ints], noise: float, rng: np.random.Generator) -> Scores:
        """Scores with the very mean and covariance of each neighbourhood, and nothing else of it.

        Were a neighbourhood normal, the result would have exactly the law of the real samples.
        `noise` is the share of the local variance that is drawn for each taxon independently.
        """
        rotated = np.empty_like(self.scores)
        for size in sorted(set(map(len, neighbourhoods))):
            members = np.array([group for group in neighbourhoods if len(group) == size])
            new = _rotations(len(members), size, rng) @ self.scores[members]
            if noise:
                mean, sd = new.mean(axis=1, keepdims=True), new.std(axis=1, keepdims=True)
                own = sd * rng.standard_normal(new.shape, dtype=np.float32)
                new = mean + (1 - noise) ** 0.5 * (new - mean) + noise**0.5 * own
            rotated[members] = new
        return rotated

    def centres(self, neighbourhoods: list[Ints]) -> Scores:
        centres = np.empty_like(self.scores)
        for members in neighbourhoods:
            centres[members] = self.scores[members].mean(axis=0)
        return centres

    def deal(self, scores: Scores) -> Ints:
        """Counts that follow the scores' order in each taxon, with the real samples' profiles."""
        n, n_taxa = scores.shape
        # Sorting integers that carry their position is several times faster than an argsort.
        levels = (SCORE_LIMIT - scores) * (2 ** (31 - SAMPLE_BITS) / SCORE_LIMIT)
        keys = levels.astype(np.int32).view(np.uint32).T.copy()
        keys <<= SAMPLE_BITS
        keys |= np.arange(n, dtype=np.uint32)
        keys.sort(axis=1)
        keys &= MOST_SAMPLES - 1
        hands = np.empty((n, n_taxa), dtype=np.uint32)
        hands.ravel()[keys * np.intp(n_taxa) + np.arange(n_taxa)[:, None]] = self.cards
        hands.sort(axis=1)

        donors = _pair(self._shapes(self.card_value[hands[:, self.ranks]]), self.shapes)
        richness = self.richness[donors]
        starts = np.repeat(np.arange(n) * n_taxa, richness)
        ranks = np.arange(len(starts)) - np.repeat(richness.cumsum() - richness, richness)
        taxa = self.card_taxon.take(hands.take(starts + ranks))
        counts = np.zeros((n, n_taxa), dtype=np.int64)
        counts.put(starts + taxa, self.profiles.take(np.repeat(donors * n_taxa, richness) + ranks))
        return counts

    def _shapes(self, sorted_values: NDArray) -> Floats:
        """Fourth roots of sorted proportions, so that richness counts as well as dominance."""
        totals = sorted_values @ self.rank_widths
        shares = sorted_values / np.maximum(totals, 1e-30)[:, None]
        return np.sqrt(np.sqrt(shares) * self.rank_widths)


def _worth(values: NDArray[np.float32], counts: Ints, rng: np.random.Generator) -> NDArray:
    """What orders the cards: their proportions, and far below these a priority for the zeros.

    A sample with too many taxa for its profile loses its faintest, and one with too few draws on
    its zeros. Zeros are ranked so that a taxon gains about as often as it loses.
    """
    n_taxa, n = values.shape
    samples, taxa = np.divmod(np.flatnonzero(counts > 0), n_taxa)
    reads = counts[samples, taxa]
    faintest = np.minimum.reduceat(reads, np.searchsorted(samples, np.arange(n)))
    faintness = np.bincount(taxa, (faintest[samples] / reads) ** 2, n_taxa)
    last_carrier = np.bincount(taxa, minlength=n_taxa) - rng.uniform(0.01, 0.99, n_taxa)
    behind = np.arange(n, dtype=np.float32) - last_carrier.astype(np.float32)[:, None]
    worth = (1e-20 * faintness).astype(np.float32)[:, None] / behind
    present = np.flatnonzero(values > 0)
    # The jitter keeps tied proportions from favouring the first taxa.
    worth.put(present, values.take(present) * rng.uniform(1, 1.0001, len(present)))
    return worth


def _falling_order(worth: NDArray[np.float32]) -> Ints:
    """Flat positions. The bits of floats that are not negative sort as the floats do."""
    keys = worth.ravel().view(np.uint32).astype(np.int64) << 32
    keys |= np.arange(worth.size)
    keys.sort()
    return keys[::-1] & (2**32 - 1)


def _rotations(count: int, size: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Uniformly random orthogonal matrices among those that keep the mean."""
    normals = rng.standard_normal((count, size, size))
    normals[:, :, 0] = 1
    return (_orthonormal(normals) @ _fixed_basis(size).T).astype(np.float32)


@cache
def _fixed_basis(size: int) -> Floats:
    return _orthonormal(np.tri(size))


def _orthonormal(columns: Floats) -> Floats:
    q, r = np.linalg.qr(columns)
    return q * np.sign(r.diagonal(axis1=-2, axis2=-1))[..., None, :]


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
