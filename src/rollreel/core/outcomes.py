"""What a rule is given of an episode, and what it answers."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel.core.episode import RESULTS, Result
from rollreel.core.trace import Ending, Series, Trace
from rollreel.core.values import as_number
from rollreel.errors import InputError


@dataclass(kw_only=True)
class FinishedEpisode:
    """An episode that has just ended, with rewards and observation as before any wrapper."""

    env: str | None
    seed: int | None
    return_: float
    length: int
    observation: Any
    """The last one."""
    info: Mapping[str, Any]
    """The last step's."""
    rewards: NDArray[np.float64]
    actions: Series
    ending: Ending
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """Those that it has so far. A key of the info goes before one of them."""
    agents: Mapping[str, float] = field(default_factory=dict)
    """Each agent's return, where there are several."""
    read_trace: Callable[[], Trace | None] = field(default=lambda: None, repr=False)

    @functools.cached_property
    def trace(self) -> Trace | None:
        """Its `signals` and `observations` step by step, as far as they were kept."""
        return self.read_trace()

    @property
    def terminated(self) -> bool | None:
        return self.ending.terminated

    @property
    def truncated(self) -> bool | None:
        return self.ending.truncated

    @property
    def last_reward(self) -> float:
        return math.nan if self.ending.env_reward is None else self.ending.env_reward


@dataclass
class Outcome:
    """How an episode went, as an outcome function may answer.

    Args:
        outcome: "success", "failure" or "unknown"; or True, False or None.
        reason: A few words on why, to group and filter by.
        metrics: Numbers to store with the episode.
    """

    outcome: Result | bool | None
    reason: str | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.outcome = as_result(self.outcome)


def as_result(value: object) -> Result:
    if value is None:
        return "unknown"
    if isinstance(value, str) and value in RESULTS:
        return value
    if (flag := value if type(value) is bool else as_number(value)) in (0, 1):
        return "success" if flag else "failure"
    raise InputError(
        f"{value!r} is not an outcome. Give True, False, None, 'success', 'failure' or 'unknown'; "
        "to add a reason, give rollreel.Outcome(True, reason='blue_win')."
    )


def as_outcome(answer: Any) -> Outcome:
    """An outcome function's answer: an outcome alone, or with a reason and metrics."""
    if isinstance(answer, Outcome):
        return answer
    if isinstance(answer, Mapping):
        return Outcome(**answer)
    return Outcome(*answer) if isinstance(answer, tuple) else Outcome(answer)
