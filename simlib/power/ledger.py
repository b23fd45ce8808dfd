"""Ask the engine for more data sets at the points of a search, and keep their scores."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from simlib.campaign.intervals import mean_and_error
from simlib.campaign.scores import Trials, score_replicates
from simlib.campaign.summary import summarise
from simlib.power.experiment import Engine, Point
from simlib.power.settings import Question

_BLOCK = 25
_KEYS = ["replicate", "feature", "causal"]
# The stage, and how many of its studies are done and planned. A search plans more as it goes.
Progress = Callable[[str, int, int], None]


class Ledger:
    def __init__(self, question: Question, engine: Engine, progress: Progress | None) -> None:
        self._question, self._engine, self._progress = question, engine, progress
        self._scores: dict[Point, list[pd.DataFrame]] = defaultdict(list)
        self._calls: dict[Point, list[pd.DataFrame]] = defaultdict(list)
        self.begin("")

    def begin(self, stage: str) -> None:
        self._stage, self._done = stage, 0

    @property
    def points(self) -> list[Point]:
        return list(self._scores)

    def extend(self, wanted: Mapping[Point, int]) -> None:
        """Bring each point up to so many replicates."""
        tasks = [
            (point, range(first, min(first + _BLOCK, last + 1)))
            for point, last in wanted.items()
            for first in range(sum(map(len, self._scores.get(point, []))) + 1, last + 1, _BLOCK)
        ]
        planned = self._done + sum(len(numbers) for _, numbers in tasks)
        for (point, numbers), tables in zip(tasks, self._engine(tasks), strict=True):
            self._enter(point, Trials(tables, self._question.test, self._question.level))
            self._done += len(numbers)
            if self._progress is not None:
                self._progress(self._stage, self._done, planned)

    def _enter(self, point: Point, trials: Trials) -> None:
        scores = score_replicates(trials)
        if trials.method.level == "community":
            scores["estimate"] = trials["effect"]
        elif point.purpose == "check":
            found = trials.right | trials.false
            tested = trials.hypotheses[_KEYS].assign(found=found)[found | trials["causal"]]
            untested = trials.planted.loc[~trials.planted["tested"], _KEYS].assign(found=False)
            self._calls[point] += [tested, untested]
        self._scores[point].append(scores)

    def scores(self, point: Point) -> pd.DataFrame:
        """A campaign's, but `power` counts a changed taxon that the filter drops as missed."""
        scores = pd.concat(self._scores[point], ignore_index=True)
        return scores.assign(power=scores["power_all"], power_tested=scores["power"])

    def calls(self, point: Point) -> pd.DataFrame:
        """At a point that was checked, the taxa that are `causal` or `found`."""
        return pd.concat(self._calls[point], ignore_index=True)

    def summary(self, point: Point) -> dict[str, Any]:
        scores = self.scores(point)
        tested = mean_and_error("power_tested", scores["power_tested"])
        return summarise(scores, self._question.level) | tested
