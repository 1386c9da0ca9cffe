"""Compact storage for one value a step, copied at once because environments reuse their arrays."""

import contextlib
import copy
import math
from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rollreel.core.packing import NUMERIC_KINDS
from rollreel.core.trace import Series
from rollreel.core.values import as_json, from_tensor

_NUMERIC = (np.ndarray, np.generic, int, float)


class Column:
    """Bytes while the values are numbers of one type and shape; a list from then on."""

    def __init__(self) -> None:
        self._form: tuple[type, np.dtype[Any], tuple[int, ...]] | None = None
        self._bytes = bytearray()
        self.count = 0
        self._items: list[Any] | None = None
        self._scalar_type: type | None = None

    def append(self, value: Any) -> None:
        if type(value) is self._scalar_type:  # discrete actions, the commonest case
            self._bytes.extend(value)  # type: ignore[arg-type]
        elif self._items is not None:
            self._items.append(_snapshot(value))
        elif not self._append_number(from_tensor(value)):
            self._items = [*restore(self.series(), self.is_native), _snapshot(value)]
            self._scalar_type = None
        self.count += 1

    def extend(self, values: Sequence[Any] | np.ndarray) -> None:
        """Of one type: the rows of an array, integers, or anything that is no number."""
        self.append(values[0])
        if self._items is None and isinstance(values, np.ndarray) and not values.dtype.hasobject:
            self._bytes += values[1:].tobytes()
            self.count += len(values) - 1
            return
        if (
            self._items is None
            and type(values) is list
            and self._form
            and self._form[1] == np.int64
        ):
            with contextlib.suppress(OverflowError):
                self._bytes += array("q", values[1:])
                self.count += len(values) - 1
                return
        for value in values[1:]:
            self.append(value)

    def truncate(self, count: int) -> None:
        """Also drops what an interrupted `append` has left."""
        self.count = count = min(count, self.count)
        if self._items is not None:
            del self._items[count:]
        elif self._form is not None:
            _, dtype, shape = self._form
            del self._bytes[count * dtype.itemsize * math.prod(shape) :]

    @property
    def is_native(self) -> bool:
        """Whether the array stands for Python's own numbers, which NumPy promotes differently."""
        return self._form is not None and self._form[0] in (bool, int, float)

    def series(self) -> Series:
        if self._items is not None or self._form is None:
            return self._items or []
        _, dtype, shape = self._form
        return np.ndarray((self.count, *shape), dtype, bytes(self._bytes))

    def _append_number(self, value: Any) -> bool:
        if not isinstance(value, _NUMERIC):
            return False
        numbers = np.asarray(value)
        form = (type(value), numbers.dtype, numbers.shape)
        if self._form is None and numbers.dtype.kind in NUMERIC_KINDS:
            self._form = form
            self._scalar_type = type(value) if isinstance(value, np.generic) else None
        elif self._form is None or form != self._form:
            return False
        self._bytes += numbers.tobytes()
        return True


def restore(series: Series, is_native: bool) -> list[Any]:
    """The values of a column, each of the type that it came in."""
    if isinstance(series, list):
        return series
    return list(series.tolist() if is_native else series.copy())


def _snapshot(value: Any) -> Any:
    value = from_tensor(value)
    if isinstance(value, Mapping):
        return {key if type(key) is int else str(key): _snapshot(v) for key, v in value.items()}
    if isinstance(value, list | tuple):
        items = [_snapshot(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in NUMERIC_KINDS:
        return copy.copy(value)
    return float(value) if isinstance(value, float) and np.isinf(value) else as_json(value)


class Signal:
    """Values at some of an episode's states."""

    def __init__(self) -> None:
        self._states = array("q")
        self._values = Column()

    def put(self, state: int, value: Any) -> None:
        if value is not None:
            self._values.append(_as_floats(from_tensor(value)))
            self._states.append(state)

    def extend(self, states: np.ndarray, values: Sequence[Any] | np.ndarray) -> None:
        if isinstance(values, np.ndarray) and values.dtype.kind in NUMERIC_KINDS:
            shape = _as_floats(values[0]).shape
            self._values.extend(values.reshape(len(values), *shape).astype(np.float64))
            self._states.extend(states.tolist())
        else:
            for state, value in zip(states.tolist(), values, strict=True):
                self.put(state, value)

    def series(self, states: int) -> Series:
        values = self._values.series()
        if isinstance(values, list):
            by_state = dict(zip(self._states, values, strict=False))
            return [by_state.get(state) for state in range(states)]
        dense = np.full((states, *values.shape[1:]), np.nan)
        dense[np.array(self._states, int)] = values[: len(self._states)]
        return dense


def _as_floats(value: Any) -> Any:
    """Numbers as floats without the batch-of-one that networks add; anything else as it is."""
    try:
        numbers = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return value
    if numbers.dtype.kind not in NUMERIC_KINDS:
        return value
    while numbers.shape[:1] == (1,):
        numbers = numbers[0]
    return np.asarray(numbers, np.float64)[()]
