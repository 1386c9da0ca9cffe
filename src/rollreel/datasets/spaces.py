"""Gymnasium's spaces for stored actions and observations, which are flat and come without any.

The environment is built again to ask it, where that is safe. Its spaces are then held against every
value, since a training script's wrappers are in no recipe.
"""

import contextlib
import dataclasses
import io
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rollreel.core.forms import Keys, has_numbered_keys, list_arrays, list_columns
from rollreel.core.values import as_json
from rollreel.datasets.series import Values
from rollreel.datasets.setups import Setup, is_harmless
from rollreel.datasets.writer import Numbers
from rollreel.recording.log_wrapper import insert_log_wrapper
from rollreel.recording.recipes import EnvRecipe
from rollreel.rollout.environments import build_env, closing

Space = gym.Space[Any]

_FLAT = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_INDEX = re.compile(r"(\[\d+\])+$")


def ask_spaces(setup: Setup) -> tuple[Space, Space] | None:
    """Of the observations, from under the wrappers, and of the actions, from above them. None if
    the environment may not or cannot be built."""
    if (recipe := setup.recipe if setup.is_trusted else as_stock(setup.recipe)) is None:
        return None
    path = sys.path[:]
    try:
        with (
            contextlib.redirect_stdout(io.StringIO()),
            closing(build_env(recipe, for_filming=False)) as env,
        ):
            return insert_log_wrapper(env)[1].observation_space, env.action_space
    except (Exception, SystemExit):
        return None
    finally:
        sys.path[:] = path


def as_stock(recipe: EnvRecipe) -> EnvRecipe | None:
    """One of Gymnasium's own environments, by its table, and with no text for an argument."""
    spec = gym.registry.get(recipe.env or "")
    if not (spec and recipe.is_plain and str(spec.entry_point).startswith("gymnasium.envs.")):
        return None
    args = {k: v for k, v in recipe.args.items() if as_json(spec.kwargs).get(k, ...) != v}
    return (
        EnvRecipe(spec.id, args=args) if all(is_harmless(*each) for each in args.items()) else None
    )


@dataclass
class _LeafSpace:
    """A space without parts of its own, and the values that it has had to hold."""

    keys: Keys
    columns: list[int]
    shape: tuple[int, ...]
    own: Space | None = None
    stored: np.dtype[Any] | None = None
    """Its type before it joined the other parts in a row."""
    low: Any = np.inf
    high: Any = -np.inf
    dtype: np.dtype[Any] = dataclasses.field(default_factory=lambda: np.dtype(bool))

    def take(self, rows: Values) -> Values:
        values = rows[:, self.columns].reshape(len(rows), *self.shape)
        if (wanted := self.stored if self.own is None else self.own.dtype) is not None:
            with np.errstate(all="ignore"):
                cast = values.astype(wanted)
            values = cast if (cast == values).all() else values
        self.dtype = np.result_type(self.dtype, values.dtype)
        self.low = np.minimum(self.low, values.min(axis=0))
        self.high = np.maximum(self.high, values.max(axis=0))
        return values

    @property
    def fits(self) -> bool:
        if self.own is None or self.dtype != self.own.dtype:
            return False
        return all(np.asarray(end, self.dtype) in self.own for end in (self.low, self.high))

    def settle(self, *, is_bounded: bool) -> Space:
        """Its own, or else one that holds the values."""
        own, low, high = self.own, self.low, self.high
        if own is not None and self.fits:
            return own
        if isinstance(own, spaces.Box):
            low, high = np.minimum(low, own.low), np.maximum(high, own.high)
        elif self.dtype.kind in "iu" and not self.shape:
            start = min(int(low), 0)
            return spaces.Discrete(int(high) - start + 1, start=start)
        elif self.dtype.kind == "f" and not is_bounded:
            low, high = np.full(self.shape, -np.inf), np.full(self.shape, np.inf)
        kind = self.dtype.type
        return spaces.Box(np.asarray(low, kind), np.asarray(high, kind), dtype=kind)


