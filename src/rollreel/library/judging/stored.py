"""A stored episode as a rule would have seen it when it ended, and what a rule makes of it."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from rollreel.core.episode import Result
from rollreel.core.expressions import name_series
from rollreel.core.forms import Keys, rebuild
from rollreel.core.outcomes import FinishedEpisode, as_outcome, as_result
from rollreel.core.rules import Rule, decide, tells_why
from rollreel.core.steps import StepSeries, replay_may_bring
from rollreel.core.trace import Ending, Trace, read_flag
from rollreel.core.values import as_metrics, clean_text
from rollreel.errors import suggest
from rollreel.library.database import in_chunks
from rollreel.library.expressions import list_offered
from rollreel.library.jobs import HAS_RECIPE
from rollreel.library.judging.patches import PATCHED, Patch, Row, Ruling
from rollreel.library.library import Library
from rollreel.library.tables import episodes, judgements, patches, traces
from rollreel.library.tallies import IS_WHOLE

Function = Callable[[FinishedEpisode], Any]

SHOWN = (*PATCHED, *episodes.c["seed", "checkpoint", "video_state", "is_window"])
"""The columns that a preview needs."""
_FIRST_PATCH = (
    sa.select(patches.c.was)
    .join(judgements)
    .where(patches.c.episode == episodes.c.number, judgements.c.metric.is_(None))
    .order_by(patches.c.judgement)
    .limit(1)
    .correlate(episodes)
)
_ROWS = sa.select(
    *SHOWN,
    *episodes.c["env", "return", "length", "ended", "agents"],
    IS_WHOLE.label("is_whole"),
    HAS_RECIPE.label("has_recipe"),
    _FIRST_PATCH.label("recorded"),
    traces.c.data,
).outerjoin(traces)
_FLAGS = {"terminated": (True, None), "truncated": (False, True)}


class LackError(Exception):
    """Something that a rule needs was not stored."""

    def __init__(self, name: str) -> None:
        super().__init__(f"it has no {name}")


class StoredEpisode:
    def __init__(self, row: Row) -> None:
        self.row = row

    @cached_property
    def trace(self) -> Trace | None:
        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
            return self.row.data and Trace.from_bytes(self.row.data)
        return None

    @cached_property
    def finished(self) -> FinishedEpisode:
        """What was not stored is NaN or None, of which an expression makes no outcome."""
        row, trace = self.row, self.trace
        steps = trace or Trace(rewards=np.empty(0), actions=[])
        return_, length = getattr(row, "return"), row.length
        if ending := steps.ending:
            ending = dataclasses.replace(ending, info=_with_arrays(ending.info))
            length = len(steps.rewards)
            # Of an infinite reward, only the trace tells.
            if return_ is None and length:
                return_ = sum(steps.rewards.tolist())
            if ending.env_reward is None and length and math.isinf(steps.rewards[-1]):
                ending.env_reward = float(steps.rewards[-1])
        else:
            terminated, truncated = _FLAGS.get(row.ended, (None, None))
            ending = Ending(terminated=terminated, truncated=truncated)
        return FinishedEpisode(
            env=row.env,
            seed=row.seed and int(row.seed),
            return_=math.nan if return_ is None else return_,
            length=length if length is not None else math.nan,  # type: ignore[arg-type]
            observation=_rebuild_observation(steps),
            info=ending.info,
            rewards=steps.rewards,
            actions=steps.actions,
            ending=ending,
            params=dict(row.params),
            metrics=dict(row.metrics),
            agents={name: math.nan if n is None else n for name, n in row.agents.items()},
            read_trace=lambda: trace,
        )

    def give_to(self, function: Function) -> Any:
        """A function would take a NaN or an empty info for a fact, so asking for one raises."""
        episode, trace = self.finished, self.trace
        is_stored = {
            "return_": (trace and trace.ending) or getattr(self.row, "return") is not None,
            "length": not math.isnan(episode.length),
            "observation": trace and trace.last_form,
            **dict.fromkeys(["rewards", "actions"], trace),
            **dict.fromkeys(["info", "ending", "last_reward"], trace and trace.ending),
            **{name: getattr(episode, name) is not None for name in _FLAGS},
        }
        lacking = {name for name, is_there in is_stored.items() if not is_there}
        return function(_Partial(episode, lacking) if lacking else episode)  # type: ignore[arg-type]

    def needs_replay(self, cause: str) -> bool:
        """Whether a replay may bring what the rule lacks."""
        if not (self.trace and self.row.has_recipe):
            return False
        if cause == str(LackError("observation")):
            return self.trace.replay_may_observe and not self.trace.agents
        name = cause.partition(" has no ")[2]
        return bool(name) and replay_may_bring(self.trace, [name_series(name)])

    def judge(self, rule: Rule) -> Patch:
        """Raises LackError, or whatever the rule does."""
        if rule.series and not self.trace:
            raise LackError("trace")
        self._watch(rule.flag)
        said = as_outcome(rule.judge(self.finished))
        said = dataclasses.replace(said, reason=said.reason or self._recall(said.outcome))
        outcome, _ = decide(self.finished, dataclasses.replace(rule, judge=lambda _: said))
        reason = None if outcome.reason is None else clean_text(outcome.reason)
        ruling = Ruling(as_result(outcome.outcome), reason, clean_text(rule.name))
        metrics = as_metrics(outcome.metrics)
        return Patch(ruling, metrics, frozenset(map(clean_text, outcome.metrics)) - metrics.keys())

    def _recall(self, outcome: Result | bool | None) -> str | None:
        """The reason that it was recorded with, if that tells why and the outcome is the same."""
        first = self.row.recorded and Patch.from_json(self.row.recorded).ruling
        recorded = first or Ruling.of(self.row)
        is_same = recorded.outcome == outcome != "unknown"
        return recorded.reason if is_same and tells_why(recorded.rule) else None

    def _watch(self, flag: str | None) -> None:
        """Live, a rule's flag is watched even if it holds numbers. Its signal tells the same."""
        ending = self.finished.ending
        if self.trace and flag in self.trace.signals and flag in ending.info:
            flags = [read_flag(each) for each in self.trace.signals[flag]]
            if any(each is not None for each in flags):
                first = next((step for step, each in enumerate(flags) if each and step), None)
                ending.first_true.setdefault(flag, first)


