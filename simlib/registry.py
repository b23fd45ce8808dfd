"""Names mapped to objects that are imported only when asked for."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Generic, TypeVar

from simlib.errors import unknown

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    """`locations` maps each name to "module:attribute". Its order fixes the report's colours."""

    def __init__(self, kind: str, locations: dict[str, str]) -> None:
        self.kind = kind
        self.locations = locations

    def __getitem__(self, name: str) -> Entry:
        if name not in self.locations:
            raise unknown(self.kind, name, self.locations)
        return resolve_name(self.locations[name])

    def __contains__(self, name: object) -> bool:
        return name in self.locations

    def __iter__(self) -> Iterator[str]:
        return iter(self.locations)
