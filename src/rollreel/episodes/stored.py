"""The names under which fields are stored. They never change, whatever an attribute is called."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol


class Storable(Protocol):
    STORED: ClassVar[dict[str, str]]
    """For each stored name, the attribute that holds it."""


def stored_names(alike: str, **attributes: str) -> dict[str, str]:
    """`alike` lists those that are also their attribute's name; give others as stored=attribute."""
    return {name: name for name in alike.split()} | attributes


def to_stored(value: Storable) -> dict[str, Any]:
    return {name: getattr(value, attribute) for name, attribute in value.STORED.items()}


def from_stored(kind: type[Storable], fields: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `kind`. A name that it does not know is passed on for it to judge."""
    return {kind.STORED.get(name, name): value for name, value in fields.items()}
