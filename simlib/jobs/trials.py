"""Run methods on a block of a campaign's data sets, or write the data sets out."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simlib.campaign.dataset import Replicate, replicates_of
from simlib.campaign.designs import DESIGNS
from simlib.campaign.realised import Realised
from simlib.io import write_table
from simlib.io.tsv import write_tsv
from simlib.jobs.store import Store
from simlib.jobs.work import blocks_to_borrow, note_finished
from simlib.simulators import load_model


def _replicates(data: dict[str, Any], model: str, numbers: Iterable[int]) -> Iterator[Replicate]:
    design = DESIGNS[data["design"]].parse(data["settings"])
    return replicates_of(load_model(model), design, numbers, data["seed"])


def try_methods(spec: dict[str, Any], model: str, environment: str | None, output: str) -> None:
    file, draw = Path(output), partial(_replicates, spec["data"], model)
    with Store(file.parents[3], environment) as store:
        earlier = blocks_to_borrow(file, Path(model))
        store.fill(file, draw, spec["trials"], earlier, realised=Realised())
    note_finished(file)


def export_datasets(scenarios: list[dict[str, Any]], models: list[str], output: str) -> None:
    for scenario, model in zip(scenarios, models, strict=True):
        for replicate in _replicates(scenario["data"], model, range(1, scenario["replicates"] + 1)):
            folder = Path(output, scenario["folder"], f"replicate-{replicate.number}")
            dataset = replicate.dataset
            truth = dataset.truth.assign(tested=np.resize(dataset.kept, len(dataset.truth)))
            write_table(dataset.counts, folder / "counts.tsv")
            write_tsv(dataset.metadata, folder / "metadata.tsv", index=True)
            write_tsv(truth, folder / "truth.tsv", index=True)
            if dataset.hidden is not None and not dataset.hidden.empty:
                write_tsv(dataset.hidden, folder / "hidden.tsv", index=True)
