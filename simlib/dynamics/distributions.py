"""The default distributions. Any function of a generator and a shape can replace one."""

from collections.abc import Callable

import numpy as np

from simlib.arrays import Floats
from simlib.dynamics.checks import numbers
from simlib.errors import InputError

Shape = tuple[int, ...]
Distribution = Callable[[np.random.Generator, Shape], Floats]


def default_growth(rng: np.random.Generator, shape: Shape) -> Floats:
    return rng.uniform(-1, 1, shape)


def default_start(rng: np.random.Generator, shape: Shape) -> Floats:
    return rng.lognormal(0, 1, shape)


def default_response(rng: np.random.Generator, shape: Shape) -> Floats:
    return rng.uniform(-0.5, 0.5, shape)


def draw(distribution: Distribution, rng: np.random.Generator, shape: Shape, what: str) -> Floats:
    values = numbers(distribution(rng, shape), f"The draw from `{what}`")
    if values.shape != shape:
        raise InputError(f"`{what}` was asked for the shape {shape}, and gave {values.shape}.")
    return values