class Layout:
    """Gives flat rows the form of their space."""

    def __init__(self, first: Numbers, space: Space | None) -> None:
        self.left_out: list[str] = []
        columns = list(range(first.rows.shape[1]))
        self._parts = (
            self._follow_form(first, space)
            or (space is not None and self._match(first, space))
            or _follow_keys(first)
            or [_LeafSpace((), columns, () if first.is_choice else (len(columns),))]
        )

    @property
    def is_known(self) -> bool:
        return all(part.own is not None for part in self._parts)

    @property
    def fits(self) -> bool:
        return all(part.fits for part in self._parts)

    def take(self, numbers: Numbers) -> Iterator[tuple[Keys, Values]]:
        return ((part.keys, part.take(numbers.rows)) for part in self._parts)

    def settle(self, *, is_bounded: bool) -> Space:
        return _nest({part.keys: part.settle(is_bounded=is_bounded) for part in self._parts})

    def forget_space(self) -> None:
        for part in self._parts:
            part.own = None

    def _follow_form(self, numbers: Numbers, space: Space | None) -> list[_LeafSpace]:
        arrays = dict(list_arrays(numbers.nesting))
        own = dict(_list_leaves(space, ())) if space is not None else {}
        left_out = [keys for keys, array in arrays.items() if array is None]
        # A tuple with a hole, or a dict with numbers for keys, would be misread.
        is_clear = all(_are_plain(k, str if k in left_out else str | int) for k in arrays)
        if not is_clear or has_numbered_keys(numbers.nesting):
            return []
        parts = []
        for keys, array in arrays.items():
            if array is not None:
                part, leaf = (
                    _LeafSpace(keys, list_columns(array), tuple(array["shape"])),
                    own.get(keys),
                )
                part.stored = np.dtype(array["type"])
                if isinstance(leaf, _FLAT) and np.prod(leaf.shape or ()) == len(part.columns):
                    part.own, part.shape = leaf, leaf.shape or ()
                parts.append(part)
        # An environment may give a list for a Tuple, or a tuple for a Box.
        is_unlike = all(part.own is None for part in parts)
        if is_unlike and space is not None and self._match(numbers, space):
            return []
        self.left_out = [".".join(map(str, keys)) for keys in left_out if keys]
        return parts

    def _match(self, numbers: Numbers, space: Space) -> list[_LeafSpace]:
        """A dict's numbers are in its own order, not the space's, so they go by their names."""
        leaves, width = list(_list_leaves(space, ())), numbers.rows.shape[1]
        by_name, is_named = _group(numbers.names), isinstance(space, spaces.Dict)
        parts, left_out, start = [], [], 0
        for keys, leaf in leaves:
            name = ".".join(map(str, keys))
            size = int(np.prod(leaf.shape or ())) if isinstance(leaf, _FLAT) else 0
            columns = by_name.get(name, []) if is_named else list(range(start, start + size))
            start += size
            if is_named and not columns:
                left_out.append(name)
            elif size == len(columns) > 0 and _are_plain(keys, str if is_named else int):
                parts.append(_LeafSpace(keys, columns, leaf.shape or (), leaf))
            else:
                return []
        if sorted(at for part in parts for at in part.columns) != list(range(width)):
            return []
        self.left_out = left_out
        return parts


def _follow_keys(numbers: Numbers) -> list[_LeafSpace]:
    by_name = _group(numbers.names if numbers.is_keyed else ())
    parts = [
        _LeafSpace(tuple(name.split(".")), at, () if numbers.names[at[0]] == name else (len(at),))
        for name, at in by_name.items()
    ]
    is_clear = not any(other.startswith(f"{name}.") for name in by_name for other in by_name)
    return parts if is_clear and all(_are_plain(part.keys, str) for part in parts) else []


def _group(names: tuple[str, ...]) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        columns.setdefault(_INDEX.sub("", name), []).append(at)
    return columns


def _are_plain(keys: Keys, kind: Any) -> bool:
    """All of one kind, and fit to name a group of HDF5."""
    return all(isinstance(key, kind) and re.fullmatch(r"(?!\.$)[^/\0]+", str(key)) for key in keys)


def _list_leaves(space: Space, keys: Keys) -> Iterator[tuple[Keys, Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, each in inner:
            yield from _list_leaves(each, (*keys, key))
    else:
        yield keys, space


def _nest(leaves: dict[Keys, Space]) -> Space:
    if () in leaves:
        return leaves[()]
    inner = {
        first: _nest({keys[1:]: leaf for keys, leaf in leaves.items() if keys[0] == first})
        for first in dict.fromkeys(keys[0] for keys in leaves)
    }
    if isinstance(next(iter(inner)), int):
        return spaces.Tuple(inner.values())
    return spaces.Dict([(str(key), space) for key, space in inner.items()])
