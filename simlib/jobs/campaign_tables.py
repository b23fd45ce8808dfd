"""Score the finished blocks, one at a time, and write the tables of results/da."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from simlib.campaign.control import check_truth
from simlib.campaign.engine import Tables
from simlib.campaign.intervals import mean_and_error
from simlib.campaign.scores import Trials, null_rejections, score_replicates, taxon_tallies
from simlib.campaign.summary import summarise, with_power_ranks
from simlib.config.campaigns import CampaignSettings, GridPoint
from simlib.da import Method
from simlib.io.atomic import replacing
from simlib.io.tsv import TSV
from simlib.jobs.editions import versions
from simlib.jobs.frames import read_frames
from simlib.jobs.methods import Trial
from simlib.jobs.store import TRUTH, read_parts
from simlib.jobs.work import block_range, digest
from simlib.own.choice import declared

_HYPOTHESES = pa.schema(
    {
        "campaign": pa.string(),
        "scenario": pa.int64(),
        "nominal_fdr": pa.float64(),
        "method": pa.string(),
        "replicate": pa.int64(),
        "contrast": pa.string(),
        "taxon": pa.string(),
        "causal": pa.bool_(),
        "direction": pa.int8(),
        **dict.fromkeys(("true_effect", "true_relative_effect", "effect", "p", "q"), pa.float64()),
    }
)


class _Tables(ExitStack):
    """The output files, open for appending, since a large campaign does not fit in memory."""

    def __init__(self, outputs: Mapping[str, str]) -> None:
        super().__init__()
        paths = {name: self.enter_context(replacing(path)) for name, path in outputs.items()}
        self.hypotheses = self.enter_context(ParquetWriter(paths.pop("hypotheses"), _HYPOTHESES))
        self.files = {
            name: self.enter_context(path.open("w", encoding="utf-8", newline=""))
            for name, path in paths.items()
        }

    def add(self, name: str, keys: dict[str, Any], rows: pd.DataFrame) -> None:
        table = pd.concat([pd.DataFrame(keys, index=rows.index), rows], axis=1)
        if name == "hypotheses":
            self.hypotheses.write_table(pa.Table.from_pandas(table, _HYPOTHESES, False))
        else:
            table.to_csv(self.files[name], index=False, header=not self.files[name].tell(), **TSV)


class _Blocks:
    def __init__(self, files: Sequence[str]) -> None:
        self.by_key: dict[str, list[Path]] = defaultdict(list)
        for file in sorted(map(Path, files), key=lambda file: block_range(file.stem).start):
            self.by_key[file.parent.name].append(file)

    def read(self, key: str, replicates: int, *parts: str) -> Iterator[Tables]:
        for file in self.by_key[key]:
            if block_range(file.stem).start <= replicates:
                tables = read_parts(file, *parts).items()
                yield {name: rows[rows["replicate"] <= replicates] for name, rows in tables}


def write_tables(
    index: list[dict[str, Any]],
    blocks: Sequence[str],
    templates: Mapping[str, str],
    outputs: Mapping[str, str],
) -> None:
    campaigns = [CampaignSettings.parse(entry["settings"]) for entry in index]
    axes = list(dict.fromkeys(["n_samples", *(key for c in campaigns for key in c.axes)]))
    taxa = {name: read_frames(file, "taxa")["taxa"].index for name, file in templates.items()}
    stored = _Blocks(blocks)
    with _Tables(outputs) as tables:
        for entry, campaign in zip(index, campaigns, strict=True):
            for point, folders in zip(campaign.grid, entry["scenarios"], strict=True):
                scenario = {"campaign": entry["name"], "scenario": point.number}
                grid = _grid_columns(point, axes)
                control = _realised(stored.read(folders[0], campaign.replicates, "realised"))
                tables.add("effects", scenario | grid, pd.DataFrame([control]))
                rows, cells = [], product(campaign.fdr, map(declared, campaign.methods))
                for (fdr, method), folder, trial in zip(
                    cells, folders, entry["trials"], strict=True
                ):
                    parts = stored.read(folder, campaign.replicates, TRUTH, digest(trial))
                    trials = (Trials(part, method, fdr) for part in parts)
                    cell = {"nominal_fdr": fdr, "method": method.name}
                    scores = _score(tables, scenario | cell, trials, taxa[point.template])
                    row = summarise(scores, fdr, truth_broken=control["truth_broken"])
                    rows.append(cell | row | _origin(method, trial, Path(blocks[0]).parents[3]))
                tables.add("summary", scenario | grid, with_power_ranks(pd.DataFrame(rows)))


def _origin(method: Method, trial: Trial, work: Path) -> dict[str, str | None]:
    loaded = versions(work / trial["edition"]) if "edition" in trial else ""
    return {
        "null_hypothesis": method.null,
        "follows": method.follows or None,
        "loaded": loaded or None,
    }


def _grid_columns(point: GridPoint, axes: list[str]) -> dict[str, Any]:
    settings = point.design.plain()
    values = {key: settings.get(key) for key in axes}
    shown = {
        key: str(value) if isinstance(value, dict | list) else value
        for key, value in values.items()
    }
    return {"template": point.template, "simulator": point.simulator.id} | shown


def _realised(blocks: Iterator[Tables]) -> dict[str, Any]:
    """What a scenario's data sets hold, and whether its truth does."""
    parts = list(blocks)
    effects = pd.concat(part["effects"] for part in parts).drop(columns="replicate")
    row = {name: effects.pop(name).mean() for name in effects.filter(regex="^(requested|n_)")}
    for name, values in effects.items():
        row |= mean_and_error(str(name), values)
    return row | check_truth(pd.concat(part["slopes"] for part in parts if "slopes" in part))


def _score(
    tables: _Tables, keys: dict[str, Any], blocks: Iterator[Trials], taxa: pd.Index
) -> pd.DataFrame:
    """Write one method's rows for one scenario, and return its scores by data set."""
    names = taxa.to_numpy()
    scores, rejections, tallies = [], [], []
    for trials in blocks:
        scores.append(score_replicates(trials))
        rejections.append(null_rejections(trials))
        tallies.append(taxon_tallies(trials))
        tables.add("hypotheses", keys, trials.hypotheses.assign(taxon=names[trials["feature"]]))
    replicates = pd.concat(scores, ignore_index=True)
    replicates["error"] = replicates["error"].str.split().str.join(" ")
    tables.add("replicates", keys, replicates)

    errors = replicates.loc[replicates["failed"], "error"].value_counts()
    tables.add("failures", keys, errors.reset_index(name="datasets"))
    shares = pd.concat(rejections).items()
    calibration = [{"threshold": t} | mean_and_error("rejected", share) for t, share in shares]
    tables.add("calibration", keys, pd.DataFrame(calibration))

    totals = pd.concat(tallies).groupby(level=[0, 1]).sum().reset_index()
    by_taxon = {"contrast": totals["contrast"], "taxon": names[totals["feature"]]}
    for rate, hits, tries in (
        ("type1_error", "rejected", "times_null"),
        ("power", "found", "times_causal"),
    ):
        share = totals[hits] / totals[tries]
        error = np.sqrt(share * (1 - share) / (totals[tries] - 1))
        by_taxon |= {tries: totals[tries], rate: share, f"{rate}_se": error}
    tables.add("taxa", keys, pd.DataFrame(by_taxon))
    return replicates
