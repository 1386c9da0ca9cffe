"""What happened at each step of an episode, and how it ended.

N steps have N rewards and actions, and N+1 states. Signals and observations are indexed by state.
The `fit_` functions cut users' values down to what a library takes, so that their size never costs
an episode.
"""

import dataclasses
import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from rollreel import limits
from rollreel.core.episode import from_stored, stored_names, to_stored
from rollreel.core.packing import Allowance, Parts, pack_in_parts, unpack, unpack_within
from rollreel.core.values import as_json, clean_text, from_tensor, is_tensor

Cut = Literal["reset", "close", "error"]
"""What stopped an episode short of its end. Ctrl-C and the process's exit count as `close`."""
EndedBy = Literal["environment", "time limit", "wrapper", "step cap", "caller"] | Cut

# An array where the steps' values are numbers of one shape, with NaN for gaps; else a list.
Series = NDArray[Any] | list[Any]

WRAPPED = "wrapped_obs"
"""What stands for `obs` where a wrapper made the observations, so that no search mixes the two."""

# Upper estimates of the bytes in JSON. An entry must have room for the words that replace a value.
_NUMBER_BYTES, _ENTRY_BYTES = 26, 80
_DEPTH = 12
_SURELY_FITS_BYTES = 1 << 20
# What a trace that is too large gives up, in this order.
_DISPENSABLE: dict[str, dict[str, Any]] = {
    "observations": {"observations": None},
    "signals": {"signals": {}},
    "agents' own steps": {"agents": {}},
    "actions": {"actions": [], "replay": None},
}


@dataclass(kw_only=True)
class Ending:
    """The facts from which a rule can judge it again. None stands for one that was not seen."""

    STORED: ClassVar = stored_names(
        "by terminated truncated env_terminated env_truncated env_steps env_reward time_limit "
        "info first_true"
    )

    by: EndedBy | None = None
    terminated: bool | None = None
    truncated: bool | None = None
    """As the agent was told at the last step."""
    env_terminated: bool | None = None
    env_truncated: bool | None = None
    """Whether the environment under the wrappers ever said so."""
    env_steps: int | None = None
    env_reward: float | None = None
    """Its own reward for the step at which it terminated, or else for the last."""
    time_limit: int | None = None
    """The one that it is registered with."""
    info: dict[str, Any] = field(default_factory=dict)
    first_true: dict[str, int | None] = field(default_factory=dict)
    """For each flag in the infos, the first step after which it was true."""

    @property
    def missed_limit(self) -> int | None:
        """The time limit, if the episode ended before it."""
        limit = self.time_limit
        return limit if limit and (self.env_steps or 0) < limit else None


