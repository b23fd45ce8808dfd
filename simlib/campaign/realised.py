"""How much of the requested effect a data set really holds."""

import numpy as np
import pandas as pd

from simlib.campaign.dataset import Dataset

COMMON = 0.9  # the prevalence from which zeros hardly blur a log ratio
_ZERO = 0.5  # stands for a count of zero under the logarithm


def realised_effects(dataset: Dataset) -> pd.DataFrame:
    """For each causal taxon, the changes per unit of X1, with the other variables held fixed.

    `realised` is that of the log of its count over the summed counts of the null taxa, and is
    missing if there are none.
    """
    truth, counts = dataset.truth, dataset.counts.to_numpy()
    causal = truth["causal"].to_numpy()
    reference = counts @ (~causal & ~truth["confounded"].to_numpy())
    slope, changed = dataset.slope_weights(), counts[:, causal]
    log_ratio = np.log(np.maximum(changed, _ZERO) / np.maximum(reference, _ZERO)[:, None])
    return pd.DataFrame(
        {
            "requested": truth["size"].to_numpy()[causal],
            "realised": slope @ log_ratio if reference.any() else np.nan,
            "prevalence": (changed > 0).mean(axis=0),
            "prevalence_change": slope @ (changed > 0),
            "tested": dataset.kept[causal],
        },
        index=truth.index[causal],
    )


def mean_effects(dataset: Dataset) -> dict[str, float]:
    """Means over the causal taxa, positive in the direction that was requested."""
    columns = {name: values.to_numpy() for name, values in realised_effects(dataset).items()}
    sign, tested = np.sign(columns["requested"]), columns["tested"]
    realised, requested = sign * columns["realised"], np.abs(columns["requested"])
    common = tested & (columns["prevalence"] >= COMMON)
    groups = {"common": common, "rarer": tested & ~common}
    parts = {
        "requested": requested,
        "realised": realised[tested],
        "prevalence_change": (sign * columns["prevalence_change"])[tested],
        "share_tested": tested,
    }
    for name, members in groups.items():
        parts |= {f"requested_{name}": requested[members], f"realised_{name}": realised[members]}
    means = {name: part.mean() if len(part) else np.nan for name, part in parts.items()}
    return means | {f"n_{name}": m.sum() for name, m in (groups | {"untested": ~tested}).items()}
