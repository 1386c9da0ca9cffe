"""Checksums of an environment's plain attributes: state that its observations may not show."""

import enum
import functools
import os
import re
import sys
import zlib
from collections import deque
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import msgpack
import numpy as np

from rollreel.episodes.values import from_tensor

Fingerprint = dict[str, int]

# These differ between an environment that is built to train and one that is built to draw.
_INCIDENTAL = re.compile(r"render|headless|np_random|ezpickle|^(metadata|spec|_saved_kwargs)$")
_MUJOCO_ARRAYS = {
    "MjModel": "body_mass body_pos body_quat geom_pos geom_quat geom_rgba geom_size mat_rgba "
    "site_pos site_rgba site_size",
    "MjData": "qpos mocap_pos mocap_quat",
}
# These bound the time that a fingerprint adds to each episode.
_MAX_ATTRIBUTE_BYTES = 32_000
_MAX_ARRAY_NUMBERS = 20_000
_MAX_FILTERED_KEYS = 200


class Fingerprinter:
    def __init__(self, env: object) -> None:
        self._env = env
        self._package = type(env).__module__.partition(".")[0]
        self._too_large: set[str] = set()
        self._visited: set[int] = set()

    def take(self) -> Fingerprint:
        """What is not plain, such as a window or a physics engine, counts as None."""
        packer = msgpack.Packer(default=self._make_plain, buf_size=4096)
        checksums = {}
        for name, value in list(vars(self._env).items()):
            if name in self._too_large or _is_incidental(name):
                continue
            self._visited = {id(self._env)}
            try:
                packed = packer.pack(self._strip(value))
            except Exception:  # nested without end, or an object of the user's has raised
                packed = None
            if packed is None or len(packed) > _MAX_ATTRIBUTE_BYTES:
                self._too_large.add(name)
            else:
                checksums[name] = zlib.crc32(packed)
        return checksums

    def _strip(self, value: Any) -> Any:
        """An attribute without what depends on the machine or on the render mode."""
        kind = type(value)
        if kind is str:
            return None if os.path.isabs(value) else value  # noqa: PTH117
        if kind is dict and len(value) <= _MAX_FILTERED_KEYS:
            return _drop_incidental(value)
        # LunarLander keeps a list of particles only if it is to draw them.
        if kind is list and (not value or _is_foreign(type(value[0]).__module__, self._package)):
            return None
        return value

    def _make_plain(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic):
            return _checksum_array(value)
        if isinstance(value, enum.Enum | int):
            return repr(value)
        if isinstance(value, set | frozenset):
            return sorted(repr(each) for each in value if isinstance(each, int | str | tuple))
        if isinstance(value, Mapping):
            return dict(value)
        if names := _MUJOCO_ARRAYS.get(kind.__name__):
            return [getattr(value, name) for name in names.split()]
        if isinstance(value, deque):
            return list(value)
        if kind.__name__ == "Tensor" and value.numel() <= _MAX_ARRAY_NUMBERS:
            return _checksum_array(from_tensor(value))
        fields = {} if isinstance(value, type | ModuleType) else getattr(value, "__dict__", {})
        if kind.__module__.startswith("dm_control.") and "_physics" in fields:
            return [fields["_physics"].model, fields["_physics"].data]
        if _is_foreign(kind.__module__, self._package) or id(value) in self._visited:
            return None
        self._visited.add(id(value))
        return _drop_incidental(fields) or None


def list_differences(recorded: Fingerprint, replayed: Fingerprint) -> set[str]:
    """An attribute that only the replay has, as under a newer library, is no difference."""
    absent = zlib.crc32(msgpack.packb(None))
    return {name for name, value in recorded.items() if replayed.get(name, absent) != value}


@functools.cache
def _is_incidental(name: str) -> bool:
    return bool(_INCIDENTAL.search(name))


def _drop_incidental(fields: dict[Any, Any]) -> dict[Any, Any]:
    return {k: v for k, v in fields.items() if not (isinstance(k, str) and _INCIDENTAL.search(k))}


@functools.cache
def _is_foreign(module: str, package: str) -> bool:
    """Whether it is a library's module, and neither the user's nor the environment's own."""
    home = module.partition(".")[0]
    if home in ("builtins", "numpy", "types") or home == package != "gymnasium":
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return home in sys.stdlib_module_names or "-packages" in file


def _checksum_array(array: Any) -> Any:
    if array.size > _MAX_ARRAY_NUMBERS:
        array = array.flat[:: array.size // _MAX_ARRAY_NUMBERS * 2 + 1]
    if array.dtype.hasobject or not array.ndim:
        return array.tolist()
    return zlib.crc32(array.tobytes())
