"""Nested values with arrays in them, as bytes and back, exactly and without pickle."""

import functools
import math
import re
import struct
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from rollreel import limits
from rollreel.core.episode import to_stored
from rollreel.core.values import from_tensor, is_tensor
from rollreel.errors import InputError

_ARRAY, _SCALAR, _TUPLE, _BIG_INT = 1, 2, 3, 4
_EXT_32 = 0xC9  # MessagePack's mark for an extension with a 32-bit length
_COPIED_BYTES = 1 << 20
_NUMPY = (np.ndarray, np.generic)
_CONTAINERS = frozenset({list, tuple, dict})
NUMERIC_KINDS = "biuf"
_FORM = re.compile(rb"[<>|](?:b1|[iu][1248]|f[248]) ((?:[0-9]{1,9}(?: [0-9]{1,9}){0,15})?)\n")
_CONTAINER_COST = 8  # a list, mapping or array takes the memory of about this many numbers

Parts = list[bytes | memoryview]
"""Bytes to be written one after another."""


def pack(value: Any) -> bytes:
    """Raises TypeError for anything but plain data."""
    # The usual buffer is so large that getting it from the system costs more than packing.
    packed: bytes = msgpack.packb(value, default=_extend, strict_types=True, buf_size=4096)
    return packed


def pack_in_parts(fields: Mapping[str, Any]) -> Parts:
    """The same as `pack`, but a large array among the fields is not copied."""
    large = {
        name: np.ascontiguousarray(value)
        for name, value in fields.items()
        if type(value) is np.ndarray and value.nbytes > _COPIED_BYTES
    }
    if not large:
        return [pack(fields)]
    parts: Parts = [msgpack.Packer().pack_map_header(len(fields))]
    for name, value in fields.items():
        if name in large:
            form = _write_form(value.dtype, value.shape)
            head = struct.pack(">BIb", _EXT_32, len(form) + value.nbytes, _ARRAY)
            parts += [pack(name) + head + form, large[name].data.cast("B")]
        else:
            parts.append(pack(name) + pack(value))
    return parts


def pack_plain(value: Any) -> bytes:
    """For what JSON could hold, and storable records of that. Tuples come back as lists."""
    packed: bytes = msgpack.packb(value, default=_flatten, buf_size=4096)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_restore, strict_map_key=False)


class Allowance:
    """How many values may still be unpacked, since a few bytes can stand for very many."""

    def __init__(self, values: int = limits.MAX_UNPACKED_VALUES) -> None:
        self.left = self._whole = values

    def spend(self, values: int) -> None:
        self.left -= values + _CONTAINER_COST
        if self.left < 0:
            raise InputError(f"it unpacks to more than {self._whole:,} values")


def unpack_within(packed: bytes, allowance: Allowance) -> Any:
    """For bytes that a stranger may have written. Raises ValueError or TypeError."""
    value = _unpack_within(packed, allowance, limits.MAX_NESTING)
    _check_nesting(value, limits.MAX_NESTING)
    return value


def _unpack_within(packed: bytes, allowance: Allowance, depth: int) -> Any:
    def count(container: Any) -> Any:
        allowance.spend(len(container))
        return container

    # A list is allocated at its stated length, so see first that the items are there.
    skipper = msgpack.Unpacker(max_buffer_size=len(packed) + 1)
    skipper.feed(packed)
    try:
        skipper.skip()
    except msgpack.OutOfData:
        raise ValueError("it is cut off") from None
    return msgpack.unpackb(
        packed,
        ext_hook=functools.partial(_restore_within, allowance=allowance, depth=depth),
        list_hook=count,
        object_hook=count,
        max_array_len=allowance.left,
        max_map_len=allowance.left,
        strict_map_key=False,
    )


def _restore_within(code: int, data: bytes, allowance: Allowance, depth: int) -> Any:
    if code == _TUPLE:
        _check_nesting((), depth)
        allowance.spend(len(data) // 8)  # each level holds a copy of those inside it
        return tuple(_unpack_within(data, allowance, depth - 1))
    if code == _BIG_INT:
        allowance.spend(len(data))
    elif code in (_ARRAY, _SCALAR) and (form := _FORM.match(data)):
        # As JSON, each row is a list, even an empty one.
        sides = [max(int(side), 1) for side in form[1].split()]
        allowance.spend(sum(math.prod(sides[: axis + 1]) for axis in range(len(sides))))
    else:
        raise ValueError("it holds something other than plain data")
    return _restore(code, data)


def _check_nesting(value: Any, depth: int) -> None:
    level = [value]
    while containers := [each for each in level if type(each) in _CONTAINERS]:
        if not depth:
            raise InputError(f"its values are nested more than {limits.MAX_NESTING} deep")
        level, depth = [], depth - 1
        for each in containers:
            level += [*each, *each.values()] if type(each) is dict else each


def _flatten(value: Any) -> Any:
    return _extend(value) if isinstance(value, int) else to_stored(value)


def _extend(value: Any) -> Any:
    if isinstance(value, _NUMPY) and value.dtype.kind in NUMERIC_KINDS:
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        return msgpack.ExtType(code, _write_form(value.dtype, value.shape) + value.tobytes())
    if is_tensor(value):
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
    dtype, shape = _read_form(form)
    array = np.frombuffer(raw, dtype).reshape(shape).copy()
    return array if code == _ARRAY else array[()]


@functools.lru_cache(maxsize=1024)
def _write_form(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    return f"{dtype.str} {' '.join(map(str, shape))}\n".encode()


@functools.lru_cache(maxsize=1024)
def _read_form(form: bytes) -> tuple[np.dtype[Any], tuple[int, ...]]:
    dtype, *shape = form.decode().split()
    return np.dtype(dtype), tuple(map(int, shape))
