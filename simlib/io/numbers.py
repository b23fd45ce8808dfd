"""Numbers as people write them, without guessing at 1,234."""

import numpy as np
import pandas as pd

from simlib.arrays import Bools, Floats

MISSING = frozenset(
    ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "<NA>", "#N/A", "NULL", "null", "None", "-", "."]
) | frozenset(["ND", "nd", "N.D.", "n.d.", "BDL", "<LOD"])
_MINUS = "\u2212"
_SPACES = " '\u00a0\u202f\u2019"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"[-+{_MINUS}]?(?:{digits}(?:[eE][-+]?[0-9]+)?|[Ii]nf)"


_THOUSANDS = {".": ",", ",": "."}
_GRAMMARS = {decimal: _grammar(decimal, thousands) for decimal, thousands in _THOUSANDS.items()}


def are_numbers(words: pd.Series) -> Bools:
    """Which words are numbers, under either decimal mark."""
    return words.str.fullmatch(f"(?:{'|'.join(_GRAMMARS.values())})").to_numpy(bool)


def decimal_marks(numbers: pd.Series) -> list[str]:
    """The decimal marks under which all these numbers make sense: none, one, or both."""
    if not numbers.str.contains("[.,]").any():
        return ["."]
    return [mark for mark, grammar in _GRAMMARS.items() if numbers.str.fullmatch(grammar).all()]


def to_floats(numbers: pd.Series, mark: str) -> Floats:
    plain = numbers.str.replace(f"[{_THOUSANDS[mark]}{_SPACES}]", "", regex=True)
    plain = plain.str.replace(mark, ".").str.replace(_MINUS, "-")
    return plain.to_numpy(object).astype(np.float64)
