"""Estimate effects from two groups of a pilot, and shrink them as Stephens (2017) does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from simlib import da
from simlib.arrays import Floats
from simlib.errors import InputError, some
from simlib.io.metadata import column_of

SMALLEST_GROUP = 5
_NULL_HEAD_START = 9  # taxa that count as unchanged before any is seen
_ROUNDS = 500


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Floats
    sd: Floats
    wrong_sign: Floats  # the chance that the effect is zero, or points the other way


def shrink(estimates: Floats, errors: Floats) -> Posterior:
    """Empirical Bayes, under a mixture of a spike at zero and normals around it."""
    widest = max(2 * np.abs(estimates).max(), errors.min())
    prior = np.append(0, np.geomspace(errors.min() / 2, widest, 12)) ** 2
    total = prior + errors[:, None] ** 2
    likelihood = softmax(-0.5 * (estimates[:, None] ** 2 / total + np.log(total)), axis=1)
    weights = np.ones(len(prior))
    for _ in range(_ROUNDS):
        shares = likelihood * weights
        shares /= shares.sum(axis=1, keepdims=True)
        weights = shares.sum(axis=0)
        weights[0] += _NULL_HEAD_START
    means, variances = estimates[:, None] * prior / total, errors[:, None] ** 2 * prior / total
    mean = (shares * means).sum(axis=1)
    variance = (shares * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
    right_sign = shares[:, 1:] * ndtr(np.abs(means[:, 1:]) / np.sqrt(variances[:, 1:]))
    return Posterior(mean, np.sqrt(variance), 1 - right_sign.sum(axis=1))


def estimate_effects(
    counts: pd.DataFrame,
    metadata: pd.DataFrame,
    group: str,
    reference: str | None,
    most: int,
    min_prevalence: float,
) -> pd.DataFrame:
    """Natural-log fold changes, `raw` and `shrunk`, of the taxa that most surely changed."""
    labelled = _two_groups(metadata, group)
    counts = counts.loc[labelled.index]
    counts = counts.loc[:, (counts > 0).mean() >= min_prevalence]
    counts = counts[counts.any(axis=1)]
    # Today's LinDA winsorises, which pulls its effects towards zero.
    found = da.run(counts, labelled, method="linda-0.2", variable=group, reference=reference)
    levels = {key: str(found.attrs[key]) for key in ("reference", "compared")}
    found = found.dropna(subset="p")
    # Zeros stay zeros under a fold change, so log(count + 0.5) moves by only this part of it.
    # Planting the slope itself would weaken the effect a second time.
    response = (counts / (counts + 0.5)).mean()[found.index]
    raw, error = (found[name] / response for name in ("effect", "se"))
    posterior = shrink(raw.to_numpy(), error.to_numpy())
    effects = pd.DataFrame(
        {
            "taxon": found.index,
            **levels,
            "raw": raw.to_numpy(),
            "raw_se": error.to_numpy(),
            "shrunk": posterior.mean,
            "shrunk_sd": posterior.sd,
            "wrong_sign": posterior.wrong_sign,
        }
    )
    effects = effects[effects["wrong_sign"] < 0.5].nsmallest(most, "wrong_sign")
    if effects.empty:
        raise InputError(
            f"After shrinkage, no taxon is more likely than not to differ by {group!r}: the pilot "
            "cannot tell its effects from noise. State the fold change that would matter instead."
        )
    return effects.reset_index(drop=True)


def _two_groups(metadata: pd.DataFrame, group: str) -> pd.DataFrame:
    """The samples that have a label."""
    if metadata.columns.empty:
        raise InputError(f"The column {group!r} must come from a metadata file. Give one.")
    labels = column_of(metadata, group).dropna()
    sizes = labels.value_counts()
    if len(sizes) != 2:
        raise InputError(
            f"{group!r} must have two values, but has {len(sizes):,}: {some(sizes.index)}. "
            "Choose another column, or keep the samples of two groups."
        )
    if sizes.min() < SMALLEST_GROUP:
        raise InputError(
            f"Only {sizes.min()} samples are {str(sizes.idxmin())!r}, and estimating effects takes "
            f"{SMALLEST_GROUP} in each group. State a fold change instead."
        )
    return labels.astype("category").to_frame()
