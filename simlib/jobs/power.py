"""Plan a job for each question of the `power` section, answer one, and gather the answers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simlib.config.power import PowerSettings, Question
from simlib.config.study import Study
from simlib.config.templates import TemplateSettings
from simlib.errors import InputError, within
from simlib.io.atomic import write_text
from simlib.io.tsv import write_tsv
from simlib.jobs.frames import read_frames, write_frames
from simlib.jobs.glv import planned_scenario, study_spec
from simlib.jobs.templates import Prepared, TemplatePlan
from simlib.jobs.work import Work
from simlib.power.answer import Answer, answer, sizes_to_try
from simlib.power.cross_section import CrossSection
from simlib.power.population import Population
from simlib.power.runner import Experiment

if TYPE_CHECKING:
    from simlib.report.power.results import Results


class PowerPlan:
    def __init__(self, work: Work, templates: TemplatePlan, study: Study) -> None:
        self.work, self.templates, self.study = work, templates, study
        self.files = {
            name: [self._planned(question) for question in plan.questions()]
            for name, plan in study.power.items()
        }
        self.answers = sorted({file for files in self.files.values() for file in files})
        # What gathering needs: each plan's settings, and the folder of each of its questions.
        self.index = [
            {
                "name": name,
                "settings": plan.plain(),
                "seed": study.seed,
                "keys": [Path(file).parent.name for file in self.files[name]],
            }
            for name, plan in study.power.items()
        ]
        self.stamp = work.stamp("power_section", self.index)

    def _template(self, question: Question) -> str:
        return question.template or next(iter(self.study.templates))

    def _planned(self, question: Question) -> str:
        spec, inputs = {"question": question.plain(), "seed": self.study.seed}, {}
        if question.glv is None:
            inputs["template"] = self.templates.files[self._template(question)]
        else:
            spec["glv"] = study_spec(self.study.glv[question.glv])
        return f"{self.work.add('power', spec, **inputs)}/answer.zip"

    def check(self) -> None:
        for name, plan in self.study.power.items():
            with within(f"power.{name}"):
                for question, file in zip(plan.questions(), self.files[name], strict=True):
                    if not self.work.has(file):
                        self._check(question)

    def _check(self, question: Question) -> None:
        if question.glv is not None:
            population_of(question, study_spec(self.study.glv[question.glv]), self.study.seed)
            return
        name = self._template(question)
        check_independent(self.study.templates[name])
        if (prepared := self.templates.peek(name)) is not None:
            population_of(question, prepared, self.study.seed)


def check_independent(template: TemplateSettings) -> None:
    if template.subject is not None and not template.one_per_subject:
        raise InputError(
            "Planning takes each pilot sample for another participant, and this template has "
            "subjects. Set its one_per_subject."
        )


def population_of(question: Question, origin: Prepared | dict[str, Any], seed: int) -> Population:
    """`origin` is a pilot, or the `study_spec` of a gLV study.

    Raises `InputError` for a question that cannot be answered, before anything is simulated.
    """
    population: Population
    if isinstance(origin, Prepared):
        population = CrossSection(origin.counts, origin.metadata, question, seed)
        if len(effects := population.effects):
            effects.insert(1, "label", effects["taxon"].map(origin.taxa["label"]))
    else:
        from simlib.power.longitudinal import Longitudinal

        population = Longitudinal(planned_scenario(origin, seed), question, seed)
    sizes_to_try(Experiment(population, question, seed))
    return population


def answer_planned(spec: dict[str, Any], template: str | None, output: str) -> None:
    question, seed = Question.parse(spec["question"]), spec["seed"]
    origin = Prepared.load(template) if template else spec["glv"]
    write_frames(vars(answer(population_of(question, origin, seed), question, seed)), output)


def gather(index: Sequence[Mapping[str, Any]], files: Sequence[str], folder: Path) -> None:
    from simlib.report.power.results import Results

    found = {Path(file).parent.name: Answer(**read_frames(file)) for file in files}
    plans = [
        Results(
            plan["name"],
            PowerSettings.parse(plan["settings"]),
            plan["seed"],
            [found[key] for key in plan["keys"]],
        )
        for plan in index
    ]
    write_results(plans, folder)


def write_results(plans: Sequence["Results"], folder: Path) -> None:
    from simlib.report import power

    for name in power.TABLES:
        write_tsv(pd.concat([plan.table(name) for plan in plans]), folder / f"{name}.tsv")
    texts = (f"{text}\n" for plan in plans for text in power.methods(plan))
    write_text("\n".join(texts), folder / "methods.txt")
    power.section(plans).save(folder / "figures")
