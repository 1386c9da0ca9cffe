"""Record, browse and cite the episodes of reinforcement-learning agents."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rollreel.episodes.finished import FinishedEpisode, Outcome
    from rollreel.errors import RollreelError
    from rollreel.rollout.policies import Decision

__all__ = ["Decision", "FinishedEpisode", "Outcome", "RollreelError"]

# Loaded on first use, so that a training script pays only for what it calls.
_HOMES = {
    "Decision": "rollout.policies",
    "FinishedEpisode": "episodes.finished",
    "Outcome": "episodes.finished",
    "RollreelError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rollreel' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rollreel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
