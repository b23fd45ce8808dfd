"""Answer one question: search, check the result on fresh studies, and refit for an interval."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from simlib.campaign.summary import FAILED, INFLATED, MOST_FAILURES, TOLERATED
from simlib.da.method import R_SQUARED, STANDARDISED
from simlib.power.experiment import Engine, Experiment, Point
from simlib.power.ledger import Ledger, Progress
from simlib.power.population import REFITS
from simlib.power.search import EFFECTS, Curve
from simlib.power.strata import by_stratum
from simlib.power.uncertainty import pilot_variance, shifted

PRECISION = 0.02  # the standard error of the power that is reported
ANSWERED, UNREACHED = "answered", "not reached"
INFLATED_AT_ZERO = "inflated at zero effect"
_FIRST_SIZE, _FIRST_EFFECT = 200, 1.0  # where a search begins
_POWER = ("power", "power_se", "replicates", "failed")
_OF_TAXA = ("power_tested", "fdr", "fdr_se", "fdr_low", "fdr_high", "verdict")


@dataclass(frozen=True, eq=False)
class Answer:
    """results/README.md describes the columns."""

    answers: pd.DataFrame  # one row
    summary: pd.DataFrame  # a row for each design that was simulated
    strata: pd.DataFrame
    effects: pd.DataFrame


def answer(
    experiment: Experiment, engine: Engine | None = None, progress: Progress | None = None
) -> Answer:
    return _Inquiry(
        experiment, Ledger(experiment.question, engine or experiment.run, progress)
    ).answer()


class _Inquiry:
    def __init__(self, experiment: Experiment, ledger: Ledger) -> None:
        self.experiment, self.ledger = experiment, ledger
        self.question, self.population = experiment.question, experiment.population
        self.replicates = self.question.studies
        # A share of several taxa varies far less between studies than a single rejection does.
        self.near = self.replicates // (2 if self.question.test.level == "taxon" else 1)
        self.sizes = experiment.sizes
        of_effects = self.question.unknown == "effect"
        rungs, first = (EFFECTS, _FIRST_EFFECT) if of_effects else (self.sizes, _FIRST_SIZE)
        start = max(sum(rung <= first for rung in rungs) - 1, 0)
        self.curve = Curve(rungs, self._measure, max(self.replicates // 8, 16), start, of_effects)

    def answer(self) -> Answer:
        question = self.question
        point, row = self._found()
        shortfall = question.power - row["power"]
        if (
            question.unknown != "power"
            and row["status"] == ANSWERED
            and shortfall > max(2 * row["power_se"], PRECISION)
        ):
            self.near *= 4
            point, row = self._found()
        if row["status"] == ANSWERED:
            row |= self._interval(point, row)
        # A search that found nothing safe leaves its unknown empty. `summary` has what it tried.
        design = self._design(point)
        if row["status"] != ANSWERED and question.unknown != "power":
            withheld = (
                list(design)[:4] if question.unknown == "n_samples" else [self.question.effect_name]
            )
            row["tried"] = design[withheld[0]]
            design |= dict.fromkeys(withheld, np.nan)
        if question.unknown != "power":
            row["largest_tried"] = self._quoted(self.curve.rungs[-1])
        strata = pd.DataFrame()
        if question.test.level == "taxon" and not self.population.taxa.empty:
            strata = by_stratum(self.ledger.calls(point), self.population.taxa, row["replicates"])
        return Answer(
            pd.DataFrame([self._settings() | design | row | self.population.facts]),
            self._summary(),
            strata,
            self.population.effects,
        )

    def _found(self) -> tuple[Point, dict[str, Any]]:
        self.ledger.begin("searching")
        found: float | None = self.sizes[-1]
        if self.question.unknown != "power":
            found = self.curve.crossing(self.question.power, self.near)
        point = self._point(self.curve.best() if found is None else self._rounded(found), "check")
        row = self._checked(point, in_full=found is not None)
        if found is None and row["status"] != FAILED:
            row["status"] = UNREACHED
        return point, row

    def _point(self, x: float, purpose: str) -> Point:
        if self.question.unknown == "effect":
            return Point(self.sizes[-1], x, purpose)
        return Point(round(x), self.question.effect, purpose)

    def _measure(self, x: float, replicates: int) -> tuple[float, float]:
        point = self._point(x, "search")
        self.ledger.extend({point: replicates})
        power = self.ledger.scores(point)["power"]
        return power.mean(), power.sem()

    def _rounded(self, x: float) -> float:
        """Up, to a number that can be quoted."""
        if self.question.unknown != "effect":
            step = 2 if self.population.case_share == 0.5 else 1
            return min(step * math.ceil(x / step - 1e-9), self.sizes[-1])
        if self.question.by_fold_change:
            return math.log(math.ceil(100 * math.exp(x)) / 100)
        return math.ceil(100 * x - 1e-9) / 100

    def _checked(self, point: Point, in_full: bool) -> dict[str, Any]:
        """Power and error rates from studies that the search has not seen."""
        self.ledger.begin("checking on fresh studies")
        of_taxa = self.question.test.level == "taxon"
        tolerated = TOLERATED * self.question.level
        first = self.replicates if in_full else self.curve.glance * 2
        for count in (first, 2 * first, 4 * first):
            self.ledger.extend({point: count})
            row = self._scores(point)
            in_doubt = in_full and row.get("verdict") == "undecided"
            if row["power_se"] <= PRECISION and not in_doubt:
                break
        scores = self.ledger.scores(point)
        row["error"] = scores["error"].max()
        if not of_taxa:
            row["implied_effect"] = self._implied(scores["estimate"].dropna(), point)

        self.ledger.begin("checking at zero effect")
        null_point = replace(point, effect=0.0, purpose="null")
        self.ledger.extend({null_point: min(first, self.near)})
        null = self.ledger.summary(null_point)
        # With nothing changed, the FDR is the chance of any discovery.
        row |= {"null_rejection": null["fdr"], "null_rejection_se": null["fdr_se"]}
        row |= {"null_type1_error": null["type1_error"], "null_replicates": null["replicates"]}
        faults = {
            FAILED: scores["failed"].mean() > MOST_FAILURES,
            INFLATED: row.get("verdict") == INFLATED,
            INFLATED_AT_ZERO: null["fdr_low"] > tolerated,
        }
        return {"status": next((name for name, holds in faults.items() if holds), ANSWERED)} | row

    def _implied(self, estimates: pd.Series, point: Point) -> float:
        """R squared or the standardised difference, less what sampling alone adds to either.

        On any other scale, the plain mean.
        """
        n, share = self.experiment.analysed(point.n_samples), self.population.case_share
        scale = self.question.test.effect_scale
        if scale == R_SQUARED:
            return max(1 - (1 - estimates.mean()) * (n - 1) / (n - 2), 0)
        if scale != STANDARDISED:
            return estimates.mean()
        # A root mean square, since the sign depends on which taxa changed.
        square = (estimates**2).mean() * (n - 4) / (n - 2) - 1 / (n * share * (1 - share))
        return math.sqrt(max(square, 0))

    def _interval(self, point: Point, row: dict[str, Any]) -> dict[str, Any]:
        variance = self._pilot_variance(point, row) if self.population.has_pilot else np.nan
        # What a search finds is only as precise as the studies that it ran near the answer.
        studies = row["replicates"] if self.question.unknown == "power" else self.near
        noise = row["power_se"] ** 2 * row["replicates"] / studies
        reach = ndtri(0.975) * math.sqrt(noise + np.nan_to_num(variance))
        summary = self.ledger.summary(point)
        bounds = {
            "pilot_sd": math.sqrt(variance),
            "power_low": max(min(row["power"] - reach, summary["power_low"]), 0),
            "power_high": min(max(row["power"] + reach, summary["power_high"]), 1),
        }
        if self.question.unknown == "power":
            return bounds
        self.ledger.begin("finding the interval's ends")
        x = point.effect if self.question.unknown == "effect" else point.n_samples
        unknown = self.question.effect_name if self.question.unknown == "effect" else "n_samples"
        for name, sign, outer in ((f"{unknown}_low", -1, min), (f"{unknown}_high", 1, max)):
            end = self.curve.crossing(shifted(self.question.power, sign * reach), self.near // 2)
            bounds[name] = np.inf if end is None else self._quoted(outer(self._rounded(end), x))
        return bounds | {"smallest_tried": x <= self._rounded(self.curve.rungs[0])}

    def _pilot_variance(self, point: Point, row: dict[str, Any]) -> float:
        self.ledger.begin("refitting to halves of the pilot")
        refits = [replace(point, purpose="refit", refit=k) for k in range(REFITS)]
        self.ledger.extend(dict.fromkeys(refits, self.replicates // REFITS))
        powers = pd.DataFrame({one.refit: self.ledger.scores(one)["power"] for one in refits})
        noise = (powers.sem() ** 2).mean() + row["power_se"] ** 2
        return pilot_variance(powers.mean().to_numpy() - row["power"], noise)

    def _quoted(self, x: float) -> float:
        is_log = self.question.unknown == "effect" and self.question.by_fold_change
        return round(math.exp(x), 10) if is_log else x

    def _design(self, point: Point) -> dict[str, Any]:
        n, by_ratio = point.n_samples, self.question.by_fold_change
        cases = round(n * self.population.case_share)
        return {
            "n_samples": n,
            "n_cases": cases,
            "n_controls": n - cases,
            "n_analysed": self.experiment.analysed(n),
            self.question.effect_name: round(math.exp(point.effect), 10)
            if by_ratio
            else point.effect,
        }

    def _settings(self) -> dict[str, Any]:
        facts = self.population.facts
        return {
            "method": self.question.test.name,
            "find": self.question.unknown,
            "case_share": self.population.case_share,
            **{key: facts[key] for key in ("duration", "visits", "depth") if key in facts},
        }

    def _scores(self, point: Point) -> dict[str, Any]:
        summary = self.ledger.summary(point)
        names = _POWER + (_OF_TAXA if self.question.test.level == "taxon" else ())
        return {name: summary[name] for name in names}

    def _summary(self) -> pd.DataFrame:
        points = [point for point in self.ledger.points if point.purpose in ("search", "check")]
        return pd.DataFrame(
            self._settings() | {"purpose": one.purpose} | self._design(one) | self._scores(one)
            for one in sorted(points, key=lambda point: (point.n_samples, point.effect))
        )
