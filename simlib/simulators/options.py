"""The check of a simulator's numeric option."""

from numbers import Integral, Real
from typing import Any

from simlib.errors import InputError


def check_option(
    simulator: str, option: str, value: Any, low: float, high: float, whole: bool = False
) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        raise InputError(
            f"The option {option} of {simulator} must be a {'whole ' * whole}number from "
            f"{low:,} to {high:,}, not {value!r}."
        )
