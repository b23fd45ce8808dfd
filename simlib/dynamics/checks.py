"""Checks on the numbers that describe a system or a run. Each error names its argument."""

import numpy as np
from numpy.typing import ArrayLike

from simlib.arrays import Floats
from simlib.errors import InputError

MAX_DEPTH = 2**31  # log factorials of more reads keep too few digits for the sampler
MAX_VALUES = 2**28  # in any one array: 2 GiB


def numbers(values: ArrayLike, what: str, *, signed: bool = True) -> Floats:
    """A read-only copy as finite floats."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M"):
        raise InputError(f"{what} must be numbers, not dates. Give the days since the start.")
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, with as many in every row.") from None
    if array.size == 0:
        raise InputError(f"{what} is empty.")
    if not np.isfinite(array).all():
        raise InputError(f"{what} has a missing or infinite value.")
    if not signed and array.min() < 0:
        raise InputError(f"{what} has the negative value {array.min():g}. Give zero or more.")
    array.flags.writeable = False
    return array


def check_shape(
    array: Floats, shape: tuple[int, ...], what: str, by_individual: bool = True
) -> None:
    """Accept `shape`, or one such array for each individual."""
    if array.shape != shape and not (by_individual and array.shape[1:] == shape):
        found, wanted = (" x ".join(map(str, sizes)) or "1" for sizes in (array.shape, shape))
        raise InputError(f"{what} has {found} values, but {wanted} are needed.")


def increasing(times: ArrayLike, what: str) -> Floats:
    array = np.atleast_1d(numbers(times, what))
    if array.ndim != 1:
        raise InputError(f"{what} must be one list of times.")
    for position in np.flatnonzero(np.diff(array) <= 0)[:1]:
        earlier, later = array[position : position + 2]
        raise InputError(
            f"{what} must increase, but {later:g} follows {earlier:g}. Sort them, without repeats."
        )
    return array


def check_between(value: float, low: float, high: float, what: str) -> None:
    if not (low <= value <= high and np.isfinite(value)):
        allowed = f"{low:g} or more" if high == np.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{what} must be {allowed}, not {value:g}.")


def check_whole(value: float, what: str, most: float = np.inf) -> None:
    if not (1 <= value <= most and value % 1 == 0):
        allowed = "1 or more" if most == np.inf else f"from 1 to {most:,}"
        raise InputError(f"{what} must be a whole number, {allowed}, not {value}.")


def check_positive(value: float, what: str) -> None:
    if not 0 < value < np.inf:
        raise InputError(f"{what} must be above zero, not {value:g}.")


def check_size(values: int, what: str) -> None:
    if values > MAX_VALUES:
        raise InputError(f"{what} make {values:,} values, and the limit is {MAX_VALUES:,}.")
