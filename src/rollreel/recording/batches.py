"""Picking one environment's share out of a vector's batched values."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rollreel.episodes.values import from_tensor


def to_numpy(batch: Any) -> Any:
    """Tensors move to the CPU once a batch, and not once an environment."""
    if isinstance(batch, Mapping):
        return {key: to_numpy(value) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(to_numpy, batch))
    batch = from_tensor(batch)
    return np.asarray(batch) if hasattr(batch, "__array__") else batch


def pick(batch: Any, index: int) -> Any:
    """From observations or actions, where a dict or a tuple holds a batch for each part."""
    if isinstance(batch, Mapping):
        return {key: pick(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(pick(value, index) for value in batch)
    return None if batch is None else from_tensor(batch[index])


def pick_info(
    info: Any, index: int, count: int, keys: Iterable[str] | None = None
) -> dict[str, Any]:
    """A key's `_key` mask says which environments have it."""
    if not isinstance(info, Mapping):
        return dict(info[index] or {})
    picked = {}
    for key in info.keys() if keys is None else info.keys() & keys:
        value, mask = info[key], info.get(f"_{key}")
        if str(key).startswith(("_", "final_")) or (mask is not None and not mask[index]):
            continue
        if isinstance(value, Mapping):
            picked[key] = pick_info(value, index, count)
        elif is_batch(value, count):
            picked[key] = from_tensor(value[index])
    return picked


def pick_final(info: Any, index: int, count: int) -> tuple[Any, dict[str, Any]]:
    """The observation and info that an episode ended with, where the step shows the next's."""
    names = ("final_obs", "final_observation", "terminal_observation")
    if isinstance(info, Mapping):
        observations = next((info[name] for name in names if name in info), None)
        return pick(observations, index), pick_info(info.get("final_info", info), index, count)
    own = info[index] or {}
    rest = {key: value for key, value in own.items() if key not in names}
    return next((own[name] for name in names if name in own), None), own.get("final_info", rest)


def list_flags(info: Any) -> set[str]:
    """The keys of the batches of booleans."""
    items = info.items() if isinstance(info, Mapping) else ()
    return {key for key, value in items if "bool" in str(getattr(value, "dtype", ""))}


def is_batch(value: Any, count: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(shape[:1]) == (count,)
