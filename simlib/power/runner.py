"""Run and keep the trials at each design. What a block gives depends on its numbers alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simlib.campaign.dataset import Replicate, replicates
from simlib.campaign.intervals import mean_and_error
from simlib.campaign.scores import calls, score_replicates
from simlib.campaign.summary import summarise
from simlib.campaign.trials import run_trials
from simlib.config.power import Question
from simlib.power.population import Population

_BLOCK = 25
# The stage, and how many of its studies are done and planned. A search plans more as it goes.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Point:
    n_samples: int  # recruited
    effect: float
    # Names the random streams. Points with one purpose change the same taxa, which smooths a curve.
    purpose: str
    refit: int | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    # The campaigns' scores, but `power` counts a changed taxon that the filter drops as missed.
    scores: pd.DataFrame
    calls: pd.DataFrame  # replicate, taxon, causal and found, for taxa that are one or the other


@dataclass(frozen=True, eq=False)
class Experiment:
    population: Population
    question: Question
    seed: int

    def analysed(self, recruited: int) -> int:
        return round(recruited * (1 - self.question.dropout))

    def run(self, point: Point, numbers: range) -> Outcome:
        method, level = self.question.test, self.question.level
        source = self.population.source(self.analysed(point.n_samples), point.effect, point.refit)
        changed: list[tuple[int, np.intp]] = []

        def block() -> Iterator[Replicate]:
            for one in replicates(
                source, numbers, self.seed, ["power", point.purpose, point.refit]
            ):
                changed.extend((one.number, j) for j in np.flatnonzero(one.dataset.truth["causal"]))
                yield one

        trials = run_trials(method, block(), level)
        scores, tested = score_replicates(trials, method, level), trials.hypotheses
        scores = scores.assign(power=scores["power_all"], power_tested=scores["power"])
        if method.level == "community":
            return Outcome(scores.assign(estimate=tested["effect"]), pd.DataFrame())
        keys = ["replicate", "taxon"]
        discovered, wrong_sign = calls(tested, method, level)
        found = tested.loc[discovered & ~wrong_sign, keys]
        both = found.merge(pd.DataFrame(changed, columns=keys, dtype=int), "outer", indicator="of")
        flags = {"causal": both["of"] != "left_only", "found": both["of"] != "right_only"}
        return Outcome(scores, both[keys].assign(**flags))


class Runner:
    def __init__(self, experiment: Experiment, mapper: Callable, progress: Progress | None) -> None:
        self.experiment, self._map, self._progress = experiment, mapper, progress
        self._blocks: dict[Point, list[Outcome]] = defaultdict(list)
        self.begin("")

    def begin(self, stage: str) -> None:
        self._stage, self._done = stage, 0

    @property
    def points(self) -> list[Point]:
        return list(self._blocks)

    def count(self, point: Point) -> int:
        return sum(len(block.scores) for block in self._blocks.get(point, []))

    def extend(self, wanted: Mapping[Point, int]) -> None:
        """Bring each point up to so many replicates."""
        tasks = [
            (point, range(first, min(first + _BLOCK, last + 1)))
            for point, last in wanted.items()
            for first in range(self.count(point) + 1, last + 1, _BLOCK)
        ]
        planned = self._done + sum(len(numbers) for _, numbers in tasks)
        for (point, numbers), outcome in zip(tasks, self._map(tasks), strict=True):
            self._blocks[point].append(outcome)
            self._done += len(numbers)
            if self._progress is not None:
                self._progress(self._stage, self._done, planned)

    def scores(self, point: Point) -> pd.DataFrame:
        return pd.concat([block.scores for block in self._blocks[point]], ignore_index=True)

    def calls(self, point: Point) -> pd.DataFrame:
        return pd.concat([block.calls for block in self._blocks[point]], ignore_index=True)

    def summary(self, point: Point) -> dict[str, Any]:
        scores = self.scores(point)
        tested = mean_and_error("power_tested", scores["power_tested"])
        return summarise(scores, self.experiment.question.level) | tested


_experiment: Experiment


def _start_worker(experiment: Experiment) -> None:
    global _experiment
    _experiment = experiment
    threadpool_limits(1)


def _run_in_worker(task: tuple[Point, range]) -> Outcome:
    return _experiment.run(*task)


@contextmanager
def running(experiment: Experiment, cores: int, progress: Progress | None) -> Iterator[Runner]:
    if cores == 1:
        with threadpool_limits(1):
            yield Runner(experiment, lambda tasks: (experiment.run(*t) for t in tasks), progress)
        return
    pool = ProcessPoolExecutor(cores, get_context("spawn"), _start_worker, (experiment,))
    try:
        yield Runner(experiment, lambda tasks: pool.map(_run_in_worker, tasks), progress)
    finally:
        pool.shutdown(cancel_futures=True)
