"""Run the blocks that a search asks for, through the campaigns' store, on several cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from simlib.campaign.engine import Tables
from simlib.errors import InputError
from simlib.jobs.glv import planned_scenario
from simlib.jobs.methods import Trial
from simlib.jobs.runs import stop_job
from simlib.jobs.store import TRUTH, Store, tables_of
from simlib.jobs.templates import Prepared
from simlib.jobs.work import digest, finished_blocks
from simlib.power.cross_section import CrossSection
from simlib.power.experiment import Engine, Experiment, Task
from simlib.power.population import Population
from simlib.power.settings import Question

Origin = Prepared | dict[str, Any]  # a pilot, or the `study_spec` of a gLV study


def experiment_of(question: Question, origin: Origin, seed: int) -> Experiment:
    """Raises `InputError` for a question that cannot be answered, before anything is simulated."""
    population: Population
    if isinstance(origin, Prepared):
        population = CrossSection(origin.counts, origin.metadata, question, seed)
        if len(effects := population.effects):
            effects.insert(1, "label", effects["taxon"].map(origin.taxa["label"]))
    else:
        from simlib.power.longitudinal import Longitudinal

        population = Longitudinal(planned_scenario(origin, seed), question, seed)
    return Experiment(population, question, seed)


@dataclass(frozen=True)
class Shelf:
    """Where a plan's blocks are kept."""

    work: Path  # the folder of all stored work
    origin: str  # a digest of the pilot or the gLV study, and of the code that draws and tests
    since: float = 0  # blocks from before this time are computed again
    environment: str | None = None  # the marker of a user's method's own


def _run(shelf: Shelf, experiment: Experiment, trial: Trial, store: Store, task: Task) -> Tables:
    (point, numbers), key = task, digest(trial)
    scenario = digest([shelf.origin, experiment.question.of_the_data, experiment.seed, vars(point)])
    folder = shelf.work / "trials" / scenario / key
    stored = finished_blocks(folder).items()
    earlier = {file: span for file, span in stored if file.stat().st_mtime >= shelf.since}
    output = folder / f"{numbers.start}-{numbers.stop - 1}.zip"
    block = store.fill(output, partial(experiment.draw, point), {key: trial}, earlier)
    return tables_of(block, TRUTH, key)


_in_worker: partial[Tables]


def _start_worker(run: partial[Tables], store: Store) -> None:
    global _in_worker
    _in_worker = run

    def stop(*_: object) -> None:
        store.close()
        os._exit(1)

    def outlive_nobody() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        stop_job()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says what there is to say
    signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=outlive_nobody, daemon=True).start()


def _run_in_worker(task: Task) -> Tables:
    return _in_worker(task)


@contextmanager
def engine(shelf: Shelf, experiment: Experiment, trial: Trial, cores: int) -> Iterator[Engine]:
    with Store(shelf.work, shelf.environment) as store, threadpool_limits(1):
        run = partial(_run, shelf, experiment, trial, store)
        if cores == 1:
            yield partial(map, run)
            return
        # Forked, since a new interpreter would run the workflow's script again, and imports anew.
        others = set(multiprocessing.active_children())
        pool = ProcessPoolExecutor(
            cores, multiprocessing.get_context("fork"), _start_worker, (run, store)
        )
        try:
            yield partial(pool.map, _run_in_worker)
        except BrokenExecutor:
            raise InputError(
                "A worker ended without a message, perhaps killed for lack of memory. "
                "The same command carries on from here, also with fewer --cores."
            ) from None
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            pool.shutdown(cancel_futures=True)
