"""Record, browse and cite the episodes of reinforcement-learning agents."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rollreel.api import add_metric, compare, export_clip, find_episodes, find_runs, summarise
    from rollreel.core.outcomes import FinishedEpisode, Outcome
    from rollreel.errors import RollreelError
    from rollreel.recording.raw import open_run
    from rollreel.recording.safety import RollreelWarning
    from rollreel.recording.vector import RecordVectorEpisodes
    from rollreel.recording.wrapper import RecordEpisodes
    from rollreel.rollout.evaluation import evaluate
    from rollreel.rollout.policies import Decision

__version__ = "0.1.0"
IS_CLIENT = Path(__file__).with_name("client.py").exists()
"""Whether this is the distribution rollreel-client, which alone ships that file."""
__all__ = [
    "Decision",
    "FinishedEpisode",
    "Outcome",
    "RecordEpisodes",
    "RecordVectorEpisodes",
    "RollreelError",
    "RollreelWarning",
    "add_metric",
    "compare",
    "evaluate",
    "export_clip",
    "find_episodes",
    "find_runs",
    "open_run",
    "summarise",
]

# Loaded on first use, so that a training script pays only for what it calls.
_HOMES = {
    "Decision": "rollout.policies",
    "FinishedEpisode": "core.outcomes",
    "Outcome": "core.outcomes",
    "RecordEpisodes": "recording.wrapper",
    "RecordVectorEpisodes": "recording.vector",
    "RollreelError": "errors",
    "RollreelWarning": "recording.safety",
    "add_metric": "api",
    "compare": "api",
    "evaluate": "rollout.evaluation",
    "export_clip": "api",
    "find_episodes": "api",
    "find_runs": "api",
    "open_run": "recording.raw",
    "summarise": "api",
}

if IS_CLIENT:
    client = importlib.import_module("rollreel.client")
    client.check_alone()


def __getattr__(name: str) -> Any:
    if name == "sb3":
        return importlib.import_module("rollreel.sb3")
    if name not in _HOMES:
        raise AttributeError(f"module 'rollreel' has no attribute {name!r}")
    if IS_CLIENT and _HOMES[name] == "api":
        raise ImportError(f"rollreel.{name} reads a library. {client.ONLY_RECORDS}")
    return getattr(importlib.import_module(f"rollreel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [name for name in __all__ if not (IS_CLIENT and _HOMES[name] == "api")]
