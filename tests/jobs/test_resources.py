from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from simlib.jobs.frames import write_frames
from simlib.jobs.plan import Plan
from simlib.jobs.resources import Needs
from simlib.jobs.work import Work, block_range


def asked(plan, kind, file, shape, attempt=1):
    """Megabytes and minutes of the job that makes `file`, had the template this shape."""
    (template,) = plan.templates.files.values()
    counts = pd.DataFrame(0, [f"s{i}" for i in range(shape[0])], [*map(str, range(shape[1]))])
    write_frames({"counts": counts}, template)
    needs = Needs(plan.work)
    wildcards = SimpleNamespace(key=Path(file).parent.name, block=Path(file).stem)
    return [ask(wildcards, [], attempt) for ask in needs.of(getattr(needs, kind)).values()]


def test_a_job_asks_for_more_as_its_input_grows_and_on_a_retry(plan_of):
    def of_locom(shape=(50, 500), attempt=1, **campaign):
        plan = plan_of(**{"methods": "locom", "replicates": 100, "block_size": 250} | campaign)
        (block,) = plan.campaigns.blocks
        result = asked(plan, "trials", block, shape, attempt)
        Path(*plan.templates.files.values()).unlink()
        return result

    usual = of_locom()
    for larger in (of_locom((50, 1000)), of_locom(n_samples=400), of_locom(replicates=250)):
        assert larger[0] > usual[0] and larger[1] > usual[1]
    assert of_locom(attempt=3) == [4 * usual[0], 4 * usual[1]]


def test_blocks_are_equal_fill_the_cores_and_shorten_for_slow_methods(plan_of):
    def lengths(cores=1, **campaign):
        plan = Plan(plan_of(**campaign).config, Path(), cores=cores)
        return [len(block_range(Path(file).stem)) for file in plan.campaigns.blocks]

    assert lengths(replicates=3000) == [3000]
    assert lengths(replicates=3000, cores=3) == [1000] * 3
    assert lengths(replicates=10, cores=3) == [10]
    assert lengths(replicates=2500, block_size=1000, cores=8) == [1000, 1000, 500]
    large = {"replicates": 10**6, "n_samples": 1000}
    quick, slow = (lengths(**large, methods=name) for name in ("linda", "locom"))
    assert sum(quick) == sum(slow) == 10**6
    assert len(slow) > 5 * len(quick)
    assert 50 * max(lengths(replicates=10**6, methods="linda")) == 10**6  # p-values in memory


@pytest.mark.parametrize("finished", ["1-5", "11-40"])
def test_a_job_repeats_its_runs_blocks_whatever_has_finished_since(tmp_path, finished):
    run = Work(tmp_path)
    planned = run.blocks("key", 30, lambda new: 10)
    (tmp_path / "key").mkdir()
    (tmp_path / "key" / f"{finished}.zip").touch()
    assert Work(tmp_path).blocks("key", 30, lambda new: 10) != planned
    assert Work(tmp_path, run.planned_blocks).blocks("key", 30, lambda new: 10) == planned
