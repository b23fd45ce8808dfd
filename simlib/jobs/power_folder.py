"""Answer one plan without Snakemake, into a folder of the user's choice."""

import json
from collections.abc import Callable
from pathlib import Path

from simlib.config.templates import TemplateSettings
from simlib.errors import InputError, some
from simlib.jobs.code import Code
from simlib.jobs.power import BLOCK_CODE, answers_to, write_results
from simlib.jobs.power_blocks import Shelf
from simlib.jobs.templates import Prepared
from simlib.jobs.work import digest, files_digest
from simlib.power.settings import PowerSettings
from simlib.report import power
from simlib.report.page import write_page

_NAME = "study"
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
    """Replace the files of an earlier run, touch no others, and return the findings."""
    earlier = _earlier_figures(folder, template)
    files = filter(None, [template.table, template.metadata, template.taxonomy])
    found = answers_to(
        settings.questions(),
        prepared,
        seed,
        Shelf(
            folder / "work",
            digest([template.plain(), files_digest(files), Code().digest(BLOCK_CODE)]),
        ),
        cores,
        by_default=not settings.method,
        progress=progress,
    )
    for file in earlier:
        file.unlink()
    plan = power.Results.of(_NAME, settings, seed, found)
    write_results([plan], folder)
    config = {
        "seed": seed,
        "templates": {"pilot": template.model_dump(mode="json", exclude_defaults=True)},
        "power": {_NAME: plan.settings.plain()},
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
