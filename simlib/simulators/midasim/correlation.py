"""The correlation matrices of the two copulas, and draws from them.

They are held in single precision, whose error is far below that of any estimated correlation.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, eigh, lapack

from simlib.arrays import Bools
from simlib.simulators.midasim.pools import Pools
from simlib.simulators.model import Request

Singles = NDArray[np.float32]
_BLOCK_CELLS = 2**15  # temporaries of this size stay in the cache


def tetrachoric(present: Bools, free: Bools) -> Singles:
    """Bonett and Price's approximation as R's MIDASim has it. Fixed taxa are uncorrelated."""
    n, width = present.shape
    indicators = present.astype(np.float32)
    matrix = indicators.T @ indicators
    occurrences = matrix.diagonal().copy()
    margin = occurrences / (n + 2)
    height = max(1, _BLOCK_CELLS // width)
    for start in range(0, width, height):
        block = slice(start, start + height)
        both, own, own_margin = matrix[block], occurrences[block, None], margin[block, None]
        odds = (both + 0.5) * (n + 0.5 - own - occurrences + both)
        odds /= (own + 0.5 - both) * (occurrences + 0.5 - both)
        power = 1 - np.abs(own_margin - margin) / 5 - (0.5 - np.minimum(own_margin, margin)) ** 2
        matrix[block] = np.cos(np.pi / (1 + np.exp(power / 2 * np.log(odds))))
    matrix[~free] = matrix[:, ~free] = 0
    np.fill_diagonal(matrix, 1)
    return matrix


def rank_correlation(pools: Pools, n: int) -> Singles:
    """Normal-scale correlation of the abundances' ranks, averaged over all orders of the ties."""
    sizes, taxon = pools.sizes, pools.taxon
    new_value = np.r_[True, (np.diff(pools.values) != 0) | (np.diff(taxon) != 0)]
    first = np.flatnonzero(new_value)
    ties = np.diff(np.r_[first, len(taxon)])
    position = np.repeat(first + (ties - 1) / 2, ties) - (np.cumsum(sizes) - sizes)[taxon]
    # Mid-ranks minus their mean. The zeros of a taxon share its lowest ranks.
    ranks = np.tile((-sizes / 2).astype(np.float32), (n, 1))
    ranks[pools.sample, taxon] = position + (n + 1) / 2 - sizes[taxon]
    matrix = ranks.T @ ranks
    matrix *= np.pi / 6 * 12 / (n * (n**2 - 1))
    np.sin(matrix, out=matrix)
    matrix *= 2
    np.fill_diagonal(matrix, 1)
    return matrix


def factorise(matrix: Singles) -> Singles:
    """F such that F'F is the matrix without its negative eigenvalues, scaled to a unit diagonal.

    A square F is upper triangular. The matrix is overwritten.
    """
    lower, failed = lapack.spotrf(matrix.T, lower=True)
    if not failed:
        return lower.T
    del lower
    values, vectors = eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
    dropped = max(1, np.count_nonzero(values <= 0))
    factor = vectors.T[dropped:] * np.sqrt(values[dropped:, None])
    factor /= np.sqrt(np.einsum("kj,kj->j", factor, factor))
    return factor


def correlated_normals(factor: Singles, request: Request, rng: np.random.Generator) -> Singles:
    normals = request.normals(len(factor), rng, np.float32)
    if factor.shape[0] < factor.shape[1]:
        return normals @ factor
    return blas.strmm(1, factor.T, normals.T, lower=True, overwrite_b=True).T
