"""The default distributions. Any function of a generator and a shape can replace one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simlib.arrays import Floats
from simlib.dynamics.checks import numbers
from simlib.errors import InputError

Shape = tuple[int, ...]
Distribution = Callable[[np.random.Generator, Shape], Floats]


@dataclass(frozen=True)
class NamedDistribution:
    """A method of NumPy's `Generator`, with its leading arguments."""

    name: str
    parameters: tuple[float, ...]

    def __call__(self, rng: np.random.Generator, shape: Shape) -> Floats:
        return getattr(rng, self.name)(*self.parameters, size=shape)


default_growth = NamedDistribution("uniform", (-1, 1))
default_start = NamedDistribution("lognormal", (0, 1))
default_response = NamedDistribution("uniform", (-0.5, 0.5))
# Of mean zero and unit variance, like the normal that they replace.
UNIT_NOISE = {
    "laplace": NamedDistribution("laplace", (0, 0.5**0.5)),
    "logistic": NamedDistribution("logistic", (0, 3**0.5 / np.pi)),
    "uniform": NamedDistribution("uniform", (-(3**0.5), 3**0.5)),
}


def draw(distribution: Distribution, rng: np.random.Generator, shape: Shape, what: str) -> Floats:
    values = numbers(distribution(rng, shape), f"The draw from {what}")
    if values.shape != shape:
        raise InputError(f"{what} was asked for the shape {shape}, and gave {values.shape}.")
    return values
