"""Run one method on a block of data sets. A failure is recorded, and the block goes on."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simlib.arrays import Floats
from simlib.campaign.dataset import Replicate
from simlib.campaign.designs.design import VARIABLE
from simlib.da import Method
from simlib.da.adjust import benjamini_hochberg
from simlib.errors import EnvironmentFault, some

_LONGEST_ERROR = 2000
_WARM_UP_TAXA = 20


class MethodError(Exception):
    """A method gave no usable result for a data set."""


@dataclass(frozen=True, eq=False)
class Trials:
    runs: pd.DataFrame  # by replicate: n_causal, seconds, error ("" if there was none)
    # By replicate and hypothesis: `taxon` (its column in the unfiltered counts, or -1 for the
    # community), causal, true_effect (missing unless it is on abundance), effect, p, q.
    hypotheses: pd.DataFrame


class Trying:
    """One method's trials so far. `warm_up` keeps imports and compilation out of the first time."""

    def __init__(self, method: Method, fdr: float, *, warm_up: bool = False) -> None:
        self._method, self._fdr, self._warm_up = method, fdr, warm_up
        self._runs: list[tuple[int, int, float, str]] = []
        self._parts: list[dict[str, Any]] = []

    def add(self, replicate: Replicate) -> None:
        method, dataset = self._method, replicate.dataset
        truth = _hypotheses(method, replicate)
        counts = dataset.tested if method.level == "taxon" else dataset.counts
        if self._warm_up and not self._runs:
            with suppress(MethodError):
                _attempt(method, counts.iloc[:, :_WARM_UP_TAXA], replicate, self._fdr)
        start, error = time.perf_counter(), ""
        try:
            result = _attempt(method, counts, replicate, self._fdr)
            seconds = result.attrs.get("seconds", time.perf_counter() - start)
            values = _checked(result, counts.columns if method.level == "taxon" else result.index)
        except MethodError as failure:
            seconds, error = np.nan, str(failure)[-_LONGEST_ERROR:]
            values = dict.fromkeys(("effect", "p", "q"), np.full(len(truth["taxon"]), np.nan))
        self._runs.append((replicate.number, dataset.truth["causal"].sum(), seconds, error))
        numbers = np.full(len(values["p"]), replicate.number)
        self._parts.append({"replicate": numbers} | truth | values)

    def trials(self) -> Trials:
        parts = self._parts
        return Trials(
            pd.DataFrame(self._runs, columns=["replicate", "n_causal", "seconds", "error"]),
            pd.DataFrame({key: np.concatenate([part[key] for part in parts]) for key in parts[0]}),
        )


def run_trials(method: Method, block: Iterable[Replicate], fdr: float) -> Trials:
    trying = Trying(method, fdr)
    for replicate in block:
        trying.add(replicate)
    return trying.trials()


def _hypotheses(method: Method, replicate: Replicate) -> dict[str, Any]:
    truth, kept = replicate.dataset.truth, replicate.dataset.kept
    size = truth["size"].to_numpy()
    columns = {
        "taxon": np.arange(len(truth)),
        "causal": truth["causal"].to_numpy(),
        "confounded": truth["confounded"].to_numpy(),
        "direction": np.sign(np.nan_to_num(size)).astype(np.int8),
        "true_effect": np.where(truth["kind"] == "prevalence", np.nan, size),
        "true_relative_effect": truth["relative_size"].to_numpy(),
    }
    if method.level == "taxon":
        return {name: column[kept] for name, column in columns.items()}
    whole = {"taxon": -1, "causal": columns["causal"].any(), "confounded": False, "direction": 0}
    return {name: [whole.get(name, np.nan)] for name in columns}


def _attempt(method: Method, counts: pd.DataFrame, replicate: Replicate, fdr: float) -> Any:
    dataset = replicate.dataset
    if counts.empty:
        raise MethodError("No taxon passes the prevalence filter.")
    try:
        return method.test(
            counts,
            dataset.metadata,
            variable=VARIABLE,
            covariates=dataset.covariates,
            subject=dataset.subject,
            fdr=fdr,
            seed=replicate.method_seed,
        )
    except (MethodError, EnvironmentFault, OSError, MemoryError):
        # A full disk or a lack of memory is no property of the method: the job must fail.
        raise
    except Exception as error:
        raise MethodError(f"{type(error).__name__}: {error}") from error


def _checked(result: pd.DataFrame, taxa: pd.Index) -> dict[str, Floats]:
    """Effect, p and q in the order of `taxa`."""
    if not result.index.equals(taxa):
        faults = {
            "lacks the taxa": taxa.difference(result.index),
            "has the unknown taxa": result.index.difference(taxa),
            "repeats the taxa": result.index[result.index.duplicated()],
        }
        if found := [f"{fault} {some(names)}" for fault, names in faults.items() if len(names)]:
            advice = "Give each taxon one row, with a missing p if it cannot be tested."
            raise MethodError(f"The result {', and '.join(found)}. {advice}")
        result = result.loc[taxa]
    if "p" not in result:
        raise MethodError(f"The result has no column p, only {some(result.columns)}.")
    p = _probabilities(result, "p")
    q = _probabilities(result, "q") if "q" in result else benjamini_hochberg(p)
    effect = _numbers(result, "effect") if "effect" in result else np.full(len(p), np.nan)
    return {"effect": effect, "p": p, "q": np.where(np.isnan(p), np.nan, q)}


def _numbers(result: pd.DataFrame, column: str) -> Floats:
    try:
        return result[column].to_numpy(dtype=float)
    except (TypeError, ValueError) as error:
        raise MethodError(f"The result's column {column} is not numeric: {error}") from error


def _probabilities(result: pd.DataFrame, column: str) -> Floats:
    values = _numbers(result, column)
    if (outside := (values < 0) | (values > 1)).any():
        raise MethodError(
            f"{column} is outside [0, 1] for {some(result.index[outside])}: {values[outside][0]:g}."
        )
    return values
