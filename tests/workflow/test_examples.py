import shutil

import pandas as pd
import pytest

import simlib

EXAMPLES = simlib.snakefile().parent / "config" / "own-method"
pytestmark = pytest.mark.slow


def scores(folder, method):
    summary = pd.read_csv(folder / "results/da/summary.tsv", sep="\t")
    return summary[summary["method"] == method].set_index("effect")


def test_the_python_example(run, tmp_path):
    run(tmp_path, EXAMPLES / "python.yaml")
    welch = scores(tmp_path, "welch")
    assert not welch["failed"].any()
    assert welch.loc[0, "type1_error"] == pytest.approx(0.05, abs=0.015)
    assert welch.loc[2, "power"] > welch.loc[1, "power"] > 0.05


@pytest.mark.skipif(
    not any(map(shutil.which, ("micromamba", "mamba", "conda"))),
    reason="the R example needs micromamba, mamba or conda",
)
def test_the_r_example(run, tmp_path):
    run(tmp_path, EXAMPLES / "r.yaml")
    zicoseq = scores(tmp_path, "ZicoSeq")
    assert not zicoseq["failed"].any()
    assert zicoseq.loc[2, "auprc"] > 0.2  # by chance it is about 0.08
