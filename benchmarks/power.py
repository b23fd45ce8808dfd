"""The time and memory of `simlib power` on the IBD template, and two checks of its answers.

python -m benchmarks.power TEMPLATES [--cores 2]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.stats.power import TTestIndPower

import simlib
from benchmarks.power_validation import scores
from benchmarks.processes import command
from benchmarks.tables import Rows, mean_and_error, print_table
from simlib import diversity
from simlib.campaign.scores import Trials, score_replicates
from simlib.power.cross_section import CrossSection
from simlib.power.experiment import Experiment, Point
from simlib.power.settings import TABLE_METHOD, Question
from simlib.report.words import with_error

FOLD_CHANGE = 4
FRESH = 400
SHANNON_STUDIES = 2000


def timed(table: Path, cores: int) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        options = ("--fold-change", FOLD_CHANGE, "--cores", cores)
        usage = command(Path(folder), "power", table.resolve(), *options)
        row = pd.read_csv(Path(folder, "power", "answers.tsv"), sep="\t").iloc[0]
    # The system reports the largest process alone: the command or one of its workers.
    megabytes = 1000 * usage.gigabytes * (cores + 1)
    header = ["Wall s", "CPU s", "Memory, at most (MB)", "Samples", "Power", "FDR", "Verdict"]
    costs = [f"{cost:.0f}" for cost in (usage.wall, usage.cpu, megabytes)]
    rates = [with_error(row[name], row[f"{name}_se"], 3) for name in ("power", "fdr")]
    print_table([header, [*costs, row["n_samples"], *rates, row["verdict"]]])
    return row


def fresh(counts: pd.DataFrame, n: int) -> None:
    question = Question.parse({"method": TABLE_METHOD, "fold_change": FOLD_CHANGE})
    source = CrossSection(counts, pd.DataFrame(), question, 2).source(n, question.effect)
    power = scores(source, TABLE_METHOD, FRESH, 2)["power_all"]
    print(f"Power at {n} samples with another seed: {mean_and_error(power)}\n")


def shannon(counts: pd.DataFrame) -> Rows:
    commonest = counts.div(counts.sum(axis=1), axis=0).mean().idxmax()
    question = Question.parse({"method": "shannon", "taxa": [commonest], "fold_change": 3})
    population = CrossSection(counts, pd.DataFrame(), question, 1)
    # The same samples with and without the change give the difference with little noise.
    changed, plain = (
        population.source(20_000, effect)(np.random.default_rng(1))
        for effect in (question.effect, 0)
    )
    is_case = changed.metadata["X1"].to_numpy() == 1
    cases, controls = (diversity.shannon(one.counts[is_case]) for one in (changed, plain))
    d = abs(cases.mean() - controls.mean()) / np.sqrt((cases.var() + controls.var()) / 2)
    yield ["Samples", "Standardised difference", "Shannon power", "statsmodels"]
    for n in (40, 120):
        point, numbers = Point(n, question.effect, "check"), range(1, SHANNON_STUDIES + 1)
        [tables] = Experiment(population, question, 1).run([(point, numbers)])
        power = score_replicates(Trials(tables, question.test, question.level))["power"]
        analytic = TTestIndPower().power(d, n / 2, question.alpha)
        yield [n, f"{d:.3f}", mean_and_error(power), f"{analytic:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    row = timed(given.templates / "ibd.tsv", given.cores)
    counts = simlib.read_table(given.templates / "ibd.tsv")
    fresh(counts, int(row["n_samples"]))
    print_table(shannon(counts))


if __name__ == "__main__":
    main()
