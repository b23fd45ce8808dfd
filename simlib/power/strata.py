"""Power and false discoveries by how common a taxon is in the pilot."""

import numpy as np
import pandas as pd

_BANDS = {
    "mean_abundance": ((0, 1e-4, 1e-3, 1e-2, 2), ("under 0.01%", "0.01-0.1%", "0.1-1%", "1% up")),
    "prevalence": ((0, 0.3, 0.5, 0.75, 2), ("under 30%", "30-50%", "50-75%", "75% up")),
}


def by_stratum(calls: pd.DataFrame, taxa: pd.DataFrame, replicates: int) -> pd.DataFrame:
    """`false_share` is the share of a band's discoveries, over all studies, that are false."""
    rows = []
    for name, (edges, labels) in _BANDS.items():
        bands = pd.cut(taxa[name].to_numpy()[calls["feature"]], edges, right=False, labels=labels)
        for band, part in calls.groupby(bands, observed=True):
            changed, found = part[part["causal"]], part[part["found"]]
            if len(changed):
                rows.append(
                    {"by": name, "band": band, "changed": len(changed) / replicates}
                    | _share("power", changed["found"], changed["replicate"])
                    | _share("false_share", ~found["causal"], found["replicate"])
                )
    return pd.DataFrame(rows)


def _share(name: str, flags: pd.Series, study: pd.Series) -> dict[str, float]:
    """The error allows for the taxa of one study being found or missed together."""
    excess = (flags - flags.mean()).groupby(study).sum()
    error = excess.std() * np.sqrt(len(excess)) / max(len(flags), 1)
    return {name: flags.mean(), f"{name}_se": error}
