"""Turn a table's values into counts: drop hidden totals, and give proportions a depth."""

import numpy as np
import pandas as pd

from simlib.arrays import Floats
from simlib.errors import InputError
from simlib.io import names
from simlib.io.validate import as_counts, refuse_cells

# With fewer reads, lines or cells than these, a line could equal the sum of the others by chance.
_FEWEST_READS, _FEWEST_LINES, _FEWEST_CELLS = 100, 3, 3


def without_totals(values: pd.DataFrame, samples: pd.Index) -> tuple[pd.DataFrame, list[str]]:
    """Drop a first or last line that is the sum of the others, under a name of any language.

    The known `samples` stay, as does a line that is numbered like another.
    """
    notes = []
    for axis, kind in enumerate(("samples", "taxa")):
        lines, ids = np.moveaxis(values.to_numpy(), axis, 0), values.axes[axis]
        for end, others in ((-1, slice(-1)), (0, slice(1, None))):
            if (
                _is_total(lines[end], lines[others])
                and not (axis == 0 and ids[end] in samples)
                and names.stem(ids[end]) not in map(names.stem, ids[others])
            ):
                notes.append(f"{ids[end]!r} is the sum of the other {kind}, and was left out.")
                values = values.iloc[others] if axis == 0 else values.iloc[:, others]
                break
    return values, notes


def _is_total(line: Floats, others: Floats) -> bool:
    sums = others.sum(axis=0)
    whole = all((np.round(part) == part).all() for part in (line, sums, others[:1]))
    return bool(
        np.allclose(line, sums, rtol=0 if whole else 2e-3, atol=0)
        and (line.sum() >= _FEWEST_READS or not whole)
        and others.any(axis=1).sum() >= _FEWEST_LINES
        # Where one line holds all the reads, its twin would pass for the total.
        and (np.count_nonzero(others, axis=0) > 1).sum() >= _FEWEST_CELLS
    )


def to_counts(values: pd.DataFrame, depth: int | None) -> tuple[pd.DataFrame, list[str]]:
    numbers = values.to_numpy()
    if not numbers.size or not (np.isfinite(numbers).all() and numbers.min() >= 0):
        return as_counts(values), []
    sums = numbers.sum(axis=1)
    fractional = numbers != np.floor(numbers)
    filled = sums[sums > 0]
    constant = len(filled) > 0 and any(
        np.allclose(filled, total, rtol=0.02) for total in (1, 100, 1e6)
    )
    # Shares fall short of the whole once taxa are filtered, or at a low rank.
    mostly = 2 * fractional.sum() > np.count_nonzero(numbers)
    short = sums.max() <= 101 and fractional.any() and (mostly or sums.max() >= 99 or bool(depth))
    if depth is None:
        if constant or short:
            remedy = (
                "These look like proportions or percentages, which do not say how many reads a "
                "sample had. Set depth (--depth) to the reads per sample, or give counts."
            )
            refuse_cells(fractional, values, "fractional", remedy)
        note = f"Every sample sums to about {sums.max():,.0f}. If these are not reads, set depth."
        return as_counts(values), [note] if constant else []
    if not (constant or short):
        raise InputError(
            f"depth is for proportions or percentages, but these samples sum to between "
            f"{sums.min():,.6g} and {sums.max():,.6g}. Remove depth, and give counts."
        )
    counts = _apportion(numbers, sums, depth)
    lost = np.count_nonzero(numbers) - np.count_nonzero(counts)
    note = (
        f"The values are proportions. Each sample was scaled to the stated depth of {depth:,} "
        f"reads, at which {lost:,} of the {np.count_nonzero(numbers):,} non-zero values round to 0."
    )
    return as_counts(pd.DataFrame(counts, values.index, values.columns, copy=False)), [note]


def _apportion(shares: Floats, sums: Floats, depth: int) -> Floats:
    """Round by largest remainder, so that each sample has exactly `depth` reads."""
    counts = np.zeros(shares.shape)
    for row in np.flatnonzero(sums):
        remainders, counts[row] = np.modf(shares[row] / sums[row] * depth)
        counts[row, np.argsort(-remainders, kind="stable")[: depth - int(counts[row].sum())]] += 1
    return counts
