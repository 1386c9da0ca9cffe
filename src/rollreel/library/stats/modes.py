"""The failure modes of a selection."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.modes import (
    FEWEST_FAILURES,
    FailedEpisode,
    Grouping,
    Mode,
    Verdict,
    group_failures,
)
from rollreel.core.parsing import Condition
from rollreel.core.trace import Trace, list_extremes
from rollreel.library.database import in_chunks
from rollreel.library.episodes import at_snapshot
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.stats.totals import count_groups
from rollreel.library.tables import episodes, traces

_MOST_ENVS = 20
_MOST_KEPT = 16
_COLUMNS = ("number", "id", "return", "length", "metrics")


@dataclass(frozen=True)
class EnvFailures:
    env: str | None
    failures: int


@dataclass(frozen=True)
class FailureModes:
    """The modes of one environment: the one with most failures among `envs`."""

    env: str | None
    envs: list[EnvFailures]
    failures: int
    examined: int
    """Fewer than `failures` where a sample was grouped. The modes hold only these."""
    verdict: Verdict
    features: list[str]
    modes: list[Mode]
    unsearched: int
    """The failures, of any environment, that lack what an expression names."""


def find_modes(library: Library, query: Query) -> FailureModes:
    """Environments' numbers mean different things, so one is grouped at a time."""
    query = at_snapshot(library, only_failures(query))
    envs, unsearched = count_failures_by_env(library, query), count_unsearched(library, query)
    first = envs[0] if envs else EnvFailures(None, 0)
    query = query.narrowed("env", first.env)
    found, examined = _group(library, query, (first.failures, _lowest_id(library, query)))
    failures = max(first.failures, examined)
    return FailureModes(
        first.env, envs, failures, examined, found.verdict, found.features, found.modes, unsearched
    )


@functools.lru_cache(_MOST_KEPT)
def _group(library: Library, query: Query, _members: object) -> tuple[Grouping, int]:
    """Kept, since each episode of a mode asks again. `_members` changes when a run is archived
    or deleted, which a snapshot does not tell, also if a run of the same size takes its place."""
    endings = list(_sample(library, query))
    return group_failures(endings), len(endings)


def _lowest_id(library: Library, query: Query) -> str | None:
    with library.database.read() as connection:
        chosen = sa.select(episodes.c.id).where(Selection(connection, query).clause)
        return connection.scalars(chosen.order_by(episodes.c.id).limit(1)).first()


def only_failures(query: Query) -> Query:
    if not query.outcome or "failure" in query.outcome:
        return query.replace(outcome=("failure",))
    return query.replace(where=(*query.where, Condition("outcome", "=", "failure")))


def count_failures_by_env(library: Library, query: Query) -> list[EnvFailures]:
    groups = count_groups(library, only_failures(query), "env", _MOST_ENVS)
    return [
        EnvFailures(None if each.value is None else str(each.value), each.counts.total)
        for each in groups
    ]


def _sample(library: Library, query: Query) -> Iterator[FailedEpisode]:
    """Ids are random, so the lowest are a fair sample, and the same one on every load."""
    with library.database.read() as connection:
        selection = Selection(connection, query)
        facts = (selection.column(name).label(name) for name in ("reason", "video"))
        chosen = sa.select(*episodes.c[_COLUMNS], *facts)
        chosen = chosen.where(selection.clause).order_by(episodes.c.id)
        rows = connection.execute(chosen.limit(limits.MAX_GROUPED_FAILURES)).all()
        read = 0
        for count, (row, data) in enumerate(_with_traces(connection, list(rows)), 1):
            yield _ending(row, Trace.from_bytes(data) if data else None)
            read += len(data or b"")
            if read > limits.MAX_GROUPED_TRACE_BYTES and count >= FEWEST_FAILURES:
                return


def _with_traces(
    connection: sa.Connection, rows: list[sa.Row[Any]]
) -> Iterator[tuple[sa.Row[Any], bytes | None]]:
    """A few at a time, as a trace may be large."""
    for some in in_chunks(rows, FEWEST_FAILURES):
        own = sa.select(traces).where(traces.c.episode.in_([row.number for row in some]))
        found = {each.episode: each.data for each in connection.execute(own)}
        yield from ((row, found.get(row.number)) for row in some)


def _ending(row: sa.Row[Any], trace: Trace | None) -> FailedEpisode:
    """Metrics and signals stand in where there is no small observation."""
    state = row.metrics
    if trace:
        state = _last_observation(trace) or _last_signals(trace) | row.metrics
    features = state | {"length": row.length, "return": getattr(row, "return")}
    return FailedEpisode(row.id, features, row.reason, is_filmed=row.video == "ready")


def _last_observation(trace: Trace) -> dict[str, float]:
    if trace.last_observation is None:
        return {
            f"{agent}/{name}": value
            for agent, own in trace.agents.items()
            for name, value in _last_observation(own).items()
        }
    values = trace.last_observation.astype(float).ravel().tolist()
    names = list(map(str, trace.labels.get("observation") or ()))
    if len(names) != len(values) or len({*names, "length", "return"}) != len(names) + 2:
        names = [f"observation {at}" for at in range(len(values))]
    return dict(zip(names, values, strict=True))


def _last_signals(trace: Trace) -> dict[str, float]:
    return {each.name: each.last for each in list_extremes(trace)}
