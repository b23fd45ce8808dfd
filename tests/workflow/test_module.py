import subprocess
import sys

import pytest

SNAKEFILE = """
import simlib

configfile: "config.yaml"

module study:
    snakefile: simlib.snakefile()
    config: config
    prefix: "simulation"

use rule * from study as study_*

rule count_rows:
    default_target: True
    input: rules.study_all.input, summary="simulation/results/da/summary.tsv"
    output: "rows.txt"
    shell: "wc -l <{input.summary} >{output}"
"""


@pytest.mark.slow
def test_another_snakefile_uses_the_workflow_as_a_module(tmp_path, write_study, assert_undisturbed):
    (write_study(tmp_path) / "Snakefile").write_text(SNAKEFILE)
    subprocess.run([sys.executable, "-m", "snakemake", "-c2"], cwd=tmp_path, check=True)
    assert (tmp_path / "rows.txt").read_text().strip() == "2"
    assert not (tmp_path / "results").exists()
    assert_undisturbed(tmp_path / "simulation")
