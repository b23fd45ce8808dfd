"""Gamma variates on the log scale."""

import numpy as np

from simlib.arrays import Floats


def log_gammas(shapes: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Logs of gamma draws, which at small shapes would themselves underflow to zero."""
    size = (n, len(shapes))
    with np.errstate(divide="ignore"):
        return (
            np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes
        )
