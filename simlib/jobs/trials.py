"""Run methods on a block of data sets, or write the data sets out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from simlib.campaign.control import MOST_DATASETS, null_slopes
from simlib.campaign.dataset import Replicate, replicates_of
from simlib.campaign.designs import DESIGNS
from simlib.campaign.realised import mean_effects
from simlib.campaign.trials import Trying
from simlib.config.methods import parse_method
from simlib.da import METHODS
from simlib.errors import InputError
from simlib.io import write_table
from simlib.io.tsv import write_tsv
from simlib.jobs.frames import frame_names, read_frames, write_frames
from simlib.jobs.loaded import keep
from simlib.jobs.work import block_range, blocks_to_borrow, files_digest, note_finished
from simlib.own import running
from simlib.simulators import load_model

# What is kept of the data sets themselves.
DATA, EFFECTS, CONTROL = "data", "effects", "control"


def tables_of(trial: str) -> tuple[str, str]:
    """The names that the fields of a trial's `Trials` have in a block's file."""
    return f"{trial}/runs", f"{trial}/hypotheses"


def _replicates(data: dict[str, Any], model: str, numbers: Iterable[int]) -> Iterator[Replicate]:
    design = DESIGNS[data["design"]].parse(data["settings"])
    return replicates_of(load_model(model), design, numbers, data["seed"])


class _Block:
    """The tables of a block. They start with what other lists of methods left in the scenario."""

    def __init__(self, output: Path, model: Path, trials: Iterable[str]) -> None:
        numbers = block_range(output.stem)
        self._names = {DATA: (EFFECTS, CONTROL)} | {trial: tables_of(trial) for trial in trials}
        self.missing = {part: set(numbers) for part in self._names}
        self._pieces: dict[str, list[pd.DataFrame]] = defaultdict(list)
        for file, span in blocks_to_borrow(output, model).items():
            if span.start < numbers.stop and numbers.start < span.stop:
                self._take(file, span)

    def _take(self, file: Path, span: range) -> None:
        stored = frame_names(file)
        for part, names in self._names.items():
            if names[0] in stored and (wanted := self.missing[part].intersection(span)):
                frames = read_frames(file, *names).values()
                self.add(part, *(frame[frame["replicate"].isin(wanted)] for frame in frames))
                self.missing[part] -= wanted

    def add(self, part: str, *frames: pd.DataFrame) -> None:
        for name, frame in zip(self._names[part], frames, strict=True):
            self._pieces[name].append(frame)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Only once: the pieces are given up, so that memory does not double."""
        joined = ((name, pd.concat(self._pieces.pop(name))) for name in list(self._pieces))
        return {
            name: frame.sort_values("replicate", kind="stable", ignore_index=True)
            for name, frame in joined
        }


def try_methods(spec: dict[str, Any], model: str, environment: str | None, output: str) -> None:
    block = _Block(Path(output), Path(model), spec["trials"])
    effects, slopes = [], []
    with ExitStack() as stack:
        trying = {
            key: _start(trial, environment, Path(output).parents[3], stack)
            for key, trial in spec["trials"].items()
            if block.missing[key]
        }
        numbers = sorted(set.union(*block.missing.values()))
        for replicate in _replicates(spec["data"], model, numbers):
            if replicate.number in block.missing[DATA]:
                effects.append({"replicate": replicate.number} | mean_effects(replicate.dataset))
                if replicate.number <= MOST_DATASETS:
                    slopes.append(null_slopes(replicate.dataset).assign(replicate=replicate.number))
            for key, method in trying.items():
                if replicate.number in block.missing[key]:
                    method.add(replicate)
    for key in list(trying):
        _check_unchanged(spec["trials"][key])
        trials = trying.pop(key).trials()
        block.add(key, trials.runs, trials.hypotheses)
    if effects:
        block.add(
            DATA, pd.DataFrame(effects), pd.concat(slopes or [pd.DataFrame({"replicate": []})])
        )
    write_frames(block.tables(), output)
    note_finished(Path(output))


def _start(trial: dict[str, Any], environment: str | None, work: Path, stack: ExitStack) -> Trying:
    choice = parse_method(trial["method"])
    if isinstance(choice, str):
        return Trying(METHODS[choice], trial["fdr"], warm_up=True)
    method, record = stack.enter_context(running(choice, environment))
    stack.push(lambda error, *_: None if error else keep(record(), work / trial["edition"], choice))
    return Trying(method, trial["fdr"])


def _check_unchanged(trial: dict[str, Any]) -> None:
    choice = parse_method(trial["method"])
    if not isinstance(choice, str) and files_digest(choice.files()) != trial["content"]:
        raise InputError(f"The files of {choice.name} changed during the run. Run again.")


def export_datasets(scenarios: list[dict[str, Any]], models: list[str], output: str) -> None:
    for scenario, model in zip(scenarios, models, strict=True):
        for replicate in _replicates(scenario["data"], model, range(1, scenario["replicates"] + 1)):
            folder = Path(output, scenario["folder"], f"replicate-{replicate.number}")
            dataset = replicate.dataset
            write_table(dataset.counts, folder / "counts.tsv")
            write_tsv(dataset.metadata, folder / "metadata.tsv", index=True)
            write_tsv(dataset.truth.assign(tested=dataset.kept), folder / "truth.tsv", index=True)
            if dataset.hidden is not None and not dataset.hidden.empty:
                write_tsv(dataset.hidden, folder / "hidden.tsv", index=True)
