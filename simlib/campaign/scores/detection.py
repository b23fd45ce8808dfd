"""Scores of what a method says about causal taxa."""

import numpy as np

from simlib.arrays import Floats, Ints
from simlib.campaign.scores.trials import Score, Trials


def _overall_power(trials: Trials) -> Floats:
    planted = np.bincount(trials.run_of(trials.planted), minlength=len(trials.runs))
    return trials.sum(trials.right) / np.where(planted > 0, planted, np.nan)


def _wrong_sign(trials: Trials) -> Floats:
    signed = (trials.sum(~np.isnan(trials["effect"])) > 0) & trials.method.gives_direction
    return trials.share(trials.wrong_sign, trials["causal"] & signed[trials.run])


def _bias(trials: Trials) -> Floats:
    """Positive when an effect is overstated, whichever way it points."""
    error = (trials["effect"] - trials["true_effect"]) * trials["direction"]
    in_logs = trials.method.effect_scale == "log"
    return trials.share(error, trials["causal"] & np.isfinite(error) & in_logs)


def _average_precision(trials: Trials) -> Floats:
    """The mean over causal taxa of the precision at their p. Ties enter together; missing last."""
    key = np.nan_to_num(trials["p"], nan=2)
    order = np.lexsort((key, trials.run))
    run, key = trials.run[order], key[order]
    hits: Ints = np.concatenate([[0], np.cumsum(trials["causal"][order])])
    ends = np.flatnonzero((np.diff(key, append=-1) != 0) | (np.diff(run, append=-1) != 0))
    stop = ends[np.searchsorted(ends, np.arange(len(key)))] + 1
    start = np.searchsorted(run, run)
    precision = np.empty(len(key))
    precision[order] = (hits[stop] - hits[start]) / (stop - start)
    return trials.share(precision, trials["causal"])


POWER = Score(lambda trials: trials.share(trials.right, trials["causal"]), counts_failures=True)
POWER_ALL = Score(_overall_power, "Overall power", counts_failures=True)
WRONG_SIGN = Score(_wrong_sign, "Wrong sign", digits=3)
AUPRC = Score(_average_precision, "Area under precision-recall")
BIAS = Score(_bias, "Bias")
