"""What a judgement would change: in the rates, and in some episodes."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rollreel.analysis.rates import Counts, Score, spread_of
from rollreel.core import units
from rollreel.core.episode import Result
from rollreel.library.evaluations import spell_places
from rollreel.library.judging.judgements import Judgement
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.stats.summaries import (
    Group,
    Measure,
    Scored,
    find_last_evaluation,
    score_selection,
)
from rollreel.library.tables import episodes
from rollreel.library.tallies import IS_WHOLE

Changes = Mapping[int, Any]
"""By an episode's number, its new outcome, or its new value of the metric."""

_SCOPE = ("env", "task", "phase")


@dataclass(frozen=True)
class RateChange:
    """Two rows of a summary."""

    run: str
    part: str
    """Which of the run's episodes, for people."""
    before: Group
    after: Group


@dataclass(frozen=True)
class Flipped:
    id: str
    run: str
    seed: str | None
    checkpoint: int | None
    was: Result | float | None
    now: Result | float | None

    @property
    def place(self) -> str:
        name = f"seed {self.seed}" if self.seed else self.id
        return name if self.checkpoint is None else f"{name} at {units.checkpoint(self.checkpoint)}"


@dataclass(frozen=True)
class Flip:
    was: Result
    now: Result
    episodes: int


@dataclass(frozen=True, kw_only=True)
class JudgingPreview:
    metric: str | None
    """None for a success rule."""
    rule: str | None
    undoes: Judgement | None
    episodes: int
    """How many it judges."""
    changed: int
    """Of those, how many get another outcome, or another value of the metric."""
    unanswered: int
    """And how many it can say nothing about."""
    is_needed: bool
    """Whether it changes anything, if only a reason or the name of a rule."""
    flips: list[Flip]
    examples: list[Flipped]
    rates: list[RateChange]
    notes: list[str]

    @property
    def headline(self) -> str:
        if not self.is_needed:
            return "Nothing would change."
        what = "outcome" if self.metric is None else self.metric
        total = units.counted(self.episodes, "episode")
        return f"The {what} of {self.changed:,} of {total} would change."

    def spell_value(self, value: Result | float | None) -> str:
        return value if isinstance(value, str) else units.number(value)

    def spell_parts(self, group: Group) -> tuple[str, str | None]:
        """The rate or mean, and its interval. Where only a range is known, that comes first."""
        spell = units.percent if self.metric is None else units.number
        ends = " to ".join(map(spell, group.interval)) if group.interval else None
        return (ends or "unknown", None) if group.value is None else (spell(group.value), ends)

    def spell(self, group: Group) -> str:
        main, ends = self.spell_parts(group)
        return f"{main} ({ends})" if ends else main


def scope_of(query: Query, run: str) -> Query:
    """Where to show a rate. That of selected failures, say, would tell nothing about the run."""
    where = tuple(each for each in query.where if each.field in _SCOPE and each.op)
    return Query(run=(run,), env=query.env, task=query.task, phase=query.phase, where=where)


def list_rate_changes(
    library: Library, scope: Query, measure: Measure, changes: Changes
) -> Iterator[RateChange]:
    """Of one run, and of its last evaluation unless that is all of it."""
    last, places = find_last_evaluation(library, scope)
    whole, at_last = (score_selection(library, each, measure) for each in (scope, last))
    parts = [("all", scope, whole)]
    if places:
        place = spell_places(places)
        name = f"last evaluation ({place})" if place else "last evaluation"
        parts = [*parts * (at_last.counts != whole.counts), (name, last, at_last)]
    for part, query, before in parts:
        after = _foresee(library, query, measure, before, changes)
        groups = (Group.of(Scored({}, score), measure) for score in (before, after))
        yield RateChange(scope.run[0], part, *groups)


def count_rules(library: Library, query: Query, among: Query | None = None) -> Counter[str | None]:
    """By rule, the outcomes on which the query's rate rests."""
    known = sa.select(episodes.c.rule, sa.func.count()).where(episodes.c.outcome != "unknown")
    with library.database.read() as connection:
        known = known.where(Selection(connection, query).counted)
        if among:
            known = known.where(Selection(connection, among).clause)
        return Counter(dict(connection.execute(known.group_by(episodes.c.rule)).all()))


def _foresee(
    library: Library, query: Query, measure: Measure, before: Score, changes: Changes
) -> Score:
    own = episodes.c.outcome if measure.is_success else measure.value
    with library.database.read() as connection:
        rows = sa.select(episodes.c.number, own).where(Selection(connection, query).counted)
        found = connection.execute(rows if measure.is_success else rows.where(IS_WHOLE))
        values = [changes.get(number, value) for number, value in found]
    if measure.is_success:
        return dataclasses.replace(before, counts=Counts(**Counter(values)))
    usual = [value for value in values if value is not None and abs(value) <= 1e100]
    spread = spread_of(len(usual), sum(usual), sum(value * value for value in usual))
    return dataclasses.replace(before, metric=spread)
