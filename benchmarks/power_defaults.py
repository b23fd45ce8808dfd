"""The evidence for planning's default simulator, way of planting effects, and method.

python -m benchmarks.power_defaults TEMPLATES
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

import simlib
from benchmarks.power_validation import STOOL, scores, split
from benchmarks.tables import Rows, mean_and_error, print_table
from simlib.campaign.dataset import draw_dataset, replicates
from simlib.campaign.engine import run_method
from simlib.campaign.scores import Trials, score_replicates
from simlib.da import METHODS
from simlib.power.cross_section import CrossSection
from simlib.power.settings import QUICK_METHOD, Question

SIMULATORS = ("local-copula", "midasim", "midasim-parametric")
STUDIES = {"lm-clr": 500, "linda-0.2": 500, "ancombc": 500, "wilcoxon": 500, "locom": 150}
PILOTS, PILOT_SEED = 3, 5  # not those of the validation
SAMPLES = 400


def population(counts: pd.DataFrame, **settings: str) -> CrossSection:
    question = Question.parse({"method": QUICK_METHOD, "fold_change": 4} | settings)
    return CrossSection(counts, pd.DataFrame(), question, 1)


def simulators(stool: pd.DataFrame) -> Rows:
    yield ["Simulator", "Its own planting", "Implanted"]
    pilots = [split(stool, PILOT_SEED, k)[0] for k in range(PILOTS)]
    for name in SIMULATORS:
        cells = []
        for planting in ("simulator", "implant"):
            fitted = [population(pilot, simulator=name, planting=planting) for pilot in pilots]
            sources = [one.source(200, one.question.effect) for one in fitted]
            found = pd.concat(scores(one, QUICK_METHOD, 50, k) for k, one in enumerate(sources))
            cells.append(mean_and_error(found["power_all"]))
        yield [f"`{name}`", *cells]
    whole = population(stool)
    design = whole.design(200, whole.question.effect)
    found = scores(
        partial(draw_dataset, simlib.fit(stool, "implant"), design), QUICK_METHOD, 300, 1
    )
    yield ["Real samples", "", mean_and_error(found["power_all"])]


def methods(tables: dict[str, pd.DataFrame]) -> Rows:
    yield ["Template", "Method", "Studies", "Power", "FDR"]
    for name, counts in tables.items():
        fitted = population(counts)
        source = fitted.source(SAMPLES, fitted.question.effect)
        parts: dict[str, list[pd.DataFrame]] = {method: [] for method in STUDIES}
        for first in range(0, max(STUDIES.values()), 50):
            block = list(replicates(source, range(first, first + 50), 1, "benchmark"))
            for method in (METHODS[key] for key, count in STUDIES.items() if first < count):
                trials = Trials(run_method(method, block, 0.1), method, 0.1)
                parts[method.name].append(score_replicates(trials))
        for key, found in ((key, pd.concat(part)) for key, part in parts.items()):
            rates = [mean_and_error(found[score]) for score in ("power_all", "fdp")]
            yield [name, f"`{key}`", len(found), *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path)
    folder = parser.parse_args().templates
    demo = simlib.snakefile().parent / "config" / "demo" / "table.tsv"
    print_table(simulators(simlib.read_table(folder / STOOL)))
    tables = {"IBD": simlib.read_table(folder / "ibd.tsv"), "demo": simlib.read_table(demo)}
    print_table(methods(tables))


if __name__ == "__main__":
    main()
