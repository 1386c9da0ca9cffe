"""Values with an entry for each environment: arrays or tensors, or dicts and tuples of those.

Each copy from a GPU makes the trainer wait, so `fetch` moves any number of tensors in one.
"""

import contextlib
import functools
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel.core.values import from_tensor

Indices = NDArray[np.intp]

_SCALARS = (str, bytes, int, float, np.generic)
_FINAL_OBSERVATIONS = ("final_obs", "final_observation", "terminal_observation")


def map_parts(function: Callable[..., Any], batch: Any, *alike: Any) -> Any:
    """A tuple of texts or numbers is one part, with an entry for each environment."""
    if (kind := type(batch)) is np.ndarray or batch is None:  # the usual parts, for speed
        return function(batch, *alike)
    if _is_mapping(kind):  # type: ignore[arg-type]
        return {k: map_parts(function, v, *[each[k] for each in alike]) for k, v in batch.items()}
    if isinstance(batch, tuple) and not _are_scalars(batch):
        if not alike:
            return tuple([map_parts(function, part) for part in batch])
        return tuple([map_parts(function, *parts) for parts in zip(batch, *alike, strict=True)])
    return function(batch, *alike)


def list_parts(batch: Any) -> list[Any]:
    parts: list[Any] = []
    map_parts(parts.append, batch)
    return parts


def is_batch(part: Any, count: int) -> bool:
    shape = (len(part),) if isinstance(part, list | tuple) else getattr(part, "shape", ())
    return tuple(shape[:1]) == (count,)


def keep(batch: Any) -> Any:
    """A copy, since simulators overwrite their buffers. It stays on its device, so nobody waits."""

    def copy(part: Any) -> Any:
        if _is_tensor(part):
            return part.detach().clone()
        return part.copy() if isinstance(part, np.ndarray | list) else part

    return map_parts(copy, batch)


def fetch(batch: Any) -> Any:
    """With NumPy arrays for parts, which may be the simulator's own."""
    if batch is None:
        return None
    by_device: dict[Any, dict[int, Any]] = defaultdict(dict)

    def collect(part: Any) -> Any:
        if type(part) is np.ndarray or part is None:
            return part
        if not _is_tensor(part):
            return _as_array(part)
        by_device[part.device][id(part)] = part
        return part

    parts = map_parts(collect, batch)
    arrays = {key: each for tensors in by_device.values() for key, each in _move(tensors).items()}
    return map_parts(lambda part: arrays.get(id(part), part), parts) if arrays else parts


def fetch_rows(batch: Any, indices: Indices, count: int) -> Any:
    """Copies of these environments' entries. A part with no entry for each becomes None."""
    indices_on: dict[Any, Any] = {}

    def take(part: Any) -> Any:
        if not is_batch(part, count):
            return None
        if not _is_tensor(part):
            return _as_array(part)[indices]
        if part.device not in indices_on:
            indices_on[part.device] = sys.modules["torch"].as_tensor(indices, device=part.device)
        return part[indices_on[part.device]]

    rows = map_parts(take, batch)
    return fetch(rows) if indices_on else rows


def spread(batch: Any, count: int) -> Any:
    """Of one that has been fetched. A part with no entry for each environment goes to all."""
    return map_parts(lambda part: part if is_batch(part, count) else repeat(part, count), batch)


def repeat(value: Any, count: int) -> NDArray[Any]:
    one = np.array(value, object if isinstance(value, str | bytes) else None)
    return np.broadcast_to(one, (count, *one.shape))


def pick(batch: Any, at: Any) -> Any:
    return map_parts(lambda part: None if part is None else part[at], batch)


def pick_info(info: Any, at: int) -> dict[str, Any]:
    """From a dict for each environment, or one in which `_key` says which of them have a key."""
    if not isinstance(info, Mapping):
        return dict(pick(info, at) or {})
    picked = {}
    for key, value in info.items():
        if value is None or str(key).startswith(("_", "final_")):
            continue
        if (mask := info.get(f"_{key}")) is None or mask[at]:
            picked[key] = pick_info(value, at) if isinstance(value, Mapping) else pick(value, at)
    return picked


def pick_final(info: Any, at: int) -> tuple[Any, dict[str, Any]]:
    """The observation and info that an episode ended with, where the step shows the next's."""
    if isinstance(info, Mapping):
        observations = next((info[name] for name in _FINAL_OBSERVATIONS if name in info), None)
        return pick(observations, at), pick_info(info.get("final_info", info), at)
    own = pick_info(info, at)
    observation = next((own[name] for name in _FINAL_OBSERVATIONS if name in own), None)
    rest = {key: value for key, value in own.items() if key not in _FINAL_OBSERVATIONS}
    return observation, own.get("final_info", rest)


@functools.cache
def _is_mapping(kind: type) -> bool:
    """`Mapping` is slow to answer."""
    return issubclass(kind, Mapping)


def _are_scalars(entries: tuple[Any, ...]) -> bool:
    return all(map(isinstance, entries, itertools.repeat(_SCALARS)))


def _is_tensor(part: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(part, torch.Tensor)


def _move(tensors: Mapping[int, Any]) -> dict[int, NDArray[Any]]:
    """Those of one device, as the bytes of a single tensor."""
    if len(tensors) == 1:
        return {key: from_tensor(tensor) for key, tensor in tensors.items()}
    torch = sys.modules["torch"]
    by_type: dict[Any, dict[int, Any]] = defaultdict(dict)
    for key, tensor in tensors.items():
        tensor = tensor.float() if tensor.dtype is torch.bfloat16 else tensor
        by_type[tensor.dtype][key] = tensor.detach()
    # The widest go first, so that each is aligned.
    types = sorted(by_type, key=lambda kind: -_numpy_type(kind).itemsize)
    joined = [torch.cat([each.reshape(-1) for each in by_type[kind].values()]) for kind in types]
    data = from_tensor(torch.cat([each.view(torch.uint8) for each in joined]))
    arrays, offset = {}, 0
    for kind in types:
        for key, tensor in by_type[kind].items():
            arrays[key] = np.ndarray(tuple(tensor.shape), _numpy_type(kind), data, offset)
            offset += arrays[key].nbytes
    return arrays


@functools.cache
def _numpy_type(torch_type: Any) -> np.dtype[Any]:
    return np.dtype(str(torch_type).removeprefix("torch."))


def _as_array(part: Any) -> Any:
    if type(part) is np.ndarray:
        return part
    if not isinstance(part, list | tuple):
        part = from_tensor(part)
        return np.asarray(part) if hasattr(part, "__array__") else part
    items = list(map(from_tensor, part))
    # Before NumPy 1.24, a ragged list gives a warning and no error.
    if len({len(item) if type(item) is list else getattr(item, "shape", 0) for item in items}) < 2:
        with contextlib.suppress(ValueError):
            if (numbers := np.array(items)).dtype.kind in "biuf":
                return numbers
    return np.fromiter(items, object, len(items))
