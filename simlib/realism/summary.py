"""From the rows of replicates and splits to the tables that a study of realism publishes."""

import pandas as pd

from simlib.realism.detection import COPY
from simlib.realism.evidence import Tables
from simlib.realism.ranking import rank
from simlib.simulators import SIMULATORS

LEVEL = 0.05
PUBLISHED = (
    "tests",
    "p_values",
    "ranking",
    "held_out",
    "properties",
    "giveaway_taxa",
    "giveaway_summaries",
    "times",
)
_KEYS = ["template", "simulator"]


def summarise(rows: Tables) -> Tables:
    """The tables named in `PUBLISHED`. Every table of `rows` has a template and a simulator."""
    return {
        "tests": _tests(rows["tests"]),
        "p_values": rows["tests"],
        "ranking": _ranking(rows["scores"]),
        "held_out": rows["scores"],
        "properties": _by(rows["properties"], "property")
        .agg(
            real=("real", "mean"),
            simulated=("simulated", "mean"),
            simulated_se=("simulated", "sem"),
        )
        .reset_index(),
        "giveaway_taxa": _mean_over_splits(rows["giveaway_taxa"], "taxon"),
        "giveaway_summaries": _mean_over_splits(rows["giveaway_summaries"], "summary"),
        "times": _by(rows["times"])[["fit_seconds", "simulate_seconds"]].median().reset_index(),
    }


def _by(frame: pd.DataFrame, *more: str) -> "pd.api.typing.DataFrameGroupBy":
    return frame.groupby([*_KEYS, *more], sort=False)


def _tests(p_values: pd.DataFrame) -> pd.DataFrame:
    tests = (
        _by(p_values.assign(rejected=p_values["p"] < LEVEL), "test")
        .agg(
            mean_p=("p", "mean"),
            mean_p_se=("p", "sem"),
            rejected=("rejected", "sum"),
            replicates=("p", "size"),
            mean_statistic=("statistic", "mean"),
        )
        .reset_index()
    )
    tests["by_construction"] = [
        SIMULATORS[name].reuses_samples or test in SIMULATORS[name].matches_by_construction
        for name, test in zip(tests["simulator"], tests["test"], strict=True)
    ]
    return tests


def _ranking(scores: pd.DataFrame) -> pd.DataFrame:
    rankings = {name: rank(own) for name, own in scores.groupby("template", sort=False)}
    return pd.concat(rankings, names=_KEYS).reset_index()


def _mean_over_splits(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    simulated = frame[frame["simulator"] != COPY].drop(columns="split")
    return _by(simulated, key).mean().reset_index()
