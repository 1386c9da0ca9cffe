"""Uploaded traces: bounded when unpacked, and of the shape that pages and replays expect."""

from typing import Any

import numpy as np

from rollreel import limits
from rollreel.episodes.bundle import Blob
from rollreel.episodes.trace import Trace
from rollreel.errors import InputError
from rollreel.uploads.fields import check_ending, check_json, check_names

_MAX_INDEXED_BYTES = 2000  # Postgres indexes no longer name


def check_trace(blob: Blob) -> None:
    if blob.size > limits.MAX_UPLOADED_TRACE_BYTES:
        raise InputError(f"Its trace takes more than {limits.MAX_UPLOADED_TRACE_BYTES >> 20} MiB.")
    trace = _unpack(blob.read())
    _check(trace)
    for agent, own in trace.agents.items():
        _check(own, f"{agent}/")
        _require(not own.agents, "an agent has agents of its own")


def _unpack(packed: bytes) -> Trace:
    try:
        return Trace.from_untrusted(packed)
    except InputError as error:
        raise InputError(f"Its trace is refused: {error}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise InputError("Its trace cannot be read.") from None


def _check(trace: Trace, prefix: str = "") -> None:
    _require(_is_array(trace.rewards, 1) and trace.rewards.dtype.kind == "f", "its rewards are odd")
    steps = len(trace.rewards)
    _require(_is_series(trace.actions, 0, steps), "its actions do not match its steps")
    for name in "signals", "agents", "labels":
        _require(isinstance(getattr(trace, name), dict), f"its {name} have no names")
        check_names(name, getattr(trace, name))
    for name, values in trace.signals.items():
        _require(_is_series(values, steps + 1), f"the signal {name!r} does not match its steps")
        _require(len(f"{prefix}{name}".encode()) <= _MAX_INDEXED_BYTES, "a name is too long")
    if (seen := trace.observations) is not None:
        is_fit = _is_array(seen, 2) and len(seen) == steps + 1
        _require(
            is_fit and seen.shape[1] <= limits.MAX_OBSERVATION_SIZE, "its observations are odd"
        )
    if (last := trace.last_observation) is not None:
        is_fit = _is_array(last, 1) and 0 < len(last) <= limits.MAX_OBSERVATION_SIZE
        _require(is_fit, "its last observation is odd")
    _check_labels(trace.labels)
    if trace.ending:
        check_ending(trace.ending)
    if trace.replay is not None:
        _require(isinstance(trace.replay, dict), "what it gives for a replay is odd")
        marks = trace.replay.get("marks")
        _require(marks is None or _is_series(marks, steps + 1), "its marks do not match its steps")


def _check_labels(labels: dict[str, Any]) -> None:
    check_json(labels)
    for kind in "action", "observation":
        names = labels.get(kind) or []
        is_texts = isinstance(names, list) and all(isinstance(name, str) for name in names)
        _require(is_texts, f"its {kind} names are not a list of texts")


def _is_array(value: object, dimensions: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == dimensions


def _is_series(value: Any, *lengths: int) -> bool:
    has_steps = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return has_steps and len(value) in lengths


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(f"Its trace is refused: {fault}.")
