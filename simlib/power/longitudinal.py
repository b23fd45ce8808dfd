"""Case-control studies of a gLV system. A participant's visits are pooled into one row."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from simlib import dynamics
from simlib.arrays import Bools
from simlib.campaign.dataset import Dataset, Source
from simlib.campaign.designs.design import VARIABLE
from simlib.config.glv import GlvSettings, PushSettings
from simlib.config.glv_scenario import Scenario, load_scenario
from simlib.config.power import Question
from simlib.dynamics import Fit, Intervention
from simlib.errors import InputError
from simlib.power.population import half_of

_FEWEST_TO_HALVE = 4


class Longitudinal:
    """The system and the cases' response stay fixed; participants, noise and reads are drawn."""

    taxa = effects = pd.DataFrame()

    def __init__(self, settings: GlvSettings, question: Question, seed: int) -> None:
        self.settings, self.question, self.seed = settings, question, seed
        scenario = load_scenario(settings, seed)
        if (effect := scenario.protocol.effect) is None:
            raise InputError(f"The study {question.glv!r} has no `cases`, so nothing to detect.")
        self.case_share = question.case_share or scenario.protocol.case_fraction
        self.fewest = settings.clusters
        protocol = scenario.protocol.vary(
            **question.model_dump(include={"duration", "visits", "depth"}, exclude_none=True)
        )
        self.scenario = replace(scenario, protocol=protocol)

        system, times = scenario.system, np.asarray(protocol.times)
        self.node = system.node(question.node or system.nodes[0].name)
        onset = max(effect.times[0], 0)
        self.visits = times >= onset if effect.kind == "pulse" else times > onset
        self.visits &= times >= times[-1] - question.window * (times[-1] - onset) * (1 + 1e-9)
        if not self.visits.any():
            raise InputError(f"No visit comes after time {onset:g}, when the cases' push begins.")
        pushed = np.zeros(system.size, dtype=bool)
        pushed[system.columns(effect.node)] = effect.response != 0
        self.reached: Bools = system.reached_from(pushed)[system.columns(self.node.name)]
        if not self.reached.any():
            raise InputError(f"No interaction carries the cases' push to {self.node.name!r}.")

        people = min((len(fit.pilot.series) for fit in scenario.fits.values()), default=0)
        self.has_pilot = people >= _FEWEST_TO_HALVE
        self.facts = {
            "depth": protocol.depth,
            "visits": len(times),
            "duration": times[-1],
            "visits_pooled": self.visits.sum(),
            "node": self.node.name,
            "pushed_node": effect.node,
            "pilot_size": people,
            "pilot_taxa": self.node.size,
        }

    def source(self, n: int, effect: float, refit: int | None = None) -> Source:
        scenario = self.scenario if refit is None else self._refitted(refit)
        protocol = scenario.protocol.vary(
            participants=n, case_fraction=self.case_share, effect_scale=effect
        )
        scenario = replace(scenario, protocol=protocol)
        return partial(self._dataset, scenario, self.reached & (effect != 0))

    def _dataset(self, scenario: Scenario, causal: Bools, rng: np.random.Generator) -> Dataset:
        study = scenario.run(rng)
        reads = study.reads[:, self.visits, study.system.columns(self.node.name)].sum(axis=1)
        # Methods pass over a row without reads, as they should a participant who failed.
        reads[~study.course.taken.all(axis=1)] = 0
        truth = {"causal": causal, "kind": "abundance", "size": np.where(causal, np.nan, 0)}
        return Dataset(
            pd.DataFrame(reads, columns=list(self.node.labels)),
            pd.DataFrame({VARIABLE: study.cases.astype(int)}),
            pd.DataFrame(truth),
            self.question.min_prevalence,
        )

    def _refitted(self, refit: int) -> Scenario:
        """With all that was inferred replaced by its estimate from half of the individuals."""
        fits = {name: self._half(fit, refit) for name, fit in self.scenario.fits.items()}
        system, protocol = self.scenario.system, self.scenario.protocol
        parts = {part.name: copy(part) for part in system.parts}
        for name, fit in fits.items():
            parts[name].growth = fit.coefficients.growth  # type: ignore[union-attr]
            parts |= {term.name: term for term in fit.system(name).interactions}
        for part in system.interventions:
            parts[part.name] = _with_response(
                part, self.settings.interventions.get(part.name), fits
            )
        protocol = replace(
            protocol,
            effect=protocol.effect and _with_response(protocol.effect, self.settings.cases, fits),
            # A half may give an unstable system. Its studies fail, which widens the interval.
            integration=replace(protocol.integration, on_failure="continue"),
        )
        return Scenario(dynamics.System(*parts.values()), protocol, fits)

    def _half(self, fit: Fit, refit: int) -> Fit:
        series = fit.pilot.series
        half = tuple(series[i] for i in half_of(len(series), self.seed, refit))
        # Penalties in proportion to the data shrink as much as the whole pilot's did.
        penalties = dynamics.Penalties(*np.multiply(fit.penalties, len(half) / len(series)))
        estimator = replace(fit.estimator, penalties=penalties)
        return dynamics.infer(replace(fit.pilot, series=half), estimator)


def _with_response(
    part: Intervention, push: PushSettings | None, fits: dict[str, Fit]
) -> Intervention:
    part = copy(part)
    if push is not None and push.pilot_input is not None:
        part.response = push.effect_size * fits[part.node].response(push.pilot_input)
    return part
