"""Score the finished blocks, one at a time, and write the tables of results/da."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from simlib.campaign.control import check_truth
from simlib.campaign.intervals import mean_and_error
from simlib.campaign.scores import null_rejections, score_replicates, taxon_tallies
from simlib.campaign.summary import summarise, with_power_ranks
from simlib.campaign.trials import Trials
from simlib.config.campaigns import CampaignSettings, GridPoint
from simlib.config.methods import declared
from simlib.da import Method
from simlib.io.atomic import replacing
from simlib.io.tsv import TSV
from simlib.jobs.frames import read_frames
from simlib.jobs.trials import CONTROL, EFFECTS, tables_of
from simlib.jobs.work import block_range

_HYPOTHESES = pa.schema(
    {
        "campaign": pa.string(),
        "scenario": pa.int64(),
        "nominal_fdr": pa.float64(),
        "method": pa.string(),
        "replicate": pa.int64(),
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

    def read(self, key: str, replicates: int, *names: str) -> Iterator[list[pd.DataFrame]]:
        for file in self.by_key[key]:
            if block_range(file.stem).start <= replicates:
                frames = read_frames(file, *names).values()
                yield [frame[frame["replicate"] <= replicates] for frame in frames]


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
            cells = [(fdr, declared(choice)) for fdr in campaign.fdr for choice in campaign.methods]
            for point, places in zip(campaign.grid, entry["scenarios"], strict=True):
                scenario = {"campaign": entry["name"], "scenario": point.number}
                grid = _grid_columns(point, axes)
                parts = stored.read(places[0][0], campaign.replicates, EFFECTS, CONTROL)
                effects, slopes = zip(*parts, strict=True)
                control = check_truth(
                    pd.concat(part for part in slopes if len(part) or part is slopes[0])
                )
                tables.add("effects", scenario | grid, pd.DataFrame([_effects(effects) | control]))
                rows = []
                for (fdr, method), (folder, trial) in zip(cells, places, strict=True):
                    parts = stored.read(folder, campaign.replicates, *tables_of(trial))
                    trials = (Trials(*part) for part in parts)
                    cell = {"nominal_fdr": fdr, "method": method.name}
                    scores = _score(tables, scenario | cell, trials, method, taxa[point.template])
                    row = summarise(scores, fdr, truth_broken=control["truth_broken"])
                    rows.append(
                        cell
                        | row
                        | {"null_hypothesis": method.null, "follows": method.follows or None}
                    )
                tables.add("summary", scenario | grid, with_power_ranks(pd.DataFrame(rows)))


def _grid_columns(point: GridPoint, axes: list[str]) -> dict[str, Any]:
    settings = point.design.plain()
    values = {key: settings.get(key) for key in axes}
    shown = {
        key: str(value) if isinstance(value, dict | list) else value
        for key, value in values.items()
    }
    return {"template": point.template, "simulator": point.simulator.id} | shown


def _effects(parts: Sequence[pd.DataFrame]) -> dict[str, float]:
    effects = pd.concat(parts).drop(columns="replicate")
    row = {name: effects.pop(name).mean() for name in effects.filter(regex="^(requested|n_)")}
    for name, values in effects.items():
        row |= mean_and_error(str(name), values)
    return row


def _score(
    tables: _Tables, keys: dict[str, Any], blocks: Iterator[Trials], method: Method, taxa: pd.Index
) -> pd.DataFrame:
    """Write one method's rows for one scenario, and return its scores by data set."""
    fdr, names = keys["nominal_fdr"], taxa.to_numpy()
    scores, rejections, tallies = [], [], []
    for trials in blocks:
        scores.append(score_replicates(trials, method, fdr))
        rejections.append(null_rejections(trials))
        tallies.append(taxon_tallies(trials, method, fdr))
        named = trials.hypotheses.assign(taxon=names[trials.hypotheses["taxon"]])
        tables.add("hypotheses", keys, named)
    replicates = pd.concat(scores, ignore_index=True)
    replicates["error"] = replicates["error"].str.split().str.join(" ")
    tables.add("replicates", keys, replicates)

    errors = replicates.loc[replicates["failed"], "error"].value_counts()
    tables.add("failures", keys, errors.reset_index(name="datasets"))
    shares = pd.concat(rejections).items()
    calibration = [{"threshold": t} | mean_and_error("rejected", share) for t, share in shares]
    tables.add("calibration", keys, pd.DataFrame(calibration))

    totals = pd.concat(tallies).groupby(level=0).sum()
    by_taxon = {"taxon": names[totals.index]}
    for rate, hits, tries in (
        ("type1_error", "rejected", "times_null"),
        ("power", "found", "times_causal"),
    ):
        share = totals[hits] / totals[tries]
        error = np.sqrt(share * (1 - share) / (totals[tries] - 1))
        by_taxon |= {tries: totals[tries], rate: share, f"{rate}_se": error}
    tables.add("taxa", keys, pd.DataFrame(by_taxon))
    return replicates
