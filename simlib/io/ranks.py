"""Take one rank from a table that counts the same reads at several."""

import numpy as np
import pandas as pd

from simlib.io import names
from simlib.io.raw import RawTable
from simlib.io.taxonomy import RANKS, find_rank, positional_ranks, split_lineage, stated_rank

# Percentages are rounded, so a clade can fall a little short of a member.
_ROUNDING = 0.999


def one_rank(raw: RawTable, rank: str | None) -> tuple[RawTable, bool]:
    """The table at one rank, and whether it stated the ranks of its taxa, so that `rank` is met."""
    levels = _from_level_column(raw)
    if levels is None:
        levels = _from_nested_lineages(raw.values)
    if levels is None:
        return raw, False
    present = sorted(set(levels) - {""}, key=_depth)
    if len(set(levels)) == 1:
        return raw, rank is not None and rank.lower() in present
    usual = [level for level in present if level in RANKS.values() and level != "strain"]
    chosen = find_rank(rank, present) if rank else (usual or present)[-1]
    kept = np.array(levels) == chosen
    note = (
        f"The table holds several ranks. Only its {kept.sum():,} taxa at the rank {chosen} were "
        f"read; rank chooses among {', '.join(present)}."
    )
    return RawTable(raw.values.loc[:, kept], raw.annotation.loc[kept], [*raw.notes, note]), True


def _depth(level: str) -> tuple[int, str]:
    usual = list(RANKS.values())
    return usual.index(level) if level in usual else len(usual) + len(level), level


def _from_level_column(raw: RawTable) -> list[str] | None:
    found = np.flatnonzero(names.LEVEL.among(raw.annotation.columns))
    # Beside sequence variants, such a column only says how far each was classified.
    looks = names.SEQUENCES, names.HASHES, names.NUMBERED_TAXA
    if not len(found) or names.look_like(raw.values.columns, *looks).mean() > 0.5:
        return None
    stated = raw.annotation.iloc[:, found[0]].str.lower().tolist()
    if names.key(raw.annotation.columns[found[0]]) == "taxlevel" and "".join(stated).isdigit():
        by_number = dict(enumerate(positional_ranks(max(int(n or 0) for n in stated)), 1))
        return [by_number.get(int(number or 0), "") for number in stated]
    levels = [RANKS.get(level, level) for level in stated]
    return levels if set(levels) & set(RANKS.values()) else None


def _from_nested_lineages(values: pd.DataFrame) -> list[str] | None:
    """The rank of each taxon, if the clades among them include their members' reads."""
    ids = values.columns.tolist()
    if not any("|" in name or ";" in name or "__" in name for name in ids):
        return None
    lineages = [tuple(split_lineage(name)) for name in ids]
    position = {lineage: j for j, lineage in enumerate(lineages) if all(lineage)}
    pairs = []
    for j, lineage in enumerate(lineages):
        above = (position.get(lineage[:depth]) for depth in range(len(lineage) - 1, 0, -1))
        if (clade := next((k for k in above if k is not None), None)) is not None:
            pairs.append((j, clade))
    # Among leaves of uneven depth, a few are nested, and one may exceed another by chance.
    if 2 * len(np.unique(pairs)) < len(ids):
        return None
    members, clades = (values.to_numpy()[:, side] for side in np.transpose(pairs))
    if not members.any() or (clades >= _ROUNDING * members)[members > 0].mean() < 0.99:
        return None
    stated = [stated_rank(lineage[-1]) or "" for lineage in lineages]
    if any(stated):
        return stated
    depths = [sum(part.lower() != "root" for part in lineage) for lineage in lineages]
    by_depth = ["", *positional_ranks(max(depths))]
    return [by_depth[depth] for depth in depths]
