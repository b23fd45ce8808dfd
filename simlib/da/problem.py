"""Turn the tables that a method is given into the arrays that the built-in methods compute on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simlib.arrays import Floats, Ints, Seed
from simlib.da.adjust import benjamini_hochberg
from simlib.da.method import Test


@dataclass(frozen=True, eq=False)
class Problem:
    counts: Floats  # samples by taxa
    design: Floats  # columns: 1, the variable, the covariates; of full rank
    subjects: Ints | None  # codes from 0
    fdr: float
    rng: np.random.Generator

    @property
    def x(self) -> Floats:
        return self.design[:, 1]

    @property
    def nuisance(self) -> Floats:
        """The design without the variable."""
        return np.delete(self.design, 1, axis=1)


def on_arrays(compute: Callable[[Problem], dict[str, ArrayLike]]) -> Test:
    """Give a function from a `Problem` to columns by taxon the signature of a method.

    It must return `effect` and `p`. Without a `q`, Benjamini-Hochberg gives one.
    """

    def test(
        counts: pd.DataFrame,
        metadata: pd.DataFrame,
        *,
        variable: str,
        covariates: Sequence[str],
        subject: str | None,
        fdr: float,
        seed: Seed,
    ) -> pd.DataFrame:
        values = metadata[[variable, *covariates]].to_numpy(dtype=float)
        design = np.column_stack([np.ones(len(values)), values])
        subjects = None if subject is None else pd.factorize(metadata[subject])[0]
        rng = np.random.default_rng(seed)
        columns = compute(Problem(counts.to_numpy(dtype=float), design, subjects, fdr, rng))
        if "q" not in columns:
            columns["q"] = benjamini_hochberg(np.asarray(columns["p"]))
        first = {name: columns[name] for name in ("effect", "p", "q")}
        return pd.DataFrame(first | columns, index=counts.columns.rename("taxon"))

    return test
