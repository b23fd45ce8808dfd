from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from simlib.jobs.frames import write_frames
from simlib.jobs.plan import Plan
from simlib.jobs.resources import Needs
from simlib.jobs.work import Work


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
        plan = plan_of(**{"methods": "locom", "replicates": 100} | campaign)
        (block,) = plan.campaigns.methods_of
        result = asked(plan, "trials", block, shape, attempt)
        Path(*plan.templates.files.values()).unlink()
        return result

    usual = of_locom()
    for larger in (of_locom((50, 1000)), of_locom(n_samples=400), of_locom(replicates=250)):
        assert larger[0] > usual[0] and larger[1] > usual[1]
    assert of_locom(attempt=3) == [4 * usual[0], 4 * usual[1]]


def test_a_cluster_gets_longer_blocks_of_quick_methods_unless_the_config_says(plan_of):
    def blocks(**campaign):
        plan = Plan(plan_of(replicates=2500, **campaign).study, Path(), cluster=True)
        return pd.Series(plan.campaigns.methods_of).value_counts().to_dict()

    assert blocks() == {"linda": 1, "locom": 10}
    assert blocks(block_size=500) == {"linda": 5, "locom": 5}


@pytest.mark.parametrize("finished", ["1-5", "11-40"])
def test_a_job_repeats_its_runs_blocks_whatever_has_finished_since(tmp_path, finished):
    run = Work(tmp_path)
    planned = run.blocks("key", 30, 10)
    (tmp_path / "key").mkdir()
    (tmp_path / "key" / f"{finished}.zip").touch()
    assert Work(tmp_path).blocks("key", 30, 10) != planned
    assert Work(tmp_path, run.planned_blocks).blocks("key", 30, 10) == planned
