"""Nested values with arrays in them, as bytes and back, exactly and without pickle."""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from rollreel.episodes.values import from_tensor

_ARRAY, _SCALAR, _TUPLE, _BIG_INT = 1, 2, 3, 4
_NUMPY = (np.ndarray, np.generic)
NUMERIC_KINDS = "biuf"


def pack(value: Any) -> bytes:
    """Raises TypeError for anything but plain data."""
    # The usual buffer is so large that getting it from the system costs more than packing.
    packed: bytes = msgpack.packb(value, default=_extend, strict_types=True, buf_size=4096)
    return packed


def pack_plain(value: Any) -> bytes:
    """For what JSON could hold, and dataclasses of that. Tuples come back as lists."""
    packed: bytes = msgpack.packb(value, default=_flatten, buf_size=4096)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_restore, strict_map_key=False)


def _flatten(value: Any) -> Any:
    return _extend(value) if isinstance(value, int) else vars(value)


def _extend(value: Any) -> Any:
    if isinstance(value, _NUMPY) and value.dtype.kind in NUMERIC_KINDS:
        form = f"{value.dtype.str} {' '.join(map(str, value.shape))}\n".encode()
        return msgpack.ExtType(
            _ARRAY if isinstance(value, np.ndarray) else _SCALAR, form + value.tobytes()
        )
    if hasattr(value, "detach"):
        return _extend(from_tensor(value))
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
    form, _, raw = data.partition(b"\n")
    dtype, *shape = form.decode().split()
    array = np.frombuffer(raw, dtype).reshape([int(side) for side in shape]).copy()
    return array if code == _ARRAY else array[()]
