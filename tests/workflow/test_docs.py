"""The README's and the guides' examples run as they are printed, on the demo table."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import simlib

CHECKOUT = simlib.snakefile().parent
PAGES = [CHECKOUT / "README.md", CHECKOUT / "results/README.md", *CHECKOUT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "(?:sh|console)") for line in block.splitlines())
    found = (
        shlex.split(line.removeprefix("$ "), comments=True) for line in lines if "simlib " in line
    )
    return [words[1:] for words in found if words[0] == "simlib"]


def run(*arguments):
    program = [sys.executable, "-c", "from simlib.cli import main; main()"]
    subprocess.run([*program, *arguments], check=True)


def shrink(change=lambda config: None):
    config = yaml.safe_load(Path("config.yaml").read_text())
    config["realism"] |= {"simulators": "local-copula", "replicates": 2, "splits": 2, "views": []}
    config["campaigns"]["effects"] |= {"replicates": 3, "effect": 2, "methods": ["linda"]}
    change(config)
    Path("config.yaml").write_text(yaml.safe_dump(config))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The examples' files, all made from the demo table."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CHECKOUT / "config", "config")
    table = simlib.read_table("config/demo/table.tsv")
    for name in ("table.biom", "table.tsv", "ibd.tsv"):
        simlib.write_table(table, name)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


@pytest.mark.parametrize("page", ["README.md", "docs/campaigns.md", "docs/midasim.md"])
def test_python_examples(folder, page):
    exec("\n".join(examples := blocks(page, "python")), {})
    assert examples


@pytest.mark.slow
def test_the_readmes_commands(folder):
    for arguments in commands("README.md"):
        if arguments[0] == "run":
            shrink()
        run(*arguments, *["--replicates", "32", "--n-samples", "200"] * (arguments[0] == "power"))
    assert (folder / "results/realism/ranking.tsv").exists()
    assert (folder / "power/methods.txt").exists()


@pytest.mark.slow
def test_the_guide_to_your_own_method(folder, require):
    require(shutil.which("Rscript"), "R is not on PATH")
    page = "docs/own-method.md"
    Path("mine.py").write_text(*blocks(page, "python"))
    Path("theirs.R").write_text(*blocks(page, "r"))
    run("init", "table.biom")

    def add_the_methods(config):
        del config["realism"]
        config["campaigns"]["effects"] |= yaml.safe_load(*blocks(page, "yaml"))

    shrink(add_the_methods)
    run(*commands(page)[0])
    summary = pd.read_csv("results/da/summary.tsv", sep="\t")
    assert summary.set_index("method")["failed"][["mine", "theirs"]].tolist() == [0, 0]
    assert (folder / "results/da/figures/effects-fdr-and-power.pdf").exists()


@pytest.mark.slow
def test_the_guide_to_dynamics(folder):
    exec("\n".join(blocks("docs/dynamics.md", "python")), {})
    for arguments in commands("docs/dynamics.md"):
        run(*arguments)
    assert (folder / "results/report.html").exists()
