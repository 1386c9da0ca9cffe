"""Checksums of an environment's plain attributes: state that its observations may not show."""

import enum
import functools
import os
import re
import sys
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import msgpack
import numpy as np

from rollreel.core.values import from_tensor

Fingerprint = dict[str, int]

# These differ between an environment that is built to train and one that is built to draw.
_INCIDENTAL = re.compile(r"render|headless|np_random|ezpickle|^(metadata|spec|_saved_kwargs)$")
_NO_STATE = ("gymnasium.spaces", "matplotlib", "PIL", "pathlib", "logging")
_MUJOCO_ARRAYS = {
    "MjModel": "body_mass body_pos body_quat geom_pos geom_quat geom_rgba geom_size mat_rgba "
    "site_pos site_rgba site_size",
    "MjData": "qpos mocap_pos mocap_quat",
}
# These bound the time that a fingerprint adds to each episode.
_MAX_ATTRIBUTE_BYTES = 32_000
_MAX_ARRAY_NUMBERS = 20_000
_MAX_FILTERED_KEYS = 200
_SAMPLED, _SAMPLED_DEPTH = 12, 3
_SAMPLE_MARK = "~"
_ABSENT = zlib.crc32(msgpack.packb(None))
_SCALARS = {type(None), bool, int, float, np.float64}


class Fingerprinter:
    """What proves large is only sampled from then on. A thorough one takes all both ways."""

    def __init__(self, env: object, *, is_thorough: bool = False) -> None:
        self._is_thorough = is_thorough
        self._env = env
        self._package = type(env).__module__.partition(".")[0]
        self._class_attributes = _list_class_attributes(type(env))
        self._too_large: set[str] = set()
        self._visited: set[int] = set()
        self._opaque: set[str] = set()
        self._name = ""
        self._blank_kinds: set[type] = set()
        """Libraries' classes, whose instances all count as None."""

    def compute(self) -> Fingerprint:
        """What is not plain, such as a window or a physics engine, counts as None."""
        pack = msgpack.Packer(default=self._make_plain, buf_size=256).pack
        inherited = {name: getattr(type(self._env), name) for name in self._class_attributes}
        checksums = {}
        for name, value in (inherited | vars(self._env)).items():
            if _is_incidental(name):
                continue
            if not self._is_thorough and type(value) in _SCALARS:
                checksums[name] = zlib.crc32(pack(value))
            elif not self._is_thorough and type(value) in self._blank_kinds:
                checksums[name] = _ABSENT
            else:
                self._add(checksums, name, value, pack)
        return checksums

    def _add(
        self, checksums: Fingerprint, name: str, value: Any, pack: Callable[[Any], bytes]
    ) -> None:
        try:
            if self._is_thorough or name not in self._too_large:
                self._name, self._visited = name, {id(self._env)}
                checksums[name] = zlib.crc32(packed := pack(self._strip(value)))
                if len(packed) > _MAX_ATTRIBUTE_BYTES:
                    self._too_large.add(name)
            if self._is_thorough or name in self._too_large:
                self._name, self._visited = name, {id(self._env)}
                sample = self._sample(self._strip(value), _SAMPLED_DEPTH)
                checksums[name + _SAMPLE_MARK] = zlib.crc32(pack(sample))
        except Exception:  # nested without end, or an object of the user's has raised
            self._opaque.add(name)

    def is_opaque(self, name: str) -> bool:
        """Whether the attribute has held state that no fingerprint shows."""
        return name in self._opaque

    def _sample(self, value: Any, depth: int) -> Any:
        """Evenly, a few entries at each level."""
        if not (value is None or isinstance(value, int | float | str | list | tuple | dict)):
            value = self._make_plain(value)
        if not isinstance(value, list | tuple | dict):
            return value[:_MAX_FILTERED_KEYS] if isinstance(value, str) else value
        if not depth:
            return len(value)
        items = list(value.values()) if isinstance(value, dict) else value
        return [self._sample(each, depth - 1) for each in items[:: len(items) // _SAMPLED + 1]]

    def _strip(self, value: Any) -> Any:
        """An attribute without what depends on the machine or on the render mode."""
        kind = type(value)
        if kind is str:
            return None if os.path.isabs(value) else value  # noqa: PTH117
        if kind is dict and len(value) <= _MAX_FILTERED_KEYS:
            return _drop_incidental(value)
        # LunarLander keeps a list of particles only if it is to draw them.
        if kind is list and (not value or type(value[0]).__module__.startswith("Box2D")):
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
        if kind.__name__ == "Tensor":
            if value.numel() <= _MAX_ARRAY_NUMBERS:
                return _checksum_array(from_tensor(value))
            self._opaque.add(self._name)
            return None
        if kind.__module__.startswith("pygame"):  # a Rect or a Vector2; the rest is for drawing
            return (
                list(value) if hasattr(kind, "__getitem__") and hasattr(kind, "__len__") else None
            )
        if kind.__module__.startswith("pandas") and hasattr(kind, "iloc"):
            return _checksum_array(value.iloc[:: len(value) // _SAMPLED**3 + 1].to_numpy())
        if isinstance(value, type | ModuleType) or callable(value) or id(value) in self._visited:
            return None
        fields = getattr(value, "__dict__", {})
        if kind.__module__.startswith("dm_control.") and "_physics" in fields:
            return [fields["_physics"].model, fields["_physics"].data]
        if _is_foreign(kind.__module__, self._package):
            if not kind.__module__.startswith(_NO_STATE):
                self._opaque.add(self._name)
            self._blank_kinds.add(kind)
            return None
        self._visited.add(id(value))
        slots = {name: getattr(value, name, None) for name in getattr(kind, "__slots__", ())}
        return _drop_incidental(fields | slots) or None


def list_differences(recorded: Fingerprint, replayed: Fingerprint) -> set[str]:
    """An attribute that only the replay has, as under a newer library, is no difference."""
    changed = (name for name, value in recorded.items() if replayed.get(name, _ABSENT) != value)
    return {name.removesuffix(_SAMPLE_MARK) for name in changed}


def _list_class_attributes(kind: type) -> list[str]:
    own = (
        each for each in kind.__mro__ if not each.__module__.startswith(("gymnasium.", "typing"))
    )
    return [
        name
        for each in own
        for name, value in vars(each).items()
        if not (name.startswith(("__", "_abc")) or callable(value) or hasattr(value, "__get__"))
    ]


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
