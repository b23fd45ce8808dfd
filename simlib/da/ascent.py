"""Maximise one likelihood for each taxon, all taxa together."""

from collections.abc import Callable

import numpy as np

from simlib.arrays import Floats, Ints

# From parameters (a row a taxon) and the taxa's numbers to the value, gradient and Newton step.
Objective = Callable[[Floats, Ints], tuple[Floats, Floats, Floats]]


def maximise(objective: Objective, start: Floats) -> tuple[Floats, Floats]:
    """The parameters, and the maximum: NaN where it was not reached. Bad steps are halved."""
    parameters, active = start.copy(), np.arange(len(start))
    value, gradient, step = objective(parameters, active)
    gain = (gradient * step).sum(axis=1)  # twice the rise that a full step promises
    for _ in range(500):
        active = active[~(gain[active] < 1e-11)]
        if not len(active):
            break
        trial = parameters[active] + step[active]
        new_value, gradient, new_step = objective(trial, active)
        new_gain = (gradient * new_step).sum(axis=1)
        # Near the top, the gradient still shows progress that rounding hides in the value.
        closer = (gain[active] < 1e-3) & (new_gain < gain[active])
        better = (new_value > value[active]) | closer
        step[active] /= 2
        moved = active[better]
        parameters[moved], value[moved] = trial[better], new_value[better]
        step[moved], gain[moved] = new_step[better], new_gain[better]
    return parameters, np.where(gain < 1e-6, value, np.nan)


def newton_step(information: Floats, gradient: Floats) -> Floats:
    """A trace of ridge keeps the step finite where a taxon's information has vanished."""
    ridge = 1e-14 * (1 + information[:, :1, :1]) * np.eye(gradient.shape[1])
    return np.asarray(np.linalg.solve(information + ridge, gradient[:, :, None])[:, :, 0], float)
