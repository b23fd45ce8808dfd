"""The contract between differential-abundance methods and everything that uses them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from simlib.arrays import Bools, Floats, Seed

# Scales of a community's effect that planning can correct for the sample size.
R_SQUARED, STANDARDISED = "R squared", "standardised difference"


class Test(Protocol):
    """Return `effect`, `p` and `q`, and any further columns, with a row for each hypothesis."""

    def __call__(
        self,
        counts: pd.DataFrame,
        metadata: pd.DataFrame,
        *,
        variable: str,
        covariates: Sequence[str],
        subject: str | None,
        fdr: float,
        seed: Seed,
    ) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Method:
    """A test, and what a campaign must know to judge it fairly."""

    name: str
    label: str  # the name in figures
    test: Test
    null: Literal["absolute", "relative", "unstated"]
    # "log" is a natural-log fold change per unit of the variable; other text describes the scale.
    effect_scale: str
    citation: str = ""
    _: KW_ONLY
    description: str = ""  # what follows "tested by" in a sentence, if not the label
    # The package and version that it rewrites, such as "ANCOMBC 2.6.1", and where it departs.
    follows: str = ""
    departures: str = ""
    level: Literal["taxon", "community"] = "taxon"
    depends_on_fdr: bool = False
    # None: the author of a user's method has not said.
    adjusts_for_covariates: bool | None = True
    uses_subject: bool | None = False
    needs_two_groups: bool = False
    # The original calls q < fdr a discovery, where the others call q <= fdr one.
    strict_threshold: bool = False
    # How its null p-values are known to err on sparse, overdispersed counts.
    calibration: Literal["exact", "liberal", "conservative"] = "exact"
    pace: Literal["quick", "medium", "slow"] = "quick"  # sizes its jobs

    def discoveries(self, q: Floats, fdr: float) -> Bools:
        """A missing q is never a discovery."""
        return np.less(q, fdr) if self.strict_threshold else np.less_equal(q, fdr)
