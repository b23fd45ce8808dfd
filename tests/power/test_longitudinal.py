import numpy as np
import pytest
import yaml

import simlib
from simlib.config.glv_scenario import load_scenario
from simlib.config.whole import Config
from simlib.power.answer import answer
from simlib.power.experiment import Experiment
from simlib.power.longitudinal import Longitudinal

CONFIGS = simlib.snakefile().parent / "config"


def planned(study=None, **settings):
    config = yaml.safe_load((CONFIGS / "power-glv.yaml").read_text())
    changed = config["glv"]["joined"] | (study or {})
    config["glv"]["joined"] = {key: value for key, value in changed.items() if value is not None}
    parsed = Config.parse(config | {"power": {"one": {"glv": "joined"} | settings}}, CONFIGS)
    (question,) = parsed.power["one"].questions()
    return Longitudinal(load_scenario(parsed.glv["joined"], 1), question, 1), question


def test_a_row_is_a_participant_with_the_visits_after_the_push():
    population, _ = planned(visits=5, depth=100, case_share=0.25)
    data = population.source(12, 1.0)(np.random.default_rng(1))
    assert list(data.counts.sum(axis=1)) == [400] * 12
    assert data.metadata["X1"].sum() == 3
    assert data.truth["causal"].all()
    assert not population.source(12, 0.0)(np.random.default_rng(1)).truth["causal"].any()


def test_the_window_keeps_the_last_visits():
    assert list(planned(visits=5, window=0.5)[0].visits) == [False, False, True, True, True]


def test_a_refit_changes_what_was_inferred_and_nothing_else():
    population, _ = planned()
    whole, half = (
        population.scenario.system,
        population.scenario.refitted(lambda n: range(n // 2)).system,
    )
    taxa, changed = whole.columns("taxa"), whole.matrix() != half.matrix()
    assert changed[taxa, taxa].all()
    assert changed.sum() == changed[taxa, taxa].size
    assert list(whole.growth != half.growth) == [True] * 6 + [False] * 5


def test_many_visits_do_not_inflate_the_rejection_rate():
    population, question = planned(n_samples=16, visits=13, effect_scale=3, replicates=100)
    population.has_pilot = False
    row = answer(Experiment(population, question, 1)).answers.iloc[0]
    assert row["null_rejection"] < 0.11
    assert row["power"] > 0.5


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"cases": None}, "no `cases`"),
        ({"interactions": []}, "No interaction carries"),
        ({"cases": {"node": "metabolites", "start": 50}}, "No visit comes after time 50"),
    ],
)
def test_a_study_with_nothing_to_find_is_refused(study, message):
    with pytest.raises(simlib.InputError, match=message):
        planned(study)
