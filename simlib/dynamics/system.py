"""A generalised Lotka-Volterra system: a network that can be simulated."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simlib.arrays import Seed
from simlib.dynamics.course import Course
from simlib.dynamics.network import Network
from simlib.dynamics.parts import Interaction, Intervention, Node
from simlib.dynamics.simulation import Integration, simulate
from simlib.errors import InputError, some


class System(Network):
    """d log z/dt = growth + sum of z(t - lag) @ matrix + sum of dose(t) * response + noise.

    `z` holds the elements of all nodes, in order. Editing gives a new system.
    """

    @classmethod
    def from_arrays(
        cls,
        growth: ArrayLike,
        interactions: ArrayLike,
        labels: Sequence[str] | None = None,
        name: str = "taxa",
    ) -> Self:
        """A system of one node. `interactions[k, j]` is the effect of element k on element j.

        A Series gives the labels, and a DataFrame is put in their order.
        """
        if labels is None and isinstance(growth, pd.Series):
            labels = list(growth.index)
        if isinstance(interactions, pd.DataFrame):
            order = growth.index if isinstance(growth, pd.Series) else labels
            order = list(interactions.columns if order is None else order)
            if any(set(axis) != set(order) for axis in interactions.axes):
                raise InputError(
                    f"The rows and columns of `interactions` must both be {some(order)}. "
                    "To go by position, give arrays."
                )
            labels, interactions = (
                order if labels is None else labels,
                interactions.loc[order, order],
            )
        return cls(Node(name, growth, labels=labels), Interaction(name, name, interactions))

    def simulate(
        self,
        start: ArrayLike | None,
        times: ArrayLike,
        *,
        interventions: Iterable[Intervention] = (),
        seed: Seed = None,
        **options: Any,
    ) -> Course:
        """Follow individuals from `start` (individuals x elements; None for the nodes' own).

        `options` are the fields of `Integration`, such as `noise_sd`, `dt` and `burn_in`.
        """
        system = self.add(*interventions)
        start = system.start if start is None else start
        return simulate(system, start, times, Integration(**options), np.random.default_rng(seed))
