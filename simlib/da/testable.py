"""Refuse a design from which no method could tell an effect from chance."""

import numpy as np
import pandas as pd

from simlib.da.analysis import Coded
from simlib.da.problem import check_design
from simlib.errors import InputError

_WHOLE = 1 - 1e-9  # a leverage of 1, but for rounding


def check_testable(coded: Coded) -> None:
    _check_interaction(coded)
    check_design(coded.design, coded.columns)
    _check_replicated(coded, "sample", coded.metadata.index)
    if coded.analysis.subject is not None:
        _check_replicated(coded, "subject", pd.Index(coded.metadata[coded.analysis.subject]))


def _check_interaction(coded: Coded) -> None:
    if not coded.crossed or not np.isfinite(coded.design).all():
        return
    own = coded.design[:, [0, *(1 + coded.columns.index(name) for name in coded.crossed)]]
    lengths = np.linalg.norm(own, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(own / lengths, tol=1e-7) < own.shape[1]:
        raise InputError(
            f"The interaction {coded.analysis.variable!r} cannot be told from its main effects. "
            "Each of its columns must vary at every level of the others."
        )


def _check_replicated(coded: Coded, unit: str, labels: pd.Index) -> None:
    """A contrast must stay estimable without any one sample, or any one subject.

    That rules out a group of one, and also one that is left over by the covariates or is a cell
    of an interaction.
    """
    basis, triangle = np.linalg.qr(coded.design)
    to_design = np.linalg.inv(triangle)
    codes, names = pd.factorize(labels)
    leverages = np.bincount(codes, (basis**2).sum(axis=1))
    for code in np.flatnonzero(leverages > _WHOLE):
        # The directions of the design that no other unit informs.
        _, lengths, directions = np.linalg.svd(basis[codes == code], full_matrices=False)
        alone = directions[lengths**2 > _WHOLE]
        for contrast, column in coded.contrasts.items():
            weights = to_design[1 + coded.columns.index(column)]
            if np.linalg.norm(alone @ weights) > 1e-6 * np.linalg.norm(weights):
                variable = coded.analysis.variable
                which = "" if contrast == variable else f" ({contrast})"
                raise InputError(
                    f"The test of {variable!r}{which} rests on one {unit}, {str(names[code])!r}, "
                    f"so an effect cannot be told from chance. Each group needs two {unit}s or "
                    "more that the covariates do not single out."
                )
