"""Differences between individuals, and between clusters of them."""

from dataclasses import dataclass

import numpy as np

from simlib import glv_defaults as default
from simlib.arrays import Floats, Ints
from simlib.dynamics.checks import check_between, check_size
from simlib.dynamics.distributions import draw
from simlib.dynamics.parts import Interaction, Node
from simlib.dynamics.system import System


@dataclass(frozen=True)
class Spread:
    """Standard deviations of normal draws, one for each parameter of each individual or cluster."""

    growth_sd: float = default.SPREAD  # added to the growth rate
    interaction_sd: float = default.SPREAD  # added to the log strength, so signs and zeros stay
    start_sd: float = default.SPREAD  # added to the log of the start value

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_between(value, 0, np.inf, f"`{name}`")


def personalise(
    system: System,
    clusters: Ints,
    individual: Spread,
    cluster: Spread,
    extinct_fraction: float,
    rng: np.random.Generator,
) -> System:
    """The system with the parameters and start values of each individual.

    `clusters` holds each individual's cluster, from 0.
    """
    n = len(clusters)

    def offsets(setting: str, shape: tuple[int, ...]) -> Floats | float:
        total: Floats | float = 0.0
        for spread, members in ((cluster, clusters), (individual, np.arange(n))):
            if sd := getattr(spread, setting):
                check_size(n * system.size ** len(shape), f"The parameters that `{setting}` varies")
                total = total + rng.normal(0, sd, (members.max() + 1, *shape))[members]
        return total

    def own_node(node: Node) -> Node:
        start, shape = node.start, (n, node.size)
        if node.cohort_start is not None and n > 1:
            start = draw(node.cohort_start, rng, shape, "`cohort_start`")
        start = start * np.exp(offsets("start_sd", shape[1:]))
        start = start * (rng.random(shape) >= extinct_fraction)
        growth = node.growth + offsets("growth_sd", shape[1:])
        return Node(node.name, growth, start, node.labels, node.noise, node.compositional)

    def own_interaction(term: Interaction) -> Interaction:
        matrix = term.matrix * np.exp(offsets("interaction_sd", term.matrix.shape[-2:]))
        return Interaction(term.source, term.target, matrix, term.lag, term.name)

    nodes, interactions = map(own_node, system.nodes), map(own_interaction, system.interactions)
    return System(*nodes, *interactions, *system.interventions)
