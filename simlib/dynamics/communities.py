"""Random communities, after Allesina and Tang (2012), Nature 483: 205-208."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from simlib import glv_defaults as default
from simlib.arrays import Floats, Seed
from simlib.dynamics.checks import check_between, check_size
from simlib.dynamics.distributions import Distribution, default_growth, default_start, draw
from simlib.dynamics.parts import Interaction, Node
from simlib.dynamics.system import System
from simlib.errors import InputError


@dataclass(frozen=True)
class RandomMatrix:
    """Each pair of elements interacts with probability `connectance`, in both directions."""

    connectance: float = default.CONNECTANCE
    sd: float = default.SD
    correlation: float = default.CORRELATION  # between the two directions of a pair
    self_limitation: float | None = None  # by default 1 more than the spectrum's expected edge

    def __post_init__(self) -> None:
        check_between(self.connectance, 0, 1, "`connectance`")
        check_between(self.sd, 0, np.inf, "`sd`")
        check_between(self.correlation, -1, 1, "`correlation`")
        check_between(self.self_limitation or 0, 0, np.inf, "`self_limitation`")

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        check_size(4 * size**2, f"The draws for a random matrix of {size:,} elements")
        rows, columns = np.nonzero(np.triu(rng.random((size, size)) < self.connectance, 1))
        one, other = rng.normal(0, self.sd, (2, len(rows)))
        matrix = np.zeros((size, size))
        matrix[rows, columns] = one
        matrix[columns, rows] = self.correlation * one + (1 - self.correlation**2) ** 0.5 * other
        edge = self.sd * (1 + self.correlation) * (size * self.connectance) ** 0.5
        limitation = 1 + edge if self.self_limitation is None else self.self_limitation
        np.fill_diagonal(matrix, -limitation)
        return matrix


def random_system(
    sizes: int | Mapping[str, int],
    matrix: RandomMatrix | None = None,
    *,
    growth: Distribution = default_growth,
    start: Distribution = default_start,
    seed: Seed = None,
) -> System:
    """Nodes of these names and sizes, with one random matrix cut into blocks between them."""
    rng = np.random.default_rng(seed)
    sizes = sizes if isinstance(sizes, Mapping) else {"taxa": sizes}
    if not sizes or not all(isinstance(n, int | np.integer) and n > 0 for n in sizes.values()):
        raise InputError("`sizes` must be a whole number above zero, or a dict of them by name.")
    whole = (matrix or RandomMatrix()).draw(sum(sizes.values()), rng)
    nodes = []
    for name, size in sizes.items():
        rates, first = draw(growth, rng, (size,), "`growth`"), draw(start, rng, (size,), "`start`")
        nodes.append(Node(name, rates, first, cohort_start=start))
    system = System(*nodes)
    return system.add(
        *(
            Interaction(source, target, whole[system.columns(source), system.columns(target)])
            for source, target in product(sizes, repeat=2)
        )
    )
