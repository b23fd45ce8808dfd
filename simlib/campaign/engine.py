"""Run methods on a block of data sets from any source, and keep the raw results and the truth.

Nothing here scores, so a new score needs no new run. A failure is recorded, and the block goes on.
"""

import time
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from simlib.campaign.checks import checked
from simlib.campaign.dataset import Replicate
from simlib.da import Method
from simlib.errors import EnvironmentFault, MethodError

COMMUNITY = -1  # the feature that stands for all taxa. A taxon is its column in the counts.
_LONGEST_ERROR = 2000
_WARM_UP_TAXA = 20

Tables = dict[str, pd.DataFrame]


class Recorder:
    """Keeps something of each data set, as rows of tables that start with `replicate`."""

    def __init__(self) -> None:
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def rows(self, replicate: Replicate) -> dict[str, dict[str, Any]]:
        """By table, columns of equal length."""
        raise NotImplementedError

    def add(self, replicate: Replicate) -> None:
        for table, columns in self.rows(replicate).items():
            numbers = np.full(len(next(iter(columns.values()))), replicate.number)
            self._rows[table].append({"replicate": numbers} | columns)

    def tables(self) -> Tables:
        """Those so far. The rows are given up, so that memory does not double."""
        found = ((table, self._rows.pop(table)) for table in list(self._rows))
        return {
            table: pd.DataFrame({key: np.concatenate([p[key] for p in parts]) for key in parts[0]})
            for table, parts in found
        }


def record(block: Iterable[Replicate], recorders: Mapping[Recorder, Container[int]]) -> None:
    """Show each recorder the data sets whose numbers it wants. Each is drawn once."""
    for replicate in block:
        for recorder, wanted in recorders.items():
            if replicate.number in wanted:
                recorder.add(replicate)


class Truths(Recorder):
    """`truth`: for each contrast, the taxa that are tested or causal, and then the community."""

    def rows(self, replicate: Replicate) -> dict[str, dict[str, Any]]:
        dataset = replicate.dataset
        causal, size = dataset.true("causal"), dataset.true("size")
        by_taxon = {
            "feature": (np.arange(causal.shape[1]), COMMUNITY),
            "tested": (dataset.kept, True),
            "causal": (causal, causal.any(axis=1)),
            "confounded": (dataset.true("confounded"), False),
            "direction": (np.sign(np.nan_to_num(size)).astype(np.int8), 0),
            "true_effect": (np.where(dataset.true("kind") == "prevalence", np.nan, size), np.nan),
            "true_relative_effect": (dataset.true("relative_size"), np.nan),
        }
        grids = {}
        for name, (taxa, community) in by_taxon.items():
            grids[name] = np.empty((len(causal), causal.shape[1] + 1), taxa.dtype)
            grids[name][:, :-1], grids[name][:, -1] = taxa, community
        shown = grids["tested"] | grids["causal"]
        contrasts = np.array(list(dataset.coded.contrasts), dtype=object).repeat(shown.sum(axis=1))
        return {"truth": {"contrast": contrasts} | {k: v[shown] for k, v in grids.items()}}


class Trying(Recorder):
    """`runs` and `results` of a method. The results have the order of the truth's tested rows.

    `warm_up` keeps imports and compilation out of the first time.
    """

    def __init__(self, method: Method, fdr: float, *, warm_up: bool = False) -> None:
        super().__init__()
        self._method, self._fdr, self._warm_up = method, fdr, warm_up

    def rows(self, replicate: Replicate) -> dict[str, dict[str, Any]]:
        dataset, by_taxon = replicate.dataset, self._method.level == "taxon"
        counts = dataset.tested if by_taxon else dataset.counts
        if counts.empty:
            # That the filter left nothing is no failure of the method.
            values = dict.fromkeys(("effect", "p", "q"), np.empty(0))
            return {"runs": {"seconds": [np.nan], "error": [""]}, "results": values}
        if self._warm_up:
            self._warm_up = False
            with suppress(MethodError):
                self._attempt(counts.iloc[:, :_WARM_UP_TAXA], replicate)
        features, contrasts = counts.columns if by_taxon else _WHOLE, dataset.coded.contrasts
        start, error = time.perf_counter(), ""
        try:
            result = self._attempt(counts, replicate)
            seconds = result.attrs.get("seconds", time.perf_counter() - start)
            values = checked(result, list(contrasts), features)
        except MethodError as failure:
            seconds, error = np.nan, str(failure)[-_LONGEST_ERROR:]
            nothing = np.full(len(contrasts) * len(features), np.nan)
            values = dict.fromkeys(("effect", "p", "q"), nothing)
        return {"runs": {"seconds": [seconds], "error": [error]}, "results": values}

    def _attempt(self, counts: pd.DataFrame, replicate: Replicate) -> pd.DataFrame:
        coded = replicate.dataset.coded
        try:
            return self._method.analyse(counts, coded, fdr=self._fdr, seed=replicate.method_seed)
        except (MethodError, EnvironmentFault, OSError, MemoryError):
            # A full disk or a lack of memory is no property of the method: the job must fail.
            raise
        except Exception as error:
            raise MethodError(f"{type(error).__name__}: {error}") from error


_WHOLE = pd.Index(["community"])


def run_method(method: Method, block: Iterable[Replicate], fdr: float) -> Tables:
    """The tables of one method on a block, with the truth."""
    truths, trying = Truths(), Trying(method, fdr)
    record(block, dict.fromkeys((truths, trying), range(2**63)))
    return truths.tables() | trying.tables()
