"""What happened at each step of an episode.

N steps have N rewards and actions, and N+1 states. Signals and observations are indexed by state.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from rollreel.episodes.ending import Ending
from rollreel.episodes.packing import Allowance, Parts, pack_in_parts, unpack, unpack_within
from rollreel.episodes.stored import from_stored, stored_names, to_stored
from rollreel.episodes.values import as_json

# An array where the steps' values are numbers of one shape, with NaN for gaps; else a list.
Series = NDArray[Any] | list[Any]


@dataclass(kw_only=True)
class Trace:
    STORED: ClassVar = stored_names(
        "rewards actions signals observations last_observation agents labels ending replay"
    )

    rewards: NDArray[np.float64]
    actions: Series
    signals: dict[str, Series] = field(default_factory=dict)
    observations: NDArray[Any] | None = None
    last_observation: NDArray[Any] | None = None
    agents: dict[str, "Trace"] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    """Names for the numbers: under "action" and "observation", a list each."""
    ending: Ending | None = None
    """Imports and traces of format 1 have none."""
    replay: dict[str, Any] | None = None
    """What the base environment was given and what it answered; see recording/tape.py."""

    @property
    def has_rewards(self) -> bool:
        """Steps that were given no reward hold zeros, and their ending has no last reward."""
        return not self.ending or self.ending.env_reward is not None or bool(self.rewards.any())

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
