"""What a design draws: one data set, short of its counts."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import pandas as pd

from simlib.arrays import Floats


@dataclass(frozen=True, eq=False)
class Layout:
    # What methods see: X1, the covariates to adjust for, and `subject` if samples repeat.
    metadata: pd.DataFrame
    hidden: pd.DataFrame  # variables that act on the counts, and that no method sees
    # By taxon: `causal`, `kind` and `size` of X1's effect, and whether another variable
    # moves it (`confounded`). Further columns are exported with the data.
    truth: pd.DataFrame
    _: KW_ONLY
    # Samples by taxa, as `Model.simulate` takes them.
    log_fold_change: Floats | None = None
    presence_log_odds: Floats | None = None
    # A sample's reads are its depth times its factor. With no depths, the deepest samples are
    # read as the simulator sees fit.
    depths: Floats | None = None
    depth_factors: Floats | float = 1.0
    subjects: Sequence[str] | None = None
    subject_correlation: float = 0.0
