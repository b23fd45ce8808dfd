"""The source of a plan's data sets: a population, at any size and effect that a search tries."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from simlib.campaign.dataset import Replicate, replicates
from simlib.campaign.engine import Tables, run_method
from simlib.errors import InputError
from simlib.power.population import Population
from simlib.power.search import SIZES
from simlib.power.settings import SMALLEST_GROUP, Question


@dataclass(frozen=True)
class Point:
    n_samples: int  # recruited
    effect: float
    # Names the random streams. Points with one purpose change the same taxa, which smooths a curve.
    purpose: str
    refit: int | None = None


Task = tuple[Point, range]
# Runs the question's method on blocks, and gives the tables of each in turn.
Engine = Callable[[Sequence[Task]], Iterable[Tables]]


class Experiment:
    """Raises `InputError` if no size leaves enough participants in each group."""

    def __init__(self, population: Population, question: Question, seed: int) -> None:
        self.population, self.question, self.seed = population, question, seed
        last = question.n_samples or question.largest
        sizes = [] if question.n_samples else [size for size in SIZES if size < last]
        smaller = min(population.case_share, 1 - population.case_share)
        fewest = max(SMALLEST_GROUP / smaller - 1e-9, population.fewest)
        if self.analysed(last) < fewest:
            raise InputError(
                f"{last:,} participants leave too few to analyse: this design needs "
                f"{math.ceil(fewest):,}. Allow more, or even out the groups."
            )
        self.sizes = [size for size in (*sizes, last) if self.analysed(size) >= fewest]

    def analysed(self, recruited: int) -> int:
        return round(recruited * (1 - self.question.dropout))

    def draw(self, point: Point, numbers: Iterable[int]) -> Iterator[Replicate]:
        source = self.population.source(self.analysed(point.n_samples), point.effect, point.refit)
        return replicates(source, numbers, self.seed, ["power", point.purpose, point.refit])

    def run(self, tasks: Sequence[Task]) -> Iterator[Tables]:
        """An `Engine` for a built-in method, which stores nothing."""
        method, level = self.question.test, self.question.level
        return (run_method(method, self.draw(*task), level) for task in tasks)
