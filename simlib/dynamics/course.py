"""The result of a simulation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simlib import glv_defaults as default
from simlib.arrays import Bools, Floats, Ints, Seed
from simlib.dynamics.checks import MAX_DEPTH, numbers
from simlib.dynamics.drift import MAX_TRIALS, Failure
from simlib.dynamics.network import Network
from simlib.errors import InputError


class SimulationError(InputError):
    """Some individuals exploded, stalled or collapsed."""


@dataclass(frozen=True, eq=False)
class Course:
    """Arrays are individuals x times x elements. Samples after a failure are NaN."""

    system: Network
    times: Floats
    absolute: Floats
    failures: tuple[Failure, ...]  # earliest first
    slack: float  # times closer than this were taken as one
    own_times: Floats  # individuals x times: when each was sampled, if not at `times`

    @cached_property
    def taken(self) -> Bools:
        """Individuals x times: which samples exist."""
        return ~np.isnan(self.absolute[..., 0])

    @cached_property
    def proportions(self) -> Floats:
        """Each node's abundances over that node's total."""
        proportions = np.empty_like(self.absolute)
        for node in self.system.nodes:
            columns = self.system.columns(node.name)
            block = self.absolute[..., columns]
            np.divide(block, block.sum(axis=2, keepdims=True), out=proportions[..., columns])
        return proportions

    def reads(self, depth: ArrayLike = default.DEPTH, seed: Seed = None) -> Ints:
        """Multinomial counts of `depth` reads for each node. Missing samples are masked.

        `depth` is one number, or individuals x times.
        """
        from simlib.dynamics.sampling import fill_multinomial  # Numba is slow to import

        depths = numbers(depth, "`depth`")
        if depths.shape not in ((), self.absolute.shape[:2]):
            raise InputError("`depth` must be one number, or one for each individual and time.")
        if depths.min() < 1 or depths.max() > MAX_DEPTH or (depths % 1).any():
            raise InputError(f"`depth` must be whole numbers from 1 to {MAX_DEPTH:,}.")
        rng = np.random.default_rng(seed)
        depths = (depths * self.taken).ravel()
        counts = np.empty(self.absolute.shape, dtype=np.int64)
        for node in self.system.nodes:
            columns = self.system.columns(node.name)
            weights = self.absolute.reshape(len(depths), -1)[:, columns]
            fill_multinomial(counts.reshape(len(depths), -1)[:, columns], depths, weights, rng)
        return np.ma.masked_array(counts, np.isnan(self.absolute)) if self.failures else counts

    def locate(self, failure: Failure) -> tuple[str, str]:
        """The node of a failure and, unless the whole node collapsed, the element."""
        node, label = self.system.elements[failure.element]
        return node, "" if failure.status == "collapsed" else label

    def describe_failures(self) -> str:
        first = self.failures[0]
        node, label = self.locate(first)
        cause, remedy = {
            "diverged": (
                f"{label!r} of node {node!r} passed the ceiling",
                "Strengthen self-limitation, or raise `ceiling` if such values are real",
            ),
            "stalled": (
                f"one step took over {MAX_TRIALS:,} trials, with {label!r} of node {node!r} "
                "the most abundant",
                "Lower `dt`, or check the units of the parameters",
            ),
            "collapsed": (
                f"node {node!r} died out, which leaves no composition to sample",
                "Raise its growth rates or start values",
            ),
        }[first.status]
        return (
            f"{len(self.failures):,} of {len(self.absolute):,} individuals failed. The first was "
            f"individual {first.individual + 1}, who {first.status} at time {first.time:.4g}: "
            f"{cause}. The top eigenvalue of (A + A')/2 is "
            f"{self.system.top_eigenvalue(first.individual):.3g}; below zero, A alone lets nothing "
            f"explode. {remedy}."
        )
