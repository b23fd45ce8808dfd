import shutil
import subprocess
import sys

import pytest

import simlib

pytestmark = pytest.mark.slow

SNAKEFILE = """
import simlib

configfile: "config.yaml"

module study:
    snakefile: SOURCE
    config: config
    prefix: "simulation"

use rule * from study as study_*

use rule fit_model from study as study_fit_model with:
    message: "My own words"

rule count_rows:
    default_target: True
    input: rules.study_all.input, summary="simulation/results/da/summary.tsv"
    output: "rows.txt"
    shell: "wc -l <{input.summary} >{output}"
"""
HANDLER = "onstart:\n    study.onstart()\n"


@pytest.fixture
def source(request, tmp_path, url):
    """What follows `snakefile:`."""
    if request.param == "package":
        return "simlib.snakefile()"
    repository = tmp_path / "repository"
    for name in ("workflow", "scripts", "envs"):
        shutil.copytree(simlib.snakefile().with_name(name), repository / name)
    shutil.copy(simlib.snakefile(), repository)
    if request.param == "url":
        return repr(f"{url}/repository/workflow/Snakefile")
    git = ["git", "-C", repository, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for command in ("init", "add .", "commit -m All", "tag v1", "rm Snakefile"):
        subprocess.run([*git, *command.split()], check=True)
    return f"gitfile({str(repository)!r}, path='Snakefile', tag='v1')"


@pytest.mark.parametrize("source", ["package", "git", "url"], indirect=True)
def test_another_snakefile_uses_the_workflow_as_a_module(
    tmp_path, write_study, assert_undisturbed, source
):
    handler = HANDLER if not source.startswith("simlib") else ""
    (write_study(tmp_path) / "Snakefile").write_text(SNAKEFILE.replace("SOURCE", source) + handler)

    def run():
        command = [sys.executable, "-m", "snakemake", "-c2"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "My own words" in run()
    summary = (tmp_path / "simulation/results/da/summary.tsv").read_text()
    assert int((tmp_path / "rows.txt").read_text()) == summary.count("\n") > 1
    assert not (tmp_path / "results").exists()
    assert (tmp_path / "simulation/results/work/lock").exists() == bool(handler)
    assert_undisturbed(tmp_path / "simulation")
    assert "Nothing to be done" in run()
