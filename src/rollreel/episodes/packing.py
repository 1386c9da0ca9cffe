"""Nested values with arrays in them, as bytes and back, exactly and without pickle."""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from rollreel.episodes.values import from_tensor

_ARRAY, _SCALAR, _TUPLE, _BIG_INT = 1, 2, 3, 4
NUMERIC_KINDS = "biuf"


def pack(value: Any) -> bytes:
    """Raises TypeError for anything but plain data."""
    packed: bytes = msgpack.packb(value, default=_extend, strict_types=True)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_restore, strict_map_key=False)


def _extend(value: Any) -> Any:
    value = from_tensor(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in NUMERIC_KINDS:
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        return msgpack.ExtType(code, pack([value.dtype.str, list(value.shape), value.tobytes()]))
    if isinstance(value, tuple):
        return msgpack.ExtType(_TUPLE, pack(list(value)))
    if isinstance(value, int):
        return msgpack.ExtType(_BIG_INT, str(int(value)).encode())
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str(value)
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _restore(code: int, data: bytes) -> Any:
    if code == _BIG_INT:
        return int(data)
    if code == _TUPLE:
        return tuple(unpack(data))
    dtype, shape, raw = unpack(data)
    array = np.frombuffer(raw, dtype).reshape(shape).copy()
    return array if code == _ARRAY else array[()]
