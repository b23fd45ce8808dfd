"""How far the power would move with another pilot."""

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from simlib.arrays import Floats

_CANDIDATES = np.linspace(0, 0.5, 2001) ** 2


def pilot_variance(deviations: Floats, noise: float) -> float:
    """From the refits' power less the whole pilot's, each with a Monte Carlo variance `noise`.

    Their mean square less the noise is often negative, and an interval built on zero is too
    short. This is the posterior mean instead, under a flat prior on the standard deviation.
    """
    total = _CANDIDATES + max(noise, 1e-10)
    log_likelihood = -0.5 * (len(deviations) * np.log(total) + (deviations**2).sum() / total)
    return float(softmax(log_likelihood) @ _CANDIDATES)


def shifted(power: float, change: float) -> float:
    """About `power + change`, but moved along the probit scale, so that it stays under 1."""
    probit = ndtri(power)
    return float(ndtr(probit + change * np.sqrt(2 * np.pi) * np.exp(probit**2 / 2)))
