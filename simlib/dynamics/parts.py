"""The parts of a system. Any vector or matrix may have a leading axis of individuals."""

from collections.abc import Sequence
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from simlib import glv_defaults as default
from simlib.dynamics.checks import check_between, check_shape, increasing, numbers
from simlib.dynamics.distributions import Distribution
from simlib.errors import InputError, unknown
from simlib.glv_defaults import InterventionKind, NoiseKind

# Earlier than any burn-in.
ALWAYS = -1e300


class Node:
    """Elements that are measured together, such as the taxa of one body site.

    The abundances of a `compositional` node are proportions: they always sum to one.
    With `cohort_start`, the members of a cohort draw their start values from it.
    """

    def __init__(
        self,
        name: str,
        growth: ArrayLike,
        start: ArrayLike | None = None,
        labels: Sequence[str] | None = None,
        noise: NoiseKind = default.NOISE,
        compositional: bool = False,
        cohort_start: Distribution | None = None,
    ) -> None:
        self.name, self.noise, self.compositional = name, noise, compositional
        self.cohort_start = cohort_start
        self.growth = np.atleast_1d(numbers(growth, f"`growth` of node {name!r}"))
        self.size = self.growth.shape[-1]
        check_shape(self.growth, (self.size,), f"`growth` of node {name!r}")
        what = f"`start` of node {name!r}"
        start = np.ones(self.size) if start is None else start
        self.start = np.atleast_1d(numbers(start, what, signed=False))
        check_shape(self.start, (self.size,), what)
        if labels is None:
            labels = [f"{name}_{position + 1}" for position in range(self.size)]
        self.labels = tuple(map(str, labels))
        if not len(self.labels) == len(set(self.labels)) == self.size:
            raise InputError(f"`labels` of node {name!r} must be {self.size} different names.")
        if noise not in get_args(NoiseKind):
            raise unknown("kind of noise", noise, get_args(NoiseKind))

    def __repr__(self) -> str:
        kind = "proportions" if self.compositional else "elements"
        return f"node {self.name}: {self.size} {kind}, {self.noise} noise"


class Interaction:
    """`matrix[k, j]` is the effect of element k of `source`, `lag` ago, on j of `target`."""

    def __init__(
        self, source: str, target: str, matrix: ArrayLike, lag: float = default.LAG, name: str = ""
    ) -> None:
        self.source, self.target, self.lag = source, target, lag
        self.name = name or f"{source}->{target}" + (f" lag {lag:g}" if lag else "")
        self.matrix = numbers(matrix, f"The matrix of `interactions` {self.name!r}")
        check_between(lag, 0, np.inf, f"`lag` of interaction {self.name!r}")

    def __repr__(self) -> str:
        return f"interaction {self.name}: {self.source} acts on {self.target}, lag {self.lag:g}"


class Intervention:
    """A dose times a `response` for each element of a node.

    `growth` adds that to the per-capita rates, and `inflow` adds that amount per unit of time:
    each dose holds from its time until the next, and the last for good. `pulse` adds the amount
    once at each time, just before any sample at that time.
    """

    def __init__(
        self,
        name: str,
        node: str,
        response: ArrayLike,
        kind: InterventionKind = default.KIND,
        times: ArrayLike = 0.0,
        doses: ArrayLike | None = None,
    ) -> None:
        self.name, self.node, self.kind = name, node, kind
        self.response = np.atleast_1d(numbers(response, f"`response` of intervention {name!r}"))
        self.times = increasing(times, f"`times` of intervention {name!r}")
        what = f"`doses` of intervention {name!r}"
        self.doses = np.atleast_1d(
            numbers(np.ones_like(self.times) if doses is None else doses, what)
        )
        if self.doses.shape != self.times.shape:
            raise InputError(f"{what} must have one value for each of {len(self.times)} times.")
        if kind not in get_args(InterventionKind):
            raise unknown("kind of intervention", kind, get_args(InterventionKind))

    @classmethod
    def window(
        cls,
        name: str,
        node: str,
        response: ArrayLike,
        start: float = 0.0,
        end: float | None = None,
        kind: InterventionKind = default.KIND,
    ) -> Self:
        """A dose of one from `start` up to, but excluding, `end`."""
        if end is None:
            return cls(name, node, response, kind, start)
        if kind == "pulse":
            raise InputError(f"Pulse {name!r} has no `end`. Give it `times`, or use an inflow.")
        if end <= start:
            raise InputError(f"`end` of intervention {name!r} must be after its `start`.")
        return cls(name, node, response, kind, [start, end], [1, 0])

    def scaled(self, factor: ArrayLike) -> Self:
        """With the response multiplied by a number, or by a column of one for each individual."""
        response = np.multiply(factor, self.response)
        return type(self)(self.name, self.node, response, self.kind, self.times, self.doses)

    def dose_at(self, time: float, slack: float = 0.0) -> float:
        """The dose that holds from `time` on, or the pulse at it. Times within `slack` agree."""
        if self.kind == "pulse":
            return float(self.doses[np.abs(self.times - time) <= slack].sum())
        position = np.searchsorted(self.times, time + slack, side="right")
        return float(self.doses[position - 1]) if position else 0.0

    def __repr__(self) -> str:
        since = "the start" if self.times[0] == ALWAYS else f"time {self.times[0]:g}"
        return f"intervention {self.name}: {self.kind} on {self.node}, from {since}"


Part = Node | Interaction | Intervention
