"""ANCOM-BC2: zeros are missing values, and a sensitivity analysis asks whether that matters."""

import numpy as np
from scipy.special import stdtrit

from simlib.arrays import Floats
from simlib.da.adjust import ADJUSTMENTS, Adjustment
from simlib.da.bias_mixture import shared_bias
from simlib.da.linear import ROUNDING, column_squares, least_squares, projector, t_test
from simlib.da.masked import MaskedDesign
from simlib.da.method import Method
from simlib.da.problem import Columns, Problem, on_arrays

CITATION = "Lin & Peddada (2024), Nature Methods 21:83-91"
PSEUDOCOUNTS = (0.1, 0.5, 1)  # added to every count, since ANCOMBC 2.10.1
STAND_INS = np.arange(1, 51) / 100  # for the zeros alone, in 2.6.1


class _Model:
    """Centred log counts = the sample's log sampling fraction + design x coefficients."""

    def __init__(self, counts: Floats, design: Floats) -> None:
        self.design = design
        self.present = (counts > 0).astype(float)
        self.observed = self.present.sum(axis=0)
        logs = np.log(np.where(counts > 0, counts, 1))
        self.logs = (logs - logs.sum(axis=0) / self.observed) * self.present
        self.masked = MaskedDesign(self.design, self.present)
        self.weights = projector(self.design)
        self.sample_totals, self.richness = self.logs.sum(axis=1), self.present.sum(axis=1)

    def coefficients(self, fractions: Floats) -> Floats:
        return self.masked.coefficients(self.logs - self.present * fractions[:, None])

    def fractions(self, coefficients: Floats) -> Floats:
        fitted = ((self.present @ coefficients) * self.design).sum(axis=1)
        return (self.sample_totals - fitted) / self.richness

    def alternate(self) -> tuple[Floats, Floats]:
        """Coefficients and fractions, stopped as early as the original stops."""
        fractions = np.zeros(len(self.design))
        coefficients = self.coefficients(fractions)
        for _ in range(20):
            old_coefficients, coefficients = coefficients, self.coefficients(fractions)
            old_fractions, fractions = fractions, self.fractions(coefficients)
            moved = np.sum((coefficients - old_coefficients) ** 2)
            if moved + np.sum((fractions - old_fractions) ** 2) <= 0.01**2:
                break
        return coefficients, fractions

    def variances(self, coefficients: Floats, fractions: Floats) -> Floats:
        """The original's sandwich, flaws kept: its bread counts the absent samples too, and each
        of them adds 0.1 to every cell of the meat."""
        residuals = (self.logs - fractions[:, None] - self.design @ coefficients.T) * self.present
        residuals[np.abs(residuals) < ROUNDING] = 0
        bread_sums = (self.weights @ self.weights.T).sum(axis=1)
        absences = np.outer(len(self.design) - self.observed, bread_sums**2)
        return (residuals**2).T @ (self.weights**2).T + 0.1 * absences


def _fit(counts: Floats, design: Floats) -> tuple[dict[str, Floats], Floats]:
    """The columns of the test, and the samples' log sampling fractions."""
    model = _Model(counts, design)
    estimable = model.masked.estimable
    coefficients, fractions = model.alternate()
    variances = model.variances(coefficients, fractions)
    known = np.where(estimable, coefficients, np.nan)
    bias, bias_variance = np.transpose(list(map(shared_bias, known.T, variances.T)))

    fractions = model.fractions(np.nan_to_num(known - bias))
    coefficients = model.coefficients(fractions)
    variance = model.variances(coefficients, fractions)[:, 1]
    variance = (np.sqrt(variance) + np.sqrt(bias_variance[1])) ** 2
    error = np.sqrt(variance + np.quantile(variance, 0.05))
    effect = np.where(estimable[:, 1], coefficients[:, 1], np.nan)
    columns = t_test(effect, error, model.observed - estimable.sum(axis=1))
    # The original counts a taxon that it cannot test among its tests, with p = 1.
    p = columns["p"] if np.isnan(columns["p"]).all() else np.nan_to_num(columns["p"], nan=1)
    return columns | {"p": p}, fractions


def ancombc2(problem: Problem, *, adjust: Adjustment = "bh") -> Columns:
    """As of 2.6.1, which reports its sensitivity analysis and does not act on it."""
    columns, fractions = _fit(problem.counts, problem.design)
    p, score = columns["p"], _sensitivity(problem, fractions)
    passed = np.where(p <= problem.fdr, score == 0, score == 1)
    q = ADJUSTMENTS[adjust](p)
    return columns | {"q": q, "sensitivity_score": score, "passed_sensitivity": passed}


def ancombc2_robust(problem: Problem, *, adjust: Adjustment = "holm") -> Columns:
    """`diff_robust` needs significance in all four runs, so q is the largest of their four."""
    runs = [_fit(problem.counts + added, problem.design)[0] for added in (0, *PSEUDOCOUNTS)]
    q = np.array([ADJUSTMENTS[adjust](run["p"]) for run in runs])
    score = np.mean(~(q <= problem.fdr), axis=0)
    return runs[0] | {
        "q": q.max(axis=0),
        "q_main": q[0],
        "sensitivity_score": score,
        "passed_sensitivity": (score == 0) | (score == 1),
    }


def _sensitivity(problem: Problem, fractions: Floats) -> Floats:
    """The share of stand-ins for zero under which an ordinary t-test has p above the FDR level.

    The response is linear in the stand-in's log, so two regressions give all fifty.
    """
    base = least_squares(problem.design, np.log(np.maximum(problem.counts, 1)) - fractions[:, None])
    zeros = least_squares(problem.design, (problem.counts == 0).astype(float))
    logs = np.log(STAND_INS)[:, None]
    slopes = base.coefficients[1] + logs * zeros.coefficients[1]
    cross = np.einsum("ij,ij->j", base.residuals, zeros.residuals)
    squares = column_squares(base.residuals) + 2 * logs * cross
    squares += logs**2 * column_squares(zeros.residuals)
    variances = squares / base.degrees_of_freedom * np.sum(projector(problem.design)[1] ** 2)
    critical = stdtrit(base.degrees_of_freedom, problem.fdr / 2)
    return (slopes**2 < critical**2 * variances).mean(axis=0)


METHOD = Method(
    "ancombc2",
    "ANCOM-BC2 2.6.1",
    on_arrays(ancombc2),
    "absolute",
    "log",
    CITATION,
    follows="ANCOMBC 2.6.1",
    departures=(
        "It adjusts by Benjamini-Hochberg where the package defaults to Holm, and counts "
        "discoveries that fail the sensitivity analysis. Its authors now advise against that: "
        "ancombc2-ss follows their rule."
    ),
)
ROBUST = Method(
    "ancombc2-ss",
    "ANCOM-BC2 (robust)",
    on_arrays(ancombc2_robust),
    "absolute",
    "log",
    CITATION,
    follows="ANCOMBC 2.13.1",
    departures=(
        "It omits the package's 10% prevalence filter. A discovery is the package's diff_robust "
        "under its default adjustment, Holm's, which is stricter than an FDR needs and costs "
        "power."
    ),
)
