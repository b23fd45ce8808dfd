"""Name a method at a level of FDR by all that decides its results."""

import os
from pathlib import Path
from typing import Any

from simlib.jobs import WORK
from simlib.jobs.editions import current_edition
from simlib.jobs.work import file_digest, files_digest
from simlib.own import Checker, search_paths
from simlib.own.choice import declared, plain_method
from simlib.own.settings import OwnMethod

_STAND_IN_FDR = 0.2  # for methods that do not depend on it, so that it is no part of their key

Trial = dict[str, Any]


class MethodPlan:
    """`work` is the folder of all stored work."""

    def __init__(self, work: Path) -> None:
        self._work = work
        self._environments: dict[str, Path] = {}

    def trial(self, choice: str | OwnMethod, level: float) -> Trial:
        method = declared(choice)
        fdr = level if method.depends_on_fdr else _STAND_IN_FDR
        trial: Trial = {"name": method.name, "method": plain_method(choice), "fdr": fdr}
        if isinstance(choice, OwnMethod):
            trial["content"] = files_digest(choice.files())
            if choice.conda is not None:
                trial["environment"] = key = file_digest(choice.conda)[:16]
                self._environments[key] = choice.conda
            trial["search"] = search_paths(choice)
            trial["edition"] = current_edition(self._work, trial, Checker(choice.folder))
        return trial

    def environment_file(self, wildcards: Any) -> str:
        return os.path.relpath(self._environments[wildcards.key])


def environment_input(*trials: Trial) -> dict[str, str]:
    """For a job that runs these, of which at most one is a user's."""
    keys = [trial["environment"] for trial in trials if "environment" in trial]
    return {"environment": f"{WORK}/environments/{keys[0]}/ready"} if keys else {}
