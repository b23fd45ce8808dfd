"""How a config names a simulator."""

from typing import Any, Self

from pydantic import model_validator

from simlib.settings import Name, Settings
from simlib.simulators import SIMULATORS, Model


class SimulatorSettings(Settings):
    """A simulator's name, or `{name: ..., options: {...}}`, with `id` to tell variants apart."""

    name: str
    options: dict[str, Any] = {}
    id: Name

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        value = {"name": value} if isinstance(value, str) else value
        return {"id": value.get("name")} | value if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        self.model_class.check_options(self.options)
        return self

    @property
    def model_class(self) -> type[Model]:
        return SIMULATORS[self.name]

    @property
    def label(self) -> str:
        return self.model_class.label if self.id == self.name else self.id
