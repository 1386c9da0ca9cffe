"""An episode's observations as rows of numbers, with names from their keys. Images are left out."""

import copy
import functools
import math
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.forms import Keys, describe_form
from rollreel.core.packing import NUMERIC_KINDS
from rollreel.core.trace import WRAPPED, Trace
from rollreel.core.values import clean_text, from_tensor, is_tensor
from rollreel.recording.keeping import Keeping

Form = tuple[tuple[Keys, tuple[int, ...]], ...]
"""The arrays that make up a row, each with its shape."""


class Flat(NamedTuple):
    form: Form
    numbers: NDArray[Any]


@dataclass
class _Piece:
    """Rows of one form and type."""

    form: Form
    dtype: np.dtype[Any]
    states: "array[int]" = field(default_factory=lambda: array("q"))
    data: bytearray = field(default_factory=bytearray)


class ObservationLog:
    def __init__(self, keeping: Keeping, *, keeps_all: bool = False) -> None:
        self.keeps_all = keeps_all
        self.wants_next = True
        """Without `keeps_all` only the first is wanted, and the caller puts the last."""
        self.is_wrapped = False
        """Whether they are a wrapper's, and not the environment's own."""
        self._keeping = keeping
        self._pieces: list[_Piece] = []
        self._is_in_order = True
        self._agents: dict[Any, ObservationLog] = {}
        self._agents_latest: dict[Any, tuple[int, Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def put(self, state: int, observation: Any) -> None:
        """A state that is given none is a gap."""
        if self._pieces and state in self._pieces[-1].states[-1:]:
            return
        flat = flatten(observation, self._keeping)
        if self.wants_next and not self.keeps_all:
            names = _name_numbers(flat.form, self.is_wrapped) if flat else ()
            self.keeps_all = self._keeping.is_named(None if observation is None else names)
            self.wants_next = self.keeps_all
        if flat:
            self._add([state], flat)

    def put_agents(self, state: int, observations: Mapping[Any, Any]) -> None:
        """The team then has none of its own."""
        for name, observation in observations.items():
            if observation is None:
                continue
            if (own := self._agents.get(name)) is None:
                own = self._agents[name] = ObservationLog(self._keeping, keeps_all=self.keeps_all)
                own.is_wrapped = self.is_wrapped
            if own.wants_next:
                own.put(state, observation)
            else:
                self._agents_latest[name] = state, observation

    def extend(self, states: list[int], flat: Flat) -> None:
        """Rows of any states, also of those that it has."""
        self._is_in_order = False
        self._add(states, flat)

    def _add(self, states: list[int], flat: Flat) -> None:
        form, numbers = flat
        piece = self._pieces[-1] if self._pieces else None
        if not piece or piece.form != form or piece.dtype != numbers.dtype:
            self._pieces.append(piece := _Piece(form, numbers.dtype))
        # By its place, since Ctrl-C may have left a row that has no state.
        piece.data[len(piece.states) * numbers.nbytes // len(states) :] = numbers.tobytes()
        piece.states.extend(states)

    def fill(self, trace: Trace, *, is_last: bool) -> None:
        """Give the trace its observations and their names. The last call copies nothing, so
        nothing may be put after it."""
        if not trace.agents:
            self._fill(trace, is_last, is_agents=False)
        for name, own in self._agents.items():
            if name in self._agents_latest:
                own.put(*self._agents_latest[name])
            if part := trace.agents.get(clean_text(name)):
                own._fill(part, is_last, is_agents=True)

    def _fill(self, trace: Trace, is_last: bool, *, is_agents: bool) -> None:
        """An agent may join late and leave early, so its first and last are those that it had."""
        if not (pieces := [each for each in self._pieces if each.states]):
            return
        count = len(trace.rewards) + 1
        form, states, rows = pieces[0].form, pieces[0].states, _read(pieces[0], is_last)
        if len(pieces) > 1 or not self._is_in_order:
            form, states, rows = self._merge(pieces)
        trace.first_observation = rows[0] if is_agents or states[0] == 0 else None
        trace.last_observation = rows[-1] if is_agents or states[-1] == count - 1 else None
        if self.keeps_all and len(rows) == count:
            trace.observations = rows
        elif self.keeps_all:
            trace.observations = _make_gaps(count, rows.shape[1], rows.dtype)
            trace.observations[np.array(states)] = rows
        is_named = len(self._keeping.names) == rows.shape[1]
        if self.is_wrapped:
            trace.labels = {k: v for k, v in trace.labels.items() if is_named or k != "observation"}
            trace.labels["observed"] = WRAPPED
        if form[-1][0] and not is_named:
            trace.labels = trace.labels | {"observation": [*_name_numbers(form, self.is_wrapped)]}

    def _merge(self, pieces: list[_Piece]) -> tuple[Form, "array[int]", NDArray[Any]]:
        """A key that comes and goes, or an array that grows, leaves gaps."""
        parts = [part for piece in pieces for part in piece.form]
        shapes = dict(sorted(parts, key=lambda part: math.prod(part[1])))
        form = _arrange(shapes, self._keeping)
        places, width = dict(_list_places(form)), count_numbers(form)
        states = np.unique(np.concatenate([piece.states for piece in pieces]))
        dtype = functools.reduce(np.promote_types, {piece.dtype for piece in pieces})
        if all(piece.form == form for piece in pieces):
            rows = np.empty((len(states), width), dtype)
        else:
            rows = _make_gaps(len(states), width, dtype)
        for piece in pieces:
            at, own = states.searchsorted(piece.states), _read(piece, is_last=True)
            for keys, place in _list_places(piece.form):
                if keys in places:
                    start = places[keys].start
                    rows[at, start : start + place.stop - place.start] = own[:, place]
        return form, array("q", states.tolist()), rows


def flatten(observation: Any, keeping: Keeping, *, is_batch: bool = False) -> Flat | None:
    """None if nothing in it is small. A batch gives a row for each entry."""
    if type(observation) is np.ndarray and not is_batch:  # the usual case, for speed
        is_fit = observation.dtype.kind in NUMERIC_KINDS and is_small(observation.shape)
        return Flat((((), observation.shape),), observation) if is_fit else None
    parts = dict(_list_parts(observation, (), int(is_batch)))
    if not (form := _arrange({k: part.shape[is_batch:] for k, part in parts.items()}, keeping)):
        return None
    rows = [parts[keys].reshape(*parts[keys].shape[:is_batch], -1) for keys, _ in form]
    return Flat(form, np.concatenate(rows, axis=-1) if len(rows) > 1 else rows[0])


def find_form(observation: Any, trace: Trace, keeping: Keeping) -> Any:
    """The trace's `last_form`, if its last row is of this observation."""
    row = trace.last_observation
    if row is None or trace.agents or not (flat := flatten(observation, keeping)):
        return None
    if flat.numbers.astype(row.dtype).tobytes() != row.tobytes():
        return None
    return describe_form(observation, {keys: at.start for keys, at in _list_places(flat.form)})


def is_small(shape: Iterable[int]) -> bool:
    return 0 < math.prod(shape) <= limits.MAX_OBSERVATION_SIZE


def count_numbers(form: Form) -> int:
    return sum(math.prod(shape) for _, shape in form)


def needs_wrapped(own: Any, wrapped: Any, keeping: Keeping) -> bool:
    """Whether the agent's observation is the one to keep: a wrapper has made numbers of a picture,
    or has given it another form, which is the one that the user named."""
    flat = flatten(own, keeping)
    if (flat and not keeping.names) or not (other := flatten(wrapped, keeping)):
        return False
    is_named = count_numbers(other.form) == len(keeping.names)
    return not flat or (is_named and _list_places(flat.form) != _list_places(other.form))


def copy_observation(observation: Any) -> Any:
    """Environments reuse their arrays, and wrappers change them in place."""
    if type(observation) is np.ndarray:
        return observation.copy()
    if type(observation) is tuple:
        return tuple(map(copy_observation, observation))
    copied = observation.detach().clone() if is_tensor(observation) else copy.copy(observation)
    if isinstance(copied, dict):
        copied.update({key: copy_observation(part) for key, part in observation.items()})
    return copied


def _list_parts(value: Any, keys: Keys, axes: int) -> Iterator[tuple[Keys, NDArray[Any]]]:
    """Each has so many axes before its own."""
    if type(value) is not np.ndarray and isinstance(value, Mapping):
        for key, part in value.items():
            yield from _list_parts(part, (*keys, key if type(key) is int else str(key)), axes)
    elif isinstance(value, tuple):
        parts = [p for at, each in enumerate(value) for p in _list_parts(each, (*keys, at), axes)]
        scalars = [part for own, part in parts if len(own) == len(keys) + 1 and part.ndim == axes]
        is_vector = 0 < len(scalars) == len(value)
        yield from [(keys, np.stack(scalars, axis=-1))] if is_vector else parts
    elif is_small(getattr(value, "shape", ())[axes:]):  # before an image is fetched from a GPU
        try:
            numbers = np.asarray(from_tensor(value))
        except (ValueError, TypeError):
            return
        if numbers.dtype.kind in NUMERIC_KINDS and numbers.size:
            yield keys, numbers


def _arrange(shapes: Mapping[Keys, tuple[int, ...]], keeping: Keeping) -> Form:
    """In the order of their keys. Names that the user gave follow the dict's own order."""
    form = _choose_parts(tuple(shapes.items()))
    if not keeping.names:
        return form
    for keys in shapes:
        keeping.key_ranks.setdefault(keys, len(keeping.key_ranks))
    return tuple(sorted(form, key=lambda part: keeping.key_ranks[part[0]]))


@functools.lru_cache
def _choose_parts(parts: Form) -> Form:
    """If not all fit, the largest give way."""
    in_order = sorted(parts, key=lambda part: [(type(key) is str, key) for key in part[0]])
    chosen, room = set(), limits.MAX_OBSERVATION_SIZE
    for keys, shape in sorted(in_order, key=lambda part: math.prod(part[1])):
        if (room := room - math.prod(shape)) >= 0:
            chosen.add(keys)
    return tuple(part for part in in_order if part[0] in chosen)


def _list_places(form: Form) -> list[tuple[Keys, slice]]:
    places, start = [], 0
    for keys, shape in form:
        places.append((keys, slice(start, start := start + math.prod(shape))))
    return places


@functools.lru_cache
def _name_numbers(form: Form, is_wrapped: bool) -> tuple[str, ...]:
    """`goal[0]`, `arm.qpos[2]` and `speed`; in a tuple, `obs.1[0]`."""
    names: list[str] = []
    for keys, shape in form:
        root = [WRAPPED] if is_wrapped else [] if keys and type(keys[0]) is str else ["obs"]
        name = clean_text(".".join(map(str, [*root, *keys])))
        names += [f"{name}[{at}]" for at in range(math.prod(shape))] if shape else [name]
    return tuple(names)


def _read(piece: _Piece, is_last: bool) -> NDArray[Any]:
    shape = len(piece.states), count_numbers(piece.form)
    return np.ndarray(shape, piece.dtype, piece.data if is_last else bytes(piece.data))


def _make_gaps(rows: int, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.full((rows, width), np.nan, np.promote_types(dtype, np.float32))