@dataclass(kw_only=True)
class Trace:
    STORED: ClassVar = stored_names(
        "rewards actions signals observations first_observation last_observation agents labels "
        "ending replay last_form"
    )

    rewards: NDArray[np.float64]
    actions: Series
    signals: dict[str, Series] = field(default_factory=dict)
    observations: NDArray[Any] | None = None
    """The environment's own, a flat row for each state. NaN is a gap."""
    first_observation: NDArray[Any] | None = None
    last_observation: NDArray[Any] | None = None
    last_form: Any = None
    """What makes of `last_observation` the one that a rule got, if any does; see core/forms.py."""
    agents: dict[str, "Trace"] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    """Names for the numbers: under "action" and "observation", a list each. Under "observed"
    is WRAPPED if the observations are a wrapper's after all. Under "first_action" is the number
    of a choice's first name, unless that is 0."""
    ending: Ending | None = None
    """Imports and traces of format 1 have none."""
    replay: dict[str, Any] | None = None
    """What the base environment was given and what it answered; see recording/replay_log.py."""

    @property
    def lacks_observations(self) -> bool:
        """Whether a replay could add any, or put right what an earlier version stored."""
        if self.agents:
            return any(own.lacks_observations for own in self.agents.values())
        if self.observations is not None:
            return self.replay is not None and self.first_observation is None
        has_small = self.first_observation is not None or self.last_observation is not None
        return has_small or self.ending is None

    @property
    def first_action(self) -> int:
        first = self.labels.get("first_action")
        return first if isinstance(first, int) else 0

    @property
    def is_wrapped(self) -> bool:
        """Whether its observations are a wrapper's, and not the environment's own."""
        return self.labels.get("observed") == WRAPPED or self.has_disproved_observations

    @property
    def replay_may_observe(self) -> bool:
        """Whether it lacks observations of the kind that a replay gives."""
        is_own = all(own.labels.get("observed") != WRAPPED for own in (self, *self.agents.values()))
        return is_own and self.lacks_observations

    @property
    def has_disproved_observations(self) -> bool:
        """Earlier versions stored the agent's, under the environment's names. The checksum for a
        replay shows where those differ, if it is of the same floats."""
        rows, replay = self.observations, self.replay
        if rows is None or self.first_observation is not None or not replay or "marks" in replay:
            return False
        digest = zlib.crc32(self.rewards.tobytes(), zlib.crc32(rows.tobytes()))
        return rows.dtype.kind == "f" and digest != replay.get("digest", digest)

    def to_parts(self) -> Parts:
        fields = to_stored(self)
        fields["agents"] = {name: trace.to_bytes() for name, trace in self.agents.items()}
        fields["ending"] = self.ending and to_stored(self.ending)
        return pack_in_parts({name: value for name, value in fields.items() if value is not None})

    def to_bytes(self) -> bytes:
        return b"".join(self.to_parts())

    @classmethod
    def from_bytes(cls, data: bytes, read: Callable[[bytes], Any] = unpack) -> Self:
        """`read` unpacks it, and then each agent's own."""
        fields = read(data)
        fields["agents"] = {
            name: cls.from_bytes(raw, read) for name, raw in fields["agents"].items()
        }
        if "ending" in fields:
            fields["ending"] = Ending(**from_stored(Ending, fields["ending"]))
        return cls(**from_stored(cls, fields))

    @classmethod
    def from_untrusted(cls, data: bytes) -> Self:
        """Raises InputError if it unpacks to more than an upload may."""
        allowance = Allowance()

        def read(packed: bytes) -> Any:
            allowance.spend(len(packed) // 64)  # a trace holds a copy of its agents' bytes
            return unpack_within(packed, allowance)

        return cls.from_bytes(data, read)

    def to_json(self) -> dict[str, Any]:
        return {
            "rewards": as_json(self.rewards),
            "actions": as_json(self.actions),
            "signals": as_json(self.signals),
            "observations": as_json(self.observations),
            "labels": self.labels,
            "ending": self.ending and to_stored(self.ending),
            "agents": {name: trace.to_json() for name, trace in self.agents.items()},
        }


def read_flag(value: object) -> bool | None:
    """A flag's truth; with one entry per agent, all must be true. None if it is no flag."""
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    try:
        flags = np.asarray(from_tensor(value), dtype=float)
    except (TypeError, ValueError):
        return None
    return bool(flags.all()) if flags.size and not np.isnan(flags).any() else None


def read_end_flag(value: object) -> bool:
    """`terminated` or `truncated`, also where each agent has one or RLlib's `__all__` is given."""
    if type(value) is bool:
        return value
    if isinstance(value, Mapping):
        value = value.get("__all__", list(value.values()))
    return bool(read_flag(value))


class Extremes(NamedTuple):
    """Of a scalar signal, to search by. Each step is the first at which the player shows it."""

    name: str
    min: float
    min_step: int
    max: float
    max_step: int
    last: float
    last_step: int


def list_extremes(trace: Trace, prefix: str = "") -> Iterator[Extremes]:
    """An agent's signals are named `AGENT/NAME`. Values that are not finite are left out."""
    # A reward belongs to the state that it led to.
    series = {name: (values, 0) for name, values in trace.signals.items()}
    for name, (values, first_step) in (series | {"reward": (trace.rewards, 1)}).items():
        if found := _extremes(prefix + name, values, first_step):
            yield found
    for agent, own in trace.agents.items():
        yield from list_extremes(own, f"{prefix}{agent}/")


def _extremes(name: str, values: Series, first_step: int) -> Extremes | None:
    if isinstance(values, list) or values.ndim != 1:
        return None
    steps = np.isfinite(values).nonzero()[0]
    if not len(steps):
        return None
    known = values[steps]
    low, high, last = (
        (float(known[at]), int(steps[at]) + first_step)
        for at in (known.argmin(), known.argmax(), -1)
    )
    return Extremes(name, *low, *high, *last)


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
    if isinstance(value, np.ndarray) or is_tensor(value):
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
    parts = trace.to_parts()
    for name, fields in _DISPENSABLE.items():
        if _fits(parts, for_upload):
            break
        if name == "observations":
            agents = {k: dataclasses.replace(own, **fields) for k, own in trace.agents.items()}
            fields = fields | {"agents": agents}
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
