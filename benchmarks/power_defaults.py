"""The evidence for planning's default simulator, way of planting effects, and method.

python -m benchmarks.power_defaults TEMPLATES
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

import simlib
from benchmarks.power_validation import STOOL, scores, split
from simlib.campaign.dataset import draw_dataset, replicates
from simlib.campaign.scores import score_replicates
from simlib.campaign.trials import run_trials
from simlib.config.power import QUICK_METHOD, Question
from simlib.da import METHODS
from simlib.power.cross_section import CrossSection
from simlib.report.words import with_error

SIMULATORS = ("local-copula", "midasim", "midasim-parametric")
STUDIES = {"lm-clr": 500, "linda": 500, "ancombc": 500, "wilcoxon": 500, "locom": 150}
PILOTS, PILOT_SEED = 3, 5  # not those of the validation
SAMPLES = 400


def population(counts: pd.DataFrame, **settings: str) -> CrossSection:
    question = Question.parse({"method": QUICK_METHOD, "fold_change": 4} | settings)
    return CrossSection(counts, pd.DataFrame(), question, 1)


def mean(values: pd.Series) -> str:
    return with_error(values.mean(), values.sem(), 3)


def simulators(stool: pd.DataFrame) -> None:
    print("| Simulator | Its own planting | Implanted |\n|---|---|---|")
    pilots = [split(stool, PILOT_SEED, k)[0] for k in range(PILOTS)]
    for name in SIMULATORS:
        cells = []
        for planting in ("simulator", "implant"):
            fitted = [population(pilot, simulator=name, planting=planting) for pilot in pilots]
            sources = [one.source(200, one.question.effect) for one in fitted]
            found = pd.concat(scores(one, QUICK_METHOD, 50, k) for k, one in enumerate(sources))
            cells.append(mean(found["power_all"]))
        print(f"| `{name}` | {' | '.join(cells)} |")
    whole = population(stool)
    design = whole.design(200, whole.question.effect)
    found = scores(
        partial(draw_dataset, simlib.fit(stool, "implant"), design), QUICK_METHOD, 300, 1
    )
    print(f"| Real samples | | {mean(found['power_all'])} |")


def methods(tables: dict[str, pd.DataFrame]) -> None:
    print("\n| Template | Method | Studies | Power | FDR |\n|---|---|---|---|---|")
    for name, counts in tables.items():
        fitted = population(counts)
        source = fitted.source(SAMPLES, fitted.question.effect)
        parts: dict[str, list[pd.DataFrame]] = {method: [] for method in STUDIES}
        for first in range(0, max(STUDIES.values()), 50):
            block = list(replicates(source, range(first, first + 50), 1, "benchmark"))
            for method in (METHODS[key] for key, count in STUDIES.items() if first < count):
                trials = run_trials(method, block, 0.1)
                parts[method.name].append(score_replicates(trials, method, 0.1))
        for key, found in ((key, pd.concat(part)) for key, part in parts.items()):
            cells = name, f"`{key}`", len(found), mean(found["power_all"]), mean(found["fdp"])
            print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path)
    folder = parser.parse_args().templates
    demo = simlib.snakefile().parent / "config" / "demo" / "table.tsv"
    simulators(simlib.read_table(folder / STOOL))
    methods({"IBD": simlib.read_table(folder / "ibd.tsv"), "demo": simlib.read_table(demo)})


if __name__ == "__main__":
    main()
