"""Plan the longitudinal studies, run one, and gather them for the report."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simlib.config.glv import GlvSettings
from simlib.errors import within
from simlib.io.atomic import write_text
from simlib.io.tsv import write_tsv
from simlib.jobs.inputs import unchanged
from simlib.jobs.work import Work, file_digest
from simlib.seeds import stream

if TYPE_CHECKING:
    from simlib.dynamics import Scenario


class GlvPlan:
    def __init__(self, work: Work, studies: Mapping[str, GlvSettings], seed: int) -> None:
        self.work, self.settings, self.seed = work, studies, seed
        self.folders = {}
        for name, settings in studies.items():
            spec = {"name": name, "seed": seed} | study_spec(settings)
            self.folders[name] = f"{work.add('glv', spec)}/study"
        self.stamp = work.stamp("glv_section", list(self.folders.items()))

    def check(self) -> None:
        for name, settings in self.settings.items():
            if not self.work.has(self.folders[name]):
                with within(f"glv.{name}"):
                    planned_scenario(study_spec(settings), self.seed).check_schedule()


def study_spec(settings: GlvSettings) -> dict[str, Any]:
    """All that decides a study. In a MiSDEED folder, a file's name says which part it is."""
    return {
        "settings": settings.plain(),
        "content": [[file.name, file_digest(file)] for file in settings.files],
        # Digests ignore the order of keys, and that of nodes and interventions matters.
        "order": [*settings.nodes, *settings.interventions],
    }


def planned_scenario(spec: dict[str, Any], seed: int) -> "Scenario":
    """From a `study_spec`, and only from the content that the files had then."""
    from simlib.config.glv_scenario import load_scenario

    settings = GlvSettings.parse(spec["settings"])
    with unchanged(settings.files, lambda: study_spec(settings)["content"] == spec["content"]):
        return load_scenario(settings, seed)


def write_results(spec: dict[str, Any], folder: Path, simulate: bool = True) -> Sequence[str]:
    """Write the tables and figures of a `study_spec` with a name and a seed. Returns findings."""
    from simlib import dynamics
    from simlib.report.glv import section

    settings, seed = GlvSettings.parse(spec["settings"]), spec["seed"]
    scenario = planned_scenario(spec, seed)
    scenario.check_schedule()
    study = scenario.run(stream(seed, "glv study")) if simulate else None
    if study is not None:
        dynamics.write_study(study, folder, settings.prefix or "", settings.format)
    inferences = {}
    for node, fit in scenario.fits.items():
        assessment = dynamics.assess(fit, stream(seed, "glv assessment", node))
        inferences[node] = fit, assessment
        tables = {
            "coefficients": fit.table,
            "penalties": pd.DataFrame([fit.penalties]) if fit.search is None else fit.search,
            "comparison": assessment.summary.reset_index(),
        }
        for name, table in tables.items():
            write_tsv(table, folder / "inference" / node / f"{name}.tsv")
    report = section(spec["name"], study, inferences, settings.figures)
    report.save(folder / "figures")
    return report.findings


def run_planned(spec: dict[str, Any], output: str) -> None:
    """The folder appears whole or not at all."""
    partial = Path(f"{output}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    with within(f"glv.{spec['name']}"):
        write_results(spec, partial)
    partial.replace(output)


def gather(folders: Mapping[str, str], studies: str, figures: str) -> None:
    """Publish each study's tables under its name, and join their sections into one."""
    sections = []
    for name, folder in folders.items():
        drawn = Path(folder, "figures")
        for entry in set(Path(folder).iterdir()) - {drawn}:
            if not entry.name.startswith("."):
                Path(studies, name).mkdir(parents=True, exist_ok=True)
                copy = shutil.copytree if entry.is_dir() else shutil.copyfile
                copy(entry, Path(studies, name, entry.name))
        ignore = shutil.ignore_patterns("section.json")
        shutil.copytree(drawn, figures, ignore=ignore, dirs_exist_ok=True)
        sections.append(json.loads((drawn / "section.json").read_text(encoding="utf-8")))
    lists = ("findings", "items", "citations")
    joined = sections[0] | {key: [one for part in sections for one in part[key]] for key in lists}
    write_text(json.dumps(joined, indent=1), Path(figures, "section.json"))
