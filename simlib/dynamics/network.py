"""Nodes, and the interactions and interventions on them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from simlib.arrays import Bools, Floats
from simlib.dynamics.checks import check_shape
from simlib.dynamics.parts import Interaction, Intervention, Node, Part
from simlib.errors import InputError, some, unknown


class Network:
    """What the solver reads of a `System`. Editing gives a new one."""

    def __init__(self, *parts: Part) -> None:
        if not all(isinstance(part, Part) for part in parts):
            raise InputError("Give each Node, Interaction and Intervention as its own argument.")
        self.parts = parts
        self.nodes = [part for part in parts if isinstance(part, Node)]
        self.interactions = [part for part in parts if isinstance(part, Interaction)]
        self.interventions = [part for part in parts if isinstance(part, Intervention)]
        if not self.nodes:
            raise InputError("A system needs at least one node.")
        repeated = [name for name, uses in Counter(p.name for p in parts).items() if uses > 1]
        if repeated:
            raise InputError(f"Two parts are called {some(repeated)}. Give each its own `name`.")
        for interaction in self.interactions:
            shape = self.node(interaction.source).size, self.node(interaction.target).size
            what = f"The matrix of `interactions` {interaction.name!r} (source by target)"
            check_shape(interaction.matrix, shape, what)
        for intervention in self.interventions:
            what = f"`response` of intervention {intervention.name!r}"
            check_shape(intervention.response, (self.node(intervention.node).size,), what)
        self.size = sum(node.size for node in self.nodes)
        self.n_individuals = self._count_individuals()

    def __getitem__(self, name: str) -> Part:
        return _named(self.parts, name, "part of the system")

    def __repr__(self) -> str:
        return "\n".join(map(repr, [*self.nodes, *self.interactions, *self.interventions]))

    def node(self, name: str) -> Node:
        return _named(self.nodes, name, "node")

    def add(self, *parts: Part) -> Self:
        return type(self)(*self.parts, *parts)

    def replace(self, part: Part) -> Self:
        """With `part` in place of the one that has its name."""
        old = self[part.name]
        return type(self)(*(part if other is old else other for other in self.parts))

    def remove(self, name: str) -> Self:
        """Without the named part. A node takes its interactions and interventions with it."""
        gone = [self[name]]
        gone += [part for part in self.interactions if name in (part.source, part.target)]
        gone += [part for part in self.interventions if part.node == name]
        return type(self)(*(part for part in self.parts if part not in gone))

    def columns(self, node: str) -> slice:
        """Where a node lies among the elements of the system."""
        position = self.nodes.index(self.node(node))
        first = sum(earlier.size for earlier in self.nodes[:position])
        return slice(first, first + self.nodes[position].size)

    @property
    def elements(self) -> list[tuple[str, str]]:
        """The node and label of each element."""
        return [(node.name, label) for node in self.nodes for label in node.labels]

    @property
    def growth(self) -> Floats:
        return side_by_side([node.growth for node in self.nodes])

    @property
    def start(self) -> Floats:
        return side_by_side([node.start for node in self.nodes])

    def matrix(self) -> Floats:
        """The sum of the interactions without a lag, over all elements, source by target."""
        terms = [term for term in self.interactions if not term.lag]
        individuals = np.broadcast_shapes(*(term.matrix.shape[:-2] for term in terms))
        total = np.zeros((*individuals, self.size, self.size))
        for term in terms:
            total[..., self.columns(term.source), self.columns(term.target)] += term.matrix
        return total

    def reached_from(self, sources: Bools) -> Bools:
        """The sources, and all elements that a chain of interactions leads to from them."""
        links = np.eye(self.size, dtype=bool)
        for term in self.interactions:
            acts = term.matrix.reshape(-1, *term.matrix.shape[-2:]).any(axis=0)
            links[self.columns(term.source), self.columns(term.target)] |= acts
        for node in self.nodes:
            links[self.columns(node.name), self.columns(node.name)] |= node.compositional
        reached, newest = sources.copy(), sources
        while newest.any():
            newest = links[newest].any(axis=0) & ~reached
            reached |= newest
        return reached

    def top_eigenvalue(self, individual: int = 0) -> float:
        """Of (A + A')/2, for the unlagged A. Below zero, A alone lets nothing explode."""
        matrix = self.matrix()
        matrix = matrix[individual] if matrix.ndim == 3 else matrix
        return float(np.linalg.eigvalsh((matrix + matrix.T) / 2)[-1])

    def _count_individuals(self) -> int | None:
        """How many individuals the parameters describe, or None if all share them."""
        vectors = [(node.name, array) for node in self.nodes for array in (node.growth, node.start)]
        vectors += [(part.name, part.response) for part in self.interventions]
        counts = {len(array): name for name, array in vectors if array.ndim == 2}
        counts |= {len(t.matrix): t.name for t in self.interactions if t.matrix.ndim == 3}
        if len(counts) > 1:
            found = ", ".join(f"{name!r} has {count}" for count, name in counts.items())
            raise InputError(f"The parts differ in their number of individuals: {found}.")
        return next(iter(counts), None)


def side_by_side(blocks: Sequence[Floats]) -> Floats:
    """Join vectors by node, of which some may have a row for each individual."""
    individuals = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
    return np.hstack([np.broadcast_to(b, (*individuals, b.shape[-1])) for b in blocks])


def _named(parts: Sequence[Any], name: str, kind: str) -> Any:
    for part in parts:
        if part.name == name:
            return part
    raise unknown(kind, name, [part.name for part in parts])