class _Partial:
    def __init__(self, episode: FinishedEpisode, lacking: set[str]) -> None:
        self._episode, self._lacking = episode, lacking

    def __getattr__(self, name: str) -> Any:
        if name in self._lacking:
            raise LackError(name.strip("_"))
        return getattr(self._episode, name)


class _Lost:
    """A part of an observation that was not kept, such as a picture. Any use of it raises."""

    def __init__(self, keys: Keys) -> None:
        self._name = ".".join(map(str, ["observation", *keys]))

    def _refuse(self, *_: Any) -> Any:
        raise LackError(self._name)

    __getattr__ = __getitem__ = __len__ = __eq__ = __hash__ = __repr__ = _refuse


def _rebuild_observation(trace: Trace) -> Any:
    """Without its form, it only serves for a known environment's reasons."""
    if trace.last_form is None or trace.last_observation is None:
        return None if trace.is_wrapped else trace.last_observation
    return rebuild(trace.last_form, trace.last_observation, _Lost)


def read_stored(library: Library, numbers: Sequence[int]) -> Iterator[StoredEpisode]:
    """A few traces in memory at a time, and no transaction open for long."""
    for some in in_chunks(numbers, 500):
        rows = _ROWS.where(episodes.c.number.in_(some)).order_by(episodes.c.number)
        with (
            library.database.read() as connection,
            connection.execute(rows.execution_options(yield_per=16)) as found,
        ):
            yield from map(StoredEpisode, found)


def suggest_name(name: str, sample: Iterator[StoredEpisode]) -> str:
    """A sentence on a name for which none of these episodes had a value."""
    whole, partial, facts = set[str](), set[str](), {"return", "length"}
    for stored in sample:
        episode = stored.finished
        facts |= {*episode.info, *episode.metrics, *episode.params}
        if stored.trace:
            steps = StepSeries(stored.trace)
            whole |= {*list_offered([each for each in steps.series if "(" not in each])}
            partial |= {*list_offered(steps.names)}
    if name_series(name) in whole:
        return f"It has a value at each step. Write max({name}), last({name}) or ever({name} > 0)."
    if name in partial:
        return f"It was not kept at each step. Its last value may have been: last({name})."
    if name in facts:
        return f"It has one value for an episode. Write {name} outside the functions."
    return suggest(name, partial | facts)


def _with_arrays(info: dict[str, Any]) -> dict[str, Any]:
    """An array was stored as a list."""
    restored = dict(info)
    for key, value in info.items():
        with contextlib.suppress(ValueError):
            if isinstance(value, list) and (numbers := np.array(value)).dtype.kind in "biuf":
                restored[key] = numbers
    return restored
