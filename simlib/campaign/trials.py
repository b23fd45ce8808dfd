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
from simlib.errors import some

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


def run_trials(
    method: Method, block: Iterable[Replicate], fdr: float, *, warm_up: bool = False
) -> Trials:
    """`warm_up` keeps imports and compilation out of the first data set's time."""
    runs = []
    parts: list[dict[str, Any]] = []
    for replicate in block:
        truth = _hypotheses(method, replicate)
        dataset = replicate.dataset
        counts = dataset.tested if method.level == "taxon" else dataset.counts
        if warm_up and not parts:
            with suppress(MethodError):
                _attempt(method, counts.iloc[:, :_WARM_UP_TAXA], replicate, fdr)
        start, error = time.perf_counter(), ""
        try:
            result = _attempt(method, counts, replicate, fdr)
            seconds = result.attrs.get("seconds", time.perf_counter() - start)
            values = _checked(result, counts.columns if method.level == "taxon" else result.index)
        except MethodError as failure:
            seconds, error = np.nan, str(failure)[-_LONGEST_ERROR:]
            values = dict.fromkeys(("effect", "p", "q"), np.full(len(truth["taxon"]), np.nan))
        runs.append((replicate.number, dataset.truth["causal"].sum(), seconds, error))
        parts.append({"replicate": np.full(len(values["p"]), replicate.number)} | truth | values)
    return Trials(
        pd.DataFrame(runs, columns=["replicate", "n_causal", "seconds", "error"]),
        pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}),
    )


def _hypotheses(method: Method, replicate: Replicate) -> dict[str, Any]:
    truth, kept = replicate.dataset.truth, replicate.dataset.kept
    causal = truth["causal"].to_numpy()
    if method.level == "community":
        return {"taxon": [-1], "causal": [causal.any()], "true_effect": [np.nan]}
    true_effect = np.where(truth["kind"] == "prevalence", np.nan, truth["size"])
    return {"taxon": np.flatnonzero(kept), "causal": causal[kept], "true_effect": true_effect[kept]}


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
    except (MethodError, OSError, MemoryError):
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
