"""Differential-abundance methods."""

from collections.abc import Sequence

import pandas as pd

from simlib.arrays import Seed
from simlib.da.method import Method
from simlib.registry import Registry

__all__ = ["METHODS", "Method", "run"]

METHODS: Registry[Method] = Registry(
    "method",
    {
        "ancombc": "simlib.da.ancombc:METHOD",
        "ancombc2": "simlib.da.ancombc2:METHOD",
        "ldm": "simlib.da.ldm:METHOD",
        "ldm-clr": "simlib.da.ldm_clr:METHOD",
        "linda": "simlib.da.linda:METHOD",
        "locom": "simlib.da.locom:METHOD",
        "zinq": "simlib.da.zinq:METHOD",
        "wilcoxon": "simlib.da.wilcoxon:METHOD",
    },
)


def run(
    counts: pd.DataFrame,
    metadata: pd.DataFrame,
    *,
    method: str,
    variable: str,
    covariates: Sequence[str] = (),
    subject: str | None = None,
    fdr: float = 0.2,
    seed: Seed = None,
) -> pd.DataFrame:
    """Test the taxa of `counts` for association with `variable`."""
    return METHODS[method].test(
        counts,
        metadata,
        variable=variable,
        covariates=covariates,
        subject=subject,
        fdr=fdr,
        seed=seed,
    )
