"""What a method must return for a data set."""

import numpy as np
import pandas as pd

from simlib.arrays import Floats
from simlib.da.adjust import benjamini_hochberg
from simlib.errors import MethodError, some


def checked(result: pd.DataFrame, contrasts: list[str], features: pd.Index) -> dict[str, Floats]:
    """Effect, p and q, by contrast and within it by feature. Raises `MethodError`."""
    alone = len(contrasts) == 1
    parts = [
        _of_contrast(result if alone else result[result["contrast"] == name], features)
        for name in contrasts
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _of_contrast(result: pd.DataFrame, taxa: pd.Index) -> dict[str, Floats]:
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
        raise MethodError(
            f"The result has no column p, only {some(result.columns.drop('contrast'))}."
        )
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
