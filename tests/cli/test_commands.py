import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import simlib
from simlib.cli import main, simulate
from simlib.cli.run import snakemake_command
from simlib.jobs.plan import open_plan


@pytest.fixture
def command(tmp_path, table, monkeypatch):
    """Run `simlib` beside the generated table, and return its exit status or message."""
    monkeypatch.chdir(tmp_path)
    table.to_csv("my table: 1.tsv", sep="\t")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["simlib", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def test_simulate_gives_what_python_gives_from_a_table_or_a_saved_model(command, table):
    options = ["--n-samples", "30", "--seed", "4"]
    assert (
        command("simulate", "my table: 1.tsv", "-o", "a.tsv", "--save-model", "m.npz", *options)
        == 0
    )
    assert command("simulate", "m.npz", "-o", "b.biom", *options) == 0
    expected = simlib.fit(table, "midasim").simulate(n_samples=30, seed=4)
    for file in ("a.tsv", "b.biom"):
        pd.testing.assert_frame_equal(simlib.read_table(file), expected, check_names=False)


def test_a_large_table_is_written_in_pieces_that_differ(command, monkeypatch):
    monkeypatch.setattr(simulate, "_CELLS_AT_A_TIME", 1000)
    assert command("simulate", "my table: 1.tsv", "-o", "a.tsv", "--n-samples", "70") == 0
    written = simlib.read_table("a.tsv")
    assert list(written.index) == [f"sim{number}" for number in range(1, 71)]
    assert not written.duplicated().any()


def test_init_writes_a_config_that_plans(command):
    assert command("init", "my table: 1.tsv", "-o", "study/config.yaml") == 0
    config = Path("study/config.yaml")
    plan = open_plan(yaml.safe_load(config.read_text()), [config], ".", check=True)
    assert list(plan.parts) == ["templates", "realism", "da"]
    assert "exists" in command("init", "my table: 1.tsv", "-o", "study/config.yaml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "gone.tsv", "-o", "a.tsv"], "gone.tsv"),
        (["simulate", "my table: 1.tsv", "-o", "my table: 1.tsv"], "is an input"),
        (["simulate", "my table: 1.tsv", "-o", "a.tsv", "--simulator", "midas"], "'midasim'?"),
        (["run", "gone.yaml"], "no config"),
        (["run", "my table: 1.tsv"], "YAML"),
        (["run", "-c1", "config.yaml"], "comes before"),
    ],
)
def test_bad_input_gives_one_message(command, arguments, message):
    assert message in command(*arguments)


def test_run_uses_all_cores_unless_told_otherwise():
    assert "all" in snakemake_command(["-n"])
    assert "all" not in snakemake_command(["-c1"]) + snakemake_command(["--profile", "slurm"])


def test_help_loads_no_numerical_library():
    check = "import sys, simlib.cli; sys.exit('numpy' in sys.modules or 'pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
