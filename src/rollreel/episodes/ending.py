"""The facts of how an episode ended, from which a rule can judge it again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from rollreel.episodes.stored import stored_names
from rollreel.episodes.values import from_tensor

Cut = Literal["reset", "close", "error"]
"""What stopped an episode short of its end. Ctrl-C and the process's exit count as `close`."""
EndedBy = Literal["environment", "time limit", "wrapper", "step cap", "caller"] | Cut


@dataclass(kw_only=True)
class Ending:
    """None stands for a fact that could not be seen."""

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
