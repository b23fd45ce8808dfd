"""What all sections of a config share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Settings(BaseModel):
    """A block of the config. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


def _existing(path: Path, info: ValidationInfo) -> Path:
    folder = Path((info.context or {}).get("folder", "."))
    found = (folder / path.expanduser()).resolve()
    if not found.exists():
        raise ValueError(f"{found} does not exist. Relative paths start at the config's folder.")
    return found


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


ExistingPath = Annotated[Path, AfterValidator(_existing)]
OneOrMany = BeforeValidator(_listed)
