"""Scores of what a method says about null taxa."""

import numpy as np

from simlib.arrays import Floats
from simlib.campaign.scores.trials import ALPHA, Score, Trials


def _confounded_excess(trials: Trials) -> Floats:
    rejected, confounded = trials["p"] <= ALPHA, trials["confounded"]
    among = trials.share(rejected, trials.null & confounded)
    return among - trials.share(rejected, trials.null & ~confounded)


def _false_with_share(trials: Trials) -> Floats:
    agreement = np.nan_to_num(np.sign(trials["effect"]) * np.sign(trials["true_relative_effect"]))
    return trials.share(agreement > 0, trials.false & (agreement != 0))


FDP = Score(lambda trials: trials.sum(trials.false) / np.maximum(trials.sum(trials.found), 1))
ANY_FALSE = Score(lambda trials: np.minimum(trials.sum(trials.false), 1), "Any false discovery")
TYPE1_ERROR = Score(
    lambda trials: trials.share(trials["p"] <= ALPHA, trials.null), "Type I error", digits=3
)
CONFOUNDED_EXCESS = Score(_confounded_excess)
FALSE_WITH_SHARE = Score(_false_with_share)
UNTESTED = Score(lambda trials: trials.share(np.isnan(trials["q"]), trials["tested"]))
