"""`simlib init`: a commented config that runs as it is on the user's table."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simlib.cli import options
from simlib.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_USUAL_MIN_DEPTH = 3000

_CONFIG = """\
# Run with: simlib run {file}
# A section that you delete does not run. Relative paths start at this file's folder.
seed: 1

templates:
  {name}:
{source}
    min_depth: {min_depth} # drop samples with fewer reads
    min_samples: {min_samples} # drop taxa seen in fewer samples
    # These filters keep {samples:,} samples and {taxa:,} taxa.
{metadata_hints}
# Which simulator makes data that look like this table?
realism:
  # All simulators: {simulators}
  simulators: [midasim, midasim-parametric, dirichlet-multinomial, local-copula]
  replicates: 20

# Which methods keep their false discovery rate on such data, and with what power?
campaigns:
  effects:
    template: {name}
    simulator: midasim-parametric
    replicates: 100 # data sets a scenario; raising it later computes only the new ones
    n_samples: [100] # over both groups; a list is an axis of the grid
    n_causal: {n_causal} # taxa that the variable X1 changes; 0 is the global null
    effect: [1, 2] # natural-log fold change
    pool: {pool} # causal taxa come from this many of the most abundant
    n_confounded: {n_causal} # taxa that the covariate X2 changes
    n_shared: {n_shared} # taxa that both change
    fdr: 0.2
    # All methods: {methods}
    methods:
      - linda
      - ancombc
      - wilcoxon
      # - {{name: mine, function: "mine.py:run"}}
      # - {{name: theirs, command: [Rscript, theirs.R, "{{counts}}", "{{metadata}}", "{{output}}"]}}
"""
_METADATA_HINTS = """\
    # The metadata have the columns {columns}.
    # select: {{COLUMN: [VALUE, VALUE]}} # keep only these samples
    # subject: COLUMN # if a subject gave several samples
    # one_per_subject: true
"""


def init(
    table: options.Table,
    metadata: options.Metadata = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("config.yaml"),
    taxa_in: options.TaxaIn = None,
    rank: options.Rank = None,
    depth: options.Depth = None,
    part: options.Part = None,
    ignore: options.Ignore = None,
) -> None:
    """Write a commented config for a table."""
    from simlib import io
    from simlib.da import METHODS
    from simlib.errors import some
    from simlib.io.atomic import replacing
    from simlib.simulators import SIMULATORS

    if output.exists():
        raise InputError(f"{output} exists. Move it away, or name another file with -o.")
    reading = options.given(taxa_in=taxa_in, rank=rank, depth=depth, part=part, ignore=ignore)
    described = None if metadata is None else io.read_metadata(metadata)
    loaded = io.load_table(table, metadata=described, **reading)
    options.say(" ".join(loaded.notes))

    files = options.given(table=table, metadata=metadata).items()
    folder = output.resolve().parent
    source = {key: os.path.relpath(path.resolve(), folder) for key, path in files} | reading
    hints = "" if described is None else _METADATA_HINTS.format(columns=some(described, most=12))
    text = _CONFIG.format(
        file=output.name,
        name=json.dumps(re.sub(r"\W+", "_", table.name.split(".")[0], flags=re.A)[:40] or "table"),
        source="\n".join(f"    {key}: {_quoted(value)}" for key, value in source.items()),
        metadata_hints=hints,
        simulators=", ".join(SIMULATORS),
        methods=", ".join(name for name in METHODS if METHODS[name].level == "taxon"),
        **_suited_to(loaded.counts),
    )
    with replacing(output) as partial:
        partial.write_text(text, encoding="utf-8")
    options.say(f"Wrote {output}. Look it over, then: simlib run {output}")


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _suited_to(counts: "pd.DataFrame") -> dict[str, int]:
    """Filters that keep most of the table, and a campaign that its common taxa can carry."""
    from simlib.campaign import Scenario
    from simlib.io import filter_table

    deep = counts.sum(axis=1).quantile(0.2) >= _USUAL_MIN_DEPTH
    filters = {
        "min_depth": _USUAL_MIN_DEPTH if deep else 1,
        "min_samples": 4 if len(counts) >= 40 else 2,
    }
    kept = filter_table(counts, **filters)
    prevalent = int(((kept > 0).mean() >= Scenario().min_prevalence).sum())
    n_causal = min(10, max(1, prevalent // 5))
    return filters | {
        "samples": len(kept),
        "taxa": kept.shape[1],
        "n_causal": n_causal,
        "n_shared": n_causal // 2,
        "pool": min(100, max(prevalent, 2)),
    }
