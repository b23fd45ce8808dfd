"""Answer one plan without Snakemake, into a folder of the user's choice."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from simlib.config.power import QUICK_METHOD, TABLE_METHOD, PowerSettings, Question
from simlib.config.templates import TemplateSettings
from simlib.errors import InputError, some
from simlib.jobs.power import population_of, write_results
from simlib.jobs.templates import Prepared
from simlib.power.answer import INFLATED, INFLATED_AT_ZERO, Answer, answer
from simlib.report import power
from simlib.report.page import write_page

_NAME = "study"
_MOST_TAXA_TO_PERMUTE = 200
_FILES = (*(f"{name}.tsv" for name in power.TABLES), "methods.txt", "report.html")


def write_folder(
    template: TemplateSettings,
    prepared: Prepared,
    settings: PowerSettings,
    seed: int,
    folder: Path,
    cores: int,
    progress: Callable[[str, str, int, int], None],
) -> list[str]:
    """Replace the files of an earlier run, touch no others, and return the findings.

    On a wide table, a quick method stands in for the default as long as it holds its FDR.
    """
    prevalent = ((prepared.counts > 0).mean() >= settings.min_prevalence).sum()
    if stands_in := not settings.method and prevalent > _MOST_TAXA_TO_PERMUTE:
        settings = settings.model_copy(update={"method": [QUICK_METHOD]})
    populations = [population_of(question, prepared, seed) for question in settings.questions()]
    earlier = _earlier_figures(folder, template)
    folder.mkdir(parents=True, exist_ok=True)

    def answers_to(questions: list[Question]) -> Iterator[Answer]:
        for number, (one, question) in enumerate(zip(populations, questions, strict=True), 1):
            label = question.method + f", {number} of {len(questions)}" * (len(questions) > 1)
            yield answer(one, question, seed, cores, partial(progress, label))

    found = list(answers_to(settings.questions()))
    outcomes = (
        {word for one in found for word in one.answers.loc[0, ["status", "verdict"]]}
        if stands_in
        else set()
    )
    if outcomes & {INFLATED, INFLATED_AT_ZERO}:
        found += answers_to(settings.model_copy(update={"method": [TABLE_METHOD]}).questions())
        settings = settings.model_copy(update={"method": [QUICK_METHOD, TABLE_METHOD]})
    for file in earlier:
        file.unlink()
    plan = power.Results(_NAME, settings, seed, found)
    write_results([plan], folder)
    config = {
        "seed": seed,
        "templates": {"pilot": template.model_dump(mode="json", exclude_defaults=True)},
        "power": {_NAME: settings.plain()},
    }
    write_page([folder / "figures"], config, folder / "report.html")
    others = plan.answers["sentence"].drop(plan.chosen)
    return [*others, *power.findings(plan)]


def _earlier_figures(folder: Path, template: TemplateSettings) -> list[Path]:
    files = [folder / name for name in _FILES]
    if {file.resolve() for file in files} & {template.table, template.metadata}:
        raise InputError(f"This would replace its own input in {folder}. Choose another --output.")
    mark = folder / "figures" / "section.json"
    if mark.exists() and json.loads(mark.read_bytes()).get("title") == power.TITLE:
        kinds = ("curves", "map")
        return [file for kind in kinds for file in mark.parent.glob(f"{_NAME}-{kind}-*")]
    if taken := [file.name for file in (*files, mark) if file.exists()]:
        raise InputError(f"{folder} already holds {some(taken)}. Choose another --output.")
    return []
