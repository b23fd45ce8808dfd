"""Pilot time series, checked and split by individual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from simlib import glv_defaults as default
from simlib.arrays import Floats
from simlib.dynamics.checks import numbers
from simlib.errors import InputError, some
from simlib.io.metadata import align_metadata, column_of

MAX_TAXA = 300


@dataclass(frozen=True, eq=False)
class Series:
    subject: str
    times: Floats
    abundances: Floats  # times x taxa
    inputs: Floats  # times x inputs; a dose holds until the next sample
    group: str = ""


@dataclass(frozen=True, eq=False)
class Pilot:
    series: tuple[Series, ...]
    taxa: tuple[str, ...]
    inputs: tuple[str, ...] = ()

    @classmethod
    def from_tables(
        cls,
        table: pd.DataFrame,
        metadata: pd.DataFrame,
        *,
        subject: str = default.SUBJECT,
        time: str = default.TIME,
        inputs: Sequence[str] = (),
        group: str | None = None,
    ) -> Self:
        """`table` is samples by taxa. The other arguments name columns of `metadata`."""
        inputs = [inputs] if isinstance(inputs, str) else list(inputs)
        labels = [subject] if group is None else [subject, group]
        for column in (*labels, time, *inputs):
            column_of(metadata, column)
        metadata = align_metadata(metadata, table.index.astype(str))
        if not 2 <= table.shape[1] <= MAX_TAXA:
            raise InputError(
                f"The pilot has {table.shape[1]:,} taxa, and inference takes 2 to {MAX_TAXA}. "
                "Keep the most abundant, and add up the rest."
            )
        values = np.column_stack(
            [numbers(column, f"Taxon {name!r}", signed=False) for name, column in table.items()]
        )
        if not values.any(axis=1).all():
            raise InputError(f"Remove the empty samples {some(table.index[~values.any(axis=1)])}.")
        for column in labels:
            if metadata[column].isna().any():
                raise InputError(f"Column {column!r} has a missing value.")
        if group is not None and metadata[group].nunique() != 2:
            raise InputError(f"The `group` column {group!r} must hold exactly two values.")
        given = np.column_stack([numbers(metadata[c], f"Column {c!r}") for c in (time, *inputs)])
        series = []
        for name, rows in metadata.groupby(subject, sort=False).indices.items():
            rows = rows[np.argsort(given[rows, 0])]
            times = given[rows, 0]
            if len(rows) < 2 or not np.diff(times).all():
                raise InputError(
                    f"Subject {str(name)!r} needs two or more samples, each at its own {time!r}."
                )
            groups = [""] if group is None else metadata[group].iloc[rows].unique()
            if len(groups) > 1:
                raise InputError(f"Subject {str(name)!r} has more than one value of {group!r}.")
            series.append(Series(str(name), times, values[rows], given[rows, 1:], str(groups[0])))
        for position, name in enumerate(inputs):
            if np.ptp(np.concatenate([one.inputs[:-1, position] for one in series])) == 0:
                raise InputError(f"Input {name!r} never varies, so no response can be inferred.")
        return cls(tuple(series), tuple(map(str, table.columns)), tuple(inputs))

    @property
    def abundances(self) -> Floats:
        return np.vstack([one.abundances for one in self.series])

    def folds(self, most: int) -> list[tuple["Pilot", "Pilot"]]:
        """Pairs of the individuals to fit on and those held out, each held out once."""
        count = min(most, len(self.series))
        held_out = [self.series[fold::count] for fold in range(count)]
        return [
            (
                replace(self, series=tuple(s for s in self.series if s not in out)),
                replace(self, series=out),
            )
            for out in held_out
        ]
