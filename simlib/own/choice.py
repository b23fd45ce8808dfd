"""A method in a config: a built-in one's name, or the user's own function or command."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from simlib.da import METHODS, Method
from simlib.errors import unknown
from simlib.own.settings import OwnMethod
from simlib.settings import config_folder


def _method(value: Any, info: ValidationInfo) -> str | OwnMethod:
    if isinstance(value, dict):
        return OwnMethod.parse(value, config_folder(info))
    if isinstance(value, OwnMethod) or (isinstance(value, str) and value in METHODS):
        return value
    raise unknown("method", value, METHODS)


def plain_method(choice: str | OwnMethod) -> str | dict[str, Any]:
    return choice if isinstance(choice, str) else choice.plain()


MethodChoice = Annotated[str | OwnMethod, PlainValidator(_method), PlainSerializer(plain_method)]


def declared(choice: str | OwnMethod) -> Method:
    return METHODS[choice] if isinstance(choice, str) else choice.declared()


def parse_method(plain: str | dict[str, Any]) -> str | OwnMethod:
    return plain if isinstance(plain, str) else OwnMethod.parse(plain)
