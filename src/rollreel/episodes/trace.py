"""What happened at each step of an episode.

N steps have N rewards and actions, and N+1 states. Signals and observations are indexed by state.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rollreel.episodes.packing import pack, unpack
from rollreel.episodes.values import as_json

# An array where the steps' values are numbers of one shape, with NaN for gaps; else a list.
Series = NDArray[Any] | list[Any]


@dataclass(kw_only=True)
class Trace:
    rewards: NDArray[np.float64]
    actions: Series
    signals: dict[str, Series] = field(default_factory=dict)
    observations: NDArray[Any] | None = None
    last_observation: NDArray[Any] | None = None
    agents: dict[str, "Trace"] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    """Names for the numbers: under "action" and "observation", a list each."""
    replay: dict[str, Any] | None = None
    """What the base environment was given and what it answered; see recording/tape.py."""

    def to_bytes(self) -> bytes:
        agents = {name: trace.to_bytes() for name, trace in self.agents.items()}
        present = {name: value for name, value in vars(self).items() if value is not None}
        return pack(present | {"agents": agents})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        fields = unpack(data)
        fields["agents"] = {name: cls.from_bytes(raw) for name, raw in fields["agents"].items()}
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        return {
            "rewards": as_json(self.rewards),
            "actions": as_json(self.actions),
            "signals": as_json(self.signals),
            "observations": as_json(self.observations),
            "labels": self.labels,
            "agents": {name: trace.to_json() for name, trace in self.agents.items()},
        }
