"""The form of an observation, as JSON, with which its flat row becomes a dict or a tuple again.

A form is {"dict": [[KEY, FORM], ...]}, {"tuple": [FORM, ...]}, None for a part that the row lacks,
or else an array's place in the row, its shape and its type.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel.core.values import from_tensor

Keys = tuple[str | int, ...]
"""The way to one array in an observation."""

_DEPTH = 8  # as JSON it is three times as deep, which an upload must still take


def describe_form(value: Any, starts: Mapping[Keys, int], keys: Keys = ()) -> Any:
    """`starts` gives the place in the row of each array, and of each tuple of scalars."""
    if len(keys) > _DEPTH:
        return None
    if isinstance(value, tuple):
        if keys in starts:
            starts = {(*keys, at): starts[keys] + at for at in range(len(value))}
        return {"tuple": [describe_form(v, starts, (*keys, at)) for at, v in enumerate(value)]}
    if keys in starts:
        numbers = np.asarray(from_tensor(value))
        part = {"at": starts[keys], "shape": [*numbers.shape], "type": numbers.dtype.char}
        return part | {"plain": True} if type(value) in (bool, int, float, list) else part
    if isinstance(value, Mapping) and all(_is_storable(key) for key in value):
        return {"dict": [[k, describe_form(v, starts, (*keys, k))] for k, v in value.items()]}
    return None


def rebuild(form: Any, row: NDArray[Any], lacking: Callable[[Keys], Any], keys: Keys = ()) -> Any:
    """`lacking` gives what stands for a part that was not kept."""
    if form is None:
        return lacking(keys)
    if "at" not in form:
        parts = {key: rebuild(own, row, lacking, (*keys, key)) for key, own in _list_inner(form)}
        return parts if "dict" in form else tuple(parts.values())
    numbers = row[list_columns(form)].astype(form["type"]).reshape(form["shape"])
    return numbers.tolist() if form.get("plain") else numbers[()]


def list_arrays(form: Any, keys: Keys = ()) -> Iterator[tuple[Keys, dict[str, Any] | None]]:
    if form is None or "at" in form:
        yield keys, form
    else:
        for key, own in _list_inner(form):
            yield from list_arrays(own, (*keys, key))


def list_columns(array: Mapping[str, Any]) -> list[int]:
    return list(range(array["at"], array["at"] + math.prod(array["shape"])))


def has_numbered_keys(form: Any) -> bool:
    """Of a dict. They look like a tuple's places."""
    inner = [] if form is None or "at" in form else _list_inner(form)
    return any(("dict" in form and type(k) is int) or has_numbered_keys(own) for k, own in inner)


def fits_row(form: Any, width: int) -> bool:
    """For one that an upload gives."""
    try:
        return all(
            all(type(n) is int and 0 <= n <= width for n in (each["at"], *each["shape"]))
            and each["at"] + math.prod(each["shape"]) <= width
            and np.dtype(each["type"]).kind in "biuf"
            for _, each in list_arrays(form)
            if each is not None
        )
    except (TypeError, ValueError, KeyError):
        return False


def _list_inner(form: Mapping[str, Any]) -> list[tuple[str | int, Any]]:
    return list(dict(form["dict"]).items() if "dict" in form else enumerate(form["tuple"]))


def _is_storable(key: Any) -> bool:
    return (type(key) is int and abs(key) < 2**31) or (type(key) is str and key.isprintable())
