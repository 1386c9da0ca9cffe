"""Fitting users' values into what a library takes, so that their size never costs an episode."""

import dataclasses
import itertools
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.episodes.packing import Parts
from rollreel.episodes.trace import Trace
from rollreel.episodes.values import as_json, clean_text, from_tensor

# Upper estimates of the bytes in JSON. An entry must have room for the words that replace a value.
_NUMBER_BYTES, _ENTRY_BYTES = 26, 80
_DEPTH = 12
_SURELY_FITS_BYTES = 1 << 20


def fit_fields(fields: Mapping[Any, Any], room: int, depth: int = _DEPTH) -> dict[str, Any]:
    """As JSON of about `room` bytes at most. The largest values give way to words about them."""
    most = max(room // _ENTRY_BYTES, 1)
    entries = {clean_text(name): value for name, value in itertools.islice(fields.items(), most)}
    sizes = {name: _measure(value, room, depth) for name, value in entries.items()}
    room -= sum(map(len, entries))
    for done, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share, value = max(room // (len(sizes) - done), _ENTRY_BYTES), entries[name]
        if sizes[name] <= share:
            entries[name] = as_json(value, depth)
        elif isinstance(value, Mapping) and depth:
            entries[name] = fit_fields(value, share, depth - 1)
        else:
            entries[name] = _describe(value)
        room -= min(sizes[name], share)
    if len(fields) > most:
        entries["..."] = f"{len(fields) - most:,} more entries, too many to store"
    return entries


def _measure(value: Any, most: int, depth: int) -> int:
    """Counting stops once it is past `most`."""
    if value is None or isinstance(value, int | float | np.number | np.bool_):
        return _NUMBER_BYTES
    if isinstance(value, np.ndarray) or hasattr(value, "detach"):
        return _NUMBER_BYTES * math.prod(value.shape)
    if not (depth and isinstance(value, Mapping | list | tuple)):
        return len(str(as_json(value, 0))) + 4
    size = 2
    for item in itertools.chain(*value.items()) if isinstance(value, Mapping) else value:
        if (size := size + _measure(item, most - size, depth - 1)) > most:
            break
    return size


def _describe(value: Any) -> str:
    """With a checksum, so that runs on different data still differ."""
    try:
        numbers = np.ascontiguousarray(from_tensor(value))
    except (ValueError, TypeError, RuntimeError):
        numbers = None
    if numbers is not None and numbers.dtype.kind in "biuf":
        shape = "x".join(map(str, numbers.shape))
        return f"{shape} numbers, too many to store (CRC {zlib.crc32(numbers.data):08x})"
    return f"a {type(value).__name__}, too large to store"


def fit_trace(trace: Trace, *, for_upload: bool) -> tuple[Parts, list[str]]:
    """The packed trace, and the names of what it had to leave out. Rewards always stay."""
    left_out: list[str] = []
    lighter: dict[str, dict[str, Any]] = {
        "observations": {"observations": None},
        "signals": {"signals": {}},
        "agents' own steps": {"agents": {}},
        "actions": {"actions": [], "replay": None},
    }
    parts = trace.to_parts()
    for name, fields in lighter.items():
        if _fits(parts, for_upload):
            break
        trace = dataclasses.replace(trace, **fields)
        before, parts = sum(map(len, parts)), trace.to_parts()
        left_out += [name] if sum(map(len, parts)) < before else []
    return parts, left_out


def _fits(parts: Parts, for_upload: bool) -> bool:
    size = sum(map(len, parts))
    if size <= _SURELY_FITS_BYTES or not for_upload:
        return size <= limits.MAX_TRACE_BYTES
    if size > limits.MAX_UPLOADED_TRACE_BYTES:
        return False
    try:
        Trace.from_untrusted(b"".join(parts))
    except ValueError:
        return False
    return True
