"""Power predicted from pilots of 50 samples, beside that of effects implanted in the others.

python -m benchmarks.power_validation TEMPLATES [--pilots 20] [--seed S]
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

import simlib
from benchmarks.tables import print_table
from simlib.campaign.dataset import Source, draw_dataset, replicates
from simlib.campaign.engine import run_method
from simlib.campaign.scores import Trials, score_replicates
from simlib.da import METHODS
from simlib.power.answer import ANSWERED, answer
from simlib.power.cross_section import CrossSection
from simlib.power.experiment import Experiment
from simlib.power.settings import Question
from simlib.seeds import stream

STOOL = "extra/crc_shotgun_motus.tsv.gz"
PILOT = 50
DESIGNS = ((100, 16), (200, 4), (400, 8))  # samples, and a fold change that gives middling power
IMPLANTED = 400


def scores(source: Source, method: str, count: int, seed: int) -> pd.DataFrame:
    block = replicates(source, range(1, count + 1), seed, "benchmark")
    return score_replicates(Trials(run_method(METHODS[method], block, 0.1), METHODS[method], 0.1))


def split(table: pd.DataFrame, seed: int, number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    order = stream(seed, "pilot", number).permutation(len(table))
    return table.iloc[order[:PILOT]], table.iloc[order[PILOT:]]


def compare(table: pd.DataFrame, seed: int, number: int) -> dict:
    """The pilots take the designs in turn, so that no two intervals come from one pilot."""
    pilot, others = split(table, seed, number)
    n, fold_change = DESIGNS[number % len(DESIGNS)]
    question = Question.parse({"method": "lm-clr", "n_samples": n, "fold_change": fold_change})
    population = CrossSection(pilot, pd.DataFrame(), question, number)
    row = answer(Experiment(population, question, number)).answers.iloc[0].to_dict()
    design = population.design(n, question.effect)
    source = partial(draw_dataset, simlib.fit(others, "implant"), design)
    seen = scores(source, question.test.name, IMPLANTED, number)
    return row | {"seen": seen["power_all"].mean(), "seen_fdr": seen["fdp"].mean()}


def line(name: str, rows: pd.DataFrame) -> dict[str, str]:
    error, given = 100 * (rows["power"] - rows["seen"]), rows[rows["status"] == ANSWERED]
    covered = given["seen"].between(given["power_low"], given["power_high"]).sum()
    width = 100 * (given["power_high"] - given["power_low"]).mean()
    return {
        "Samples, fold change": name,
        "Power seen": f"{rows['seen'].mean():.3f}",
        "Predicted": f"{rows['power'].mean():.3f}",
        "Bias (points)": f"{error.mean():+.1f}",
        "Mean error": f"{error.abs().mean():.1f}",
        "Worst error": f"{error.abs().max():.1f}",
        "Covered": f"{covered} of {len(given)}",
        "Interval's width": f"{width:.1f}",
        "FDR seen": f"{rows['seen_fdr'].mean():.3f}",
        "FDR predicted": f"{rows['fdr'].mean():.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path)
    parser.add_argument("--pilots", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2027)
    given = parser.parse_args()
    table = simlib.read_table(given.templates / STOOL)
    rows = pd.DataFrame(compare(table, given.seed, k) for k in range(given.pilots))
    designs = rows.groupby(["n_samples", "fold_change"])
    lines = [*(line(f"{n}, {change:g}", part) for (n, change), part in designs), line("All", rows)]
    print_table([lines[0].keys(), *(one.values() for one in lines)])
    print(f"Outcomes: {rows['status'].value_counts().to_dict()}")


if __name__ == "__main__":
    main()
