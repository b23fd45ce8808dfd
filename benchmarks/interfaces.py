"""What start-up, Snakemake, cores and size cost a user, as whole processes.

python -m benchmarks.interfaces TEMPLATES [start] [demo] [campaign] [growth] [soil]
"""

import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd

import simlib
from benchmarks.measure import seconds
from benchmarks.processes import command, workflow
from benchmarks.tables import Rows, run_parts
from simlib.campaign import Scenario, draw_dataset
from simlib.simulators import SIMULATORS

SEVEN = ["ancombc", "ancombc2", "ldm", "ldm-clr", "linda-0.2", "locom", "zinq"]


def start(templates: Path, folder: Path) -> Rows:
    yield ["Command", "First run", "Later runs (median of 5)"]

    def runs(*arguments: object, **options: str) -> list[object]:
        first, *later = (command(folder, *arguments, prefix=prefix, **options) for _ in range(6))
        return [first, sorted(later)[2]]

    # Root would write to a read-only folder.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    yield ["`simlib --help`", *runs("--help")]
    simulate = ("simulate", templates / "ibd.tsv", "-o", "out.tsv", "--simulator")
    for name in ("midasim", "midasim-parametric", "local-copula"):
        cold = str(folder / name)
        yield [f"`simlib simulate` on IBD, `{name}`", *runs(*simulate, name, NUMBA_CACHE_DIR=cold)]

    installed, compiled = folder / "installed", shutil.ignore_patterns("*.nb[ci]")
    shutil.copytree(Path(simlib.__file__).parent, installed / "simlib", ignore=compiled)
    subprocess.run(["chmod", "-R", "a-w", installed], check=True)
    places = {"PYTHONPATH": str(installed), "XDG_CACHE_HOME": str(folder / "cache")}
    yield [
        "`midasim-parametric` from a read-only package",
        *runs(*simulate, "midasim-parametric", **places),
    ]


def demo(templates: Path, folder: Path) -> Rows:
    yield ["Run", "Time and memory"]
    for job in ("The demo, with nothing compiled", "The same again, unchanged"):
        yield [job, command(folder, "run", "-c2", NUMBA_CACHE_DIR=str(folder / "compiled"))]


def campaign(templates: Path, folder: Path) -> Rows:
    """Two scenarios of the paper's campaign, by replicates and by cores."""
    yield [
        "Data sets",
        "Cores",
        "Time and memory",
        "Data sets a second",
        "Methods",
        "Drawing",
        "The rest",
    ]
    study = {"methods": SEVEN, "n_samples": [100, 200], "pool": 100}
    study |= {"simulator": "midasim-parametric", "planting": "simulator"}
    workflow(folder, templates / "ibd.tsv", campaigns={"compiles": study | {"replicates": 1}})
    for replicates, cores in ((50, 2), (500, 2), (500, 1)):
        sections = {"paper": study | {"replicates": replicates}}
        usage, results = workflow(folder, templates / "ibd.tsv", cores, campaigns=sections)
        methods = pd.read_csv(results / "da" / "replicates.tsv", sep="\t")["seconds"].sum()
        drawing = replicates * sum(_drawing(templates, n) for n in (100, 200))
        # Shares of all the cores' time, so that the rest includes a core that waits.
        whole = cores * usage.wall
        shares = (f"{part / whole:.0%}" for part in (methods, drawing, whole - methods - drawing))
        yield [2 * replicates, cores, usage, f"{2 * replicates / usage.wall:.1f}", *shares]


def _drawing(templates: Path, n_samples: int) -> float:
    model = simlib.fit(simlib.read_table(templates / "ibd.tsv"), "midasim-parametric")
    return seconds(
        lambda: draw_dataset(model, Scenario(n_samples=n_samples, planting="simulator")), 21
    )


def growth(templates: Path, folder: Path) -> Rows:
    yield ["`simlib simulate` on IBD", "10,000 samples", "100,000", "1,000,000"]
    for name in ("midasim", "midasim-parametric", "local-copula"):
        simulate = ("simulate", templates / "ibd.tsv", "-o", "out.tsv", "--simulator", name)
        command(folder, *simulate)
        yield [f"`{name}`", *(command(folder, *simulate, "--n-samples", 10**k) for k in (4, 5, 6))]


def soil(templates: Path, folder: Path) -> Rows:
    names = list(SIMULATORS)
    usage, results = workflow(
        folder,
        templates / "extra" / "soil_otu.tsv.gz",
        realism={"simulators": names, "replicates": 2, "splits": 2, "views": "tsne"},
        campaigns={"all": {"simulator": names, "methods": SEVEN, "replicates": 1}},
    )
    summary = pd.read_csv(results / "da" / "summary.tsv", sep="\t")
    yield ["Run", "Time and memory", "Analyses", "Failed"]
    yield [
        "Soil, every simulator and the seven methods",
        usage,
        len(summary),
        summary["failed"].sum(),
    ]


if __name__ == "__main__":
    run_parts(__doc__, start, demo, campaign, growth, soil)
