"""What all sections of a config share."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from simlib.errors import InputError, unknown


class Settings(BaseModel):
    """A block of the config. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _knows_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in known:
                    raise unknown("key", key, known)
        return values

    @classmethod
    def parse(cls, values: Any, folder: str | Path = ".") -> Self:
        """Check `values`, whose relative paths start at `folder`. Raises one `InputError`."""
        try:
            return cls.model_validate(values, context={"folder": folder})
        except ValidationError as error:
            raise InputError(_explained(error.errors()[0])) from None

    def plain(self) -> dict[str, Any]:
        """JSON values that `parse` reads back. Paths are relative to the working folder."""
        return self.model_dump(mode="json", by_alias=True)


def _explained(error: Any) -> str:
    # Brackets mark pydantic's names for the members of a union.
    place = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "This key is required."
    elif error["type"] in ("model_type", "dict_type"):
        problem = f"Expected keys with values, not {error['input']!r}."
    elif error["type"] == "string_pattern_mismatch":
        problem = f"{error['input']!r} must match {error['ctx']['pattern']}."
    else:
        problem = f"{error['msg']}, not {error['input']!r}."
    return f"{place}: {problem}" if place else problem


def config_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ".")).absolute()


def _located(path: Path, info: ValidationInfo) -> Path:
    return (config_folder(info) / path.expanduser()).resolve()


def existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist. Relative paths start at the config's folder.")
    return path


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


# Stored as relative paths, so that a study which moves as a whole keeps its finished work.
AnyPath = Annotated[
    Path, AfterValidator(_located), PlainSerializer(os.path.relpath, str, when_used="json")
]
ExistingPath = Annotated[AnyPath, AfterValidator(existing)]
OneOrMany = BeforeValidator(_listed)
# These names become parts of file names.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w .+-]{0,59}$")]
