"""The ridge regression of Stein et al. (2013), PLoS Comput Biol 9: e1003388."""

from typing import NamedTuple

import numpy as np

from simlib.arrays import Floats
from simlib.errors import InputError


class Penalties(NamedTuple):
    """Nothing is scaled, so they depend on the units of abundance and time."""

    interactions: float
    growth: float
    responses: float


class Coefficients(NamedTuple):
    interactions: Floats  # source by target
    growth: Floats
    responses: Floats  # input by target


class Regression:
    """Rates of change in log abundance on (abundances, 1, inputs), with a row for each interval."""

    def __init__(self, abundances: Floats, inputs: Floats, rates: Floats) -> None:
        predictors = np.column_stack([abundances, np.ones(len(rates)), inputs])
        self.gram, self.moments = predictors.T @ predictors, predictors.T @ rates
        self.widths = [abundances.shape[1], 1, inputs.shape[1]]

    def solve(self, penalties: Penalties) -> Coefficients:
        if not all(0 <= penalty < np.inf for penalty in penalties):
            raise InputError("`penalties` must be three numbers, zero or above.")
        system = self.gram + np.diag(np.repeat(penalties, self.widths))
        if min(penalties) == 0 and np.linalg.matrix_rank(system, hermitian=True) < len(system):
            raise InputError("The data do not determine the system. Give `penalties` above zero.")
        weights, size = np.linalg.solve(system, self.moments), self.widths[0]
        return Coefficients(weights[:size], weights[size], weights[size + 1 :])

    def scales(self) -> Penalties:
        """The mean sum of squares in each block: a penalty this large shrinks it by about half."""
        blocks = np.split(np.diag(self.gram), np.cumsum(self.widths)[:2])
        return Penalties(*(float(block.mean()) if block.any() else 1.0 for block in blocks))
