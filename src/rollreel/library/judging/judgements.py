"""The history: each rule or metric that was applied to a run, and what it did to an episode."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from rollreel.core.units import counted
from rollreel.errors import ConflictError, NotFoundError
from rollreel.library.database import has_id
from rollreel.library.judging.patches import Patch, Row
from rollreel.library.library import Library
from rollreel.library.query import FACETS, Query
from rollreel.library.run_selection import select_runs
from rollreel.library.selection import Selection
from rollreel.library.tables import episodes, judgements, patches, runs

State = Literal["applying", "applied", "undoing", "undone"]
"""The first and the third last if its process is stopped."""

_LATEST_FIRST = (
    sa.select(judgements, runs.c.name.label("run")).join(runs).order_by(judgements.c.number.desc())
)
STANDING = _LATEST_FIRST.where(judgements.c.state != "undone")


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """In one run. Where it covered several, they share its id."""

    id: str
    run: str
    metric: str | None
    """None for a success rule."""
    rule: str | None
    """The expression or function. None for values that were given."""
    selection: str
    """Its conditions besides the run."""
    author: str
    created_at: datetime
    state: State
    episodes: int
    unanswered: int
    changed: int
    undone_by: str | None
    undone_at: datetime | None

    @property
    def subject(self) -> str:
        return spell_subject(self.metric, self.rule)

    @property
    def effect(self) -> str:
        noun, gap = ("outcome", "unknown") if self.metric is None else ("value", "without one")
        changed = f"{self.changed:,} of {counted(self.episodes, noun)} changed"
        return f"{changed}, {self.unanswered:,} {gap}" if self.unanswered else changed

    def describe(self) -> str:
        where = f" where {self.selection}" if self.selection else ""
        return f"{self.subject}{where}, by {self.author} on {self.created_at:%Y-%m-%d %H:%M} UTC"


@dataclass(frozen=True)
class EpisodeJudgement:
    judgement: Judgement
    was: Patch
    now: Patch


def spell_subject(metric: str | None, rule: str | None) -> str:
    if metric is None:
        return f"success = {rule}"
    return f"{metric} = {rule or 'given values'}"


def spell_selection(query: Query) -> str:
    facets = (f"{name}={v}" for name in FACETS if name != "run" for v in getattr(query, name))
    return ", ".join([*facets, *map(str, query.where)])


def read_judgement(row: Row) -> Judgement:
    return Judgement(**{name: getattr(row, name) for name in Judgement.__annotations__})


def list_judgements(library: Library, run_id: str) -> list[Judgement]:
    """The latest first."""
    with library.database.read() as connection:
        rows = connection.execute(_LATEST_FIRST.where(judgements.c.run_id == run_id))
        return list(map(read_judgement, rows))


def list_episode_judgements(library: Library, episode_id: str) -> list[EpisodeJudgement]:
    """Those that changed it, the oldest first."""
    number = sa.select(episodes.c.number).where(has_id(episodes, episode_id)).scalar_subquery()
    own = _LATEST_FIRST.add_columns(*patches.c["was", "now"]).join(patches)
    with library.database.read() as connection:
        rows = connection.execute(own.where(patches.c.episode == number)).all()
    return [
        EpisodeJudgement(read_judgement(row), Patch.from_json(row.was), Patch.from_json(row.now))
        for row in reversed(rows)
    ]


def find_latest(connection: sa.Connection, run_id: str) -> Row | None:
    """Of those that are not undone."""
    return connection.execute(STANDING.where(judgements.c.run_id == run_id).limit(1)).first()


def find_undoable(connection: sa.Connection, query: Query) -> list[Row]:
    """The latest judgement of any selected episode: its row in each of the query's runs."""
    chosen = standing = STANDING.where(select_runs(connection, query))
    if conditions := spell_selection(query):
        # What was judged for being a failure may be none now, so the same conditions find it too.
        own = sa.select(patches).join(episodes).where(patches.c.judgement == judgements.c.number)
        touches = own.where(Selection(connection, query).clause).correlate(judgements).exists()
        chosen = standing.where((judgements.c.selection == conditions) | touches)
    if not (latest := connection.execute(chosen.limit(1)).first()):
        raise NotFoundError("There is nothing to undo: these episodes are as they were recorded.")
    rows = list(connection.execute(standing.where(judgements.c.id == latest.id)))
    for row in rows:
        if (later := find_latest(connection, row.run_id)) and later.number > row.number:
            raise ConflictError(
                f"The run {row.run!r} has a later judgement, which must be undone first: "
                f"{read_judgement(later).describe()}."
            )
    return rows
