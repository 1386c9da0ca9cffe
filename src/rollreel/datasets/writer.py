"""What a format's writer does, and what a dataset for training asks of an episode."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from rollreel.backend import Backend
from rollreel.core.trace import Trace
from rollreel.core.units import counted
from rollreel.datasets.series import Values, is_blank, read_names, split
from rollreel.datasets.tables import Scratch
from rollreel.errors import InputError
from rollreel.library.records import EpisodeRecord

WRAPPERS = "a wrapper's, not the environment's own"


class Unfit(Exception):
    """The message says why the format cannot take the episode."""


class Writer(ABC):
    """It writes into `folder`, which later gets the name `target`."""

    needs_video = False

    def __init__(self, backend: Backend, scratch: Scratch, folder: Path, target: Path) -> None:
        self.backend, self.scratch, self.folder, self.target = backend, scratch, folder, target
        self.opened = ExitStack()
        self._firsts: dict[str, tuple[object, str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.opened.close()

    def can_take(self, episode: EpisodeRecord, trace: Trace | None) -> bool:
        """As far as can be told before a replay, which would otherwise be in vain."""
        try:
            read_actions(check_whole(episode, trace))
        except Unfit:
            return False
        return True

    @abstractmethod
    def add(self, index: int, episode: EpisodeRecord, trace: Trace | None) -> None:
        """Raises Unfit, or NotFoundError, before it has written anything."""

    @abstractmethod
    def finish(self) -> list[str]:
        """Returns remarks."""

    def check_alike(self, episode: EpisodeRecord, forms: dict[str, object]) -> None:
        """No episode has a better claim than another, so none is skipped for differing."""
        for what, form in forms.items():
            first, first_id = self._firsts.setdefault(what, (form, episode.id))
            if form != first:
                raise InputError(
                    f"A dataset has one kind of {what}. Episode {first_id} has {first!s:.300}, and "
                    f"{episode.id} has {form!s:.300}. Narrow the selection, as with --env or --run."
                )


@dataclass(frozen=True)
class Numbers:
    """Actions or observations, with a flat row for each step."""

    rows: Values
    names: tuple[str, ...] = ()
    """One for each number, or none."""
    is_keyed: bool = False
    """The names are the keys of a dict, as in `arm.qpos[2]`."""
    choices: tuple[str, ...] = ()
    """The names of a discrete action's values."""
    nesting: Any = None
    """The form of the observation, if it was recorded; see core/forms.py."""

    @property
    def is_choice(self) -> bool:
        return self.rows.dtype.kind in "iu" and self.rows.shape[1] == 1

    @property
    def form(self) -> str:
        names = ", ".join(self.names or self.choices)
        count = "a choice" if self.is_choice else counted(self.rows.shape[1], "number")
        return f"{count} ({names})" if names else count


def check_whole(episode: EpisodeRecord, trace: Trace | None) -> Trace:
    if trace is None or not len(trace.rewards):
        raise Unfit("It has no steps.")
    if episode.ended in ("interrupted", "error"):
        raise Unfit("It was cut short, by an error or an interruption.")
    if trace.agents:
        raise Unfit("It has several agents, which only Parquet can hold.")
    return trace


def read_actions(trace: Trace) -> Numbers:
    if is_blank(trace.actions):
        raise Unfit("Its actions were not recorded.")
    columns = split("", trace.actions)
    rows = np.stack(list(columns.values()), axis=1) if columns else np.array([None])
    if rows.dtype.hasobject:
        raise Unfit("Its actions are text, or too large.")
    if len(rows) != len(trace.rewards):
        raise Unfit("Some of its actions were not recorded.")
    check_finite(rows, "actions")
    if all(name.startswith(".") for name in columns):
        return Numbers(rows, tuple(name[1:] for name in columns), is_keyed=True)
    if Numbers(rows).is_choice:
        names = () if trace.first_action else trace.labels.get("action") or ()
        return Numbers(rows, choices=tuple(map(str, names)))
    return Numbers(rows, tuple(read_names(trace, "action", rows.shape[1])))


def read_observations(trace: Trace, states: int) -> Numbers | None:
    """Of the first states. None if they are pictures, or were never given."""
    if trace.observations is None:
        if trace.first_observation is None and trace.last_observation is None:
            return None
        raise Unfit("Its observations were not kept, and no replay has brought them back.")
    rows = trace.observations[:states].reshape(states, -1)
    if states > len(trace.rewards) and np.isnan(rows[-1]).all():
        raise Unfit("The observation after its last step is unknown.")
    check_finite(rows, "observations")
    names = tuple(read_names(trace, "observation", rows.shape[1]))
    is_keyed = not trace.is_wrapped and any(name.endswith("[0]") for name in names)
    return Numbers(rows, names, is_keyed, nesting=None if trace.is_wrapped else trace.last_form)


def describe_observations(observations: Numbers | None, trace: Trace) -> str:
    if observations is None:
        return "none"
    return observations.form + f", which are {WRAPPERS}" * trace.is_wrapped


def check_finite(values: Values, what: str) -> None:
    if not np.isfinite(values).all():
        raise Unfit(f"Some of its {what} are missing, NaN or infinite.")


def explain_unfilmed(episode: EpisodeRecord) -> str:
    video = episode.video
    return "" if video.state == "ready" else video.cause or "It could not be replayed."


def read_flags(episode: EpisodeRecord, trace: Trace) -> tuple[bool | None, bool | None]:
    """`terminated` and `truncated` of the last step."""
    if trace.ending:
        return trace.ending.terminated, trace.ending.truncated
    if episode.ended in ("terminated", "truncated"):
        return episode.ended == "terminated", episode.ended == "truncated"
    return None, None
