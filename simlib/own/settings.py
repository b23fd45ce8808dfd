"""How a config names the user's own function or command, and what that declares."""

import re
import shutil
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from simlib.da import METHODS, Method
from simlib.errors import InputError, unknown
from simlib.settings import ExistingPath, Name, Settings, existing

PLACEHOLDERS = ("counts", "metadata", "output", "variable", "covariates", "subject", "fdr", "seed")
PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")


class OwnMethod(Settings):
    name: Name
    function: str | None = None  # "file.py:name"
    command: list[str] | None = Field(default=None, min_length=1)
    folder: ExistingPath = Field(default=Path(), validate_default=True)
    conda: ExistingPath | None = None
    time_limit: float | None = Field(default=None, gt=0, le=10**6)  # seconds for one data set
    depends_on: list[ExistingPath] = []
    depends_on_fdr: bool | None = None
    null_hypothesis: Literal["absolute", "relative", "unstated"] = "unstated"
    effect_scale: str = "log"
    citation: str = ""
    adjusts_for_covariates: bool | None = None
    uses_subject: bool | None = None
    needs_two_groups: bool = False

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.name in METHODS:
            raise InputError(f"{self.name!r} is a built-in method. Give yours another name.")
        if (self.function is None) == (self.command is None):
            raise InputError("Give either a function or a command.")
        if self.function is not None:
            if not re.fullmatch(r".+\.py:\w+", self.function):
                raise InputError(f"Write the function as 'file.py:name', not {self.function!r}.")
            existing(self.function_file)
            name = self.function.rpartition(":")[2]
            if not re.search(rf"\b{name}\b|import \*".encode(), self.function_file.read_bytes()):
                raise InputError(f"{self.function_file.name} has no function {name!r}.")
        for position, word in enumerate(self.command or []):
            # Other braces are the command's own, as in `Rscript -e 'if (a) {b}'`.
            if (whole := PLACEHOLDER.fullmatch(word)) and whole[1] not in PLACEHOLDERS:
                raise unknown("placeholder", whole[1], PLACEHOLDERS)
            # The program itself may be a script on PATH, such as run_lefse.py.
            if position and re.fullmatch(r"[\w./][\w./-]*\.(R|r|py|sh|jl)", word):
                existing(self.folder / word)
        if self.command is not None and not self._passes("output"):
            raise InputError('The command needs the placeholder "{output}", in quotes.')
        return self

    def _passes(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for word in self.command or [])

    @property
    def function_file(self) -> Path:
        return self.folder / str(self.function).rpartition(":")[0]

    def locate(self, program: str, search: str | None = None) -> str | None:
        """The executable file, on the `search` path or else on PATH."""
        return shutil.which(str(self.folder / program) if "/" in program else program, path=search)

    def files(self) -> list[Path]:
        """The files that the config names. What they load is known only once they have run."""
        named = [self.folder / word.split("=")[-1] for word in self.command or []]
        if self.function is not None:
            named.append(self.function_file)
        # A word too long to be a file name, such as a script given inline, is no error here.
        found = [path for path in named if len(path.name.encode()) < 256 and path.is_file()]
        return sorted({*found, *self.depends_on})

    def declared(self, test: Any = None) -> Method:
        """What a campaign knows of the method. `test` runs it."""
        sees_fdr = self.function is not None or self._passes("fdr")
        return Method(
            name=self.name,
            label=self.name,
            test=test,
            null=self.null_hypothesis,
            effect_scale=self.effect_scale,
            citation=self.citation,
            depends_on_fdr=sees_fdr if self.depends_on_fdr is None else self.depends_on_fdr,
            adjusts_for_covariates=self.adjusts_for_covariates,
            uses_subject=self.uses_subject,
            gives_direction=self.effect_scale == "log",
            needs_two_groups=self.needs_two_groups,
        )
