"""The failure modes of a selection."""

from dataclasses import dataclass

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.modes import (
    FailedEpisode,
    Grouping,
    Mode,
    Verdict,
    group_failures,
)
from rollreel.core.parsing import Condition
from rollreel.library.descriptions import Describer, OutOfTime, read_version
from rollreel.library.episodes import at_snapshot
from rollreel.library.library import Library
from rollreel.library.matches import count_unsearched
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.stats.totals import count_groups
from rollreel.library.step_cache import Progress
from rollreel.library.tables import episodes

_MOST_ENVS = 20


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
    """Fewer than `failures` only past the limit, where a sample was grouped."""
    verdict: Verdict
    features: list[str]
    modes: list[Mode]
    apart: list[str]
    """The failures in no mode, as they lack what tells the modes apart."""
    left_out: list[str]
    """What was not compared in full, as too many lack it."""
    unsearched: int
    """The failures, of any environment, that lack what an expression names."""


def find_modes(library: Library, query: Query, describer: Describer | None = None) -> FailureModes:
    """Environments' numbers mean different things, so one is grouped at a time."""
    query = only_failures(query).replace(sort="-date", like=None, group="outcome", limit=None)
    query = at_snapshot(library, query)
    envs, unsearched = count_failures_by_env(library, query), count_unsearched(library, query)
    first = envs[0] if envs else EnvFailures(None, 0)
    query = query.narrowed("env", first.env)
    with library.database.read() as connection:
        chosen = sa.select(episodes.c.id).where(Selection(connection, query).clause)
        # A snapshot does not tell that a run was archived or deleted, or another took its place.
        members = first.failures, connection.scalar(chosen.order_by(episodes.c.id).limit(1))
        version = read_version(connection, query.as_of)
    # Kept, since each episode of a mode asks again.
    found, examined = library.descriptions.recall(
        (query, members), version, lambda: _group(library, query, describer or Describer(library))
    )
    failures = max(first.failures, examined)
    return FailureModes(first.env, envs, failures, examined, unsearched=unsearched, **vars(found))


def prepare_modes(library: Library, query: Query, seconds: float = 3) -> Progress:
    """Describe the failures for about so long. Call it again until all is done."""
    describer = Describer(library, seconds)
    try:
        find_modes(library, query, describer)
    except OutOfTime:
        total = max((each.failures for each in count_failures_by_env(library, query)), default=0)
        done = len(describer.done)
        return Progress(done, max(min(total, limits.MAX_GROUPED_FAILURES), done + 1))
    return Progress(0, 0)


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


def _group(library: Library, query: Query, describer: Describer) -> tuple[Grouping, int]:
    """Ids are random, so past the limit the lowest are a fair sample, and always the same."""
    with library.database.read() as connection:
        selection = Selection(connection, query)
        facts = (selection.column(name).label(name) for name in ("reason", "video"))
        chosen = sa.select(*episodes.c["number", "id"], *facts).where(selection.clause)
        rows = connection.execute(chosen.order_by(episodes.c.id).limit(limits.MAX_GROUPED_FAILURES))
        # In the order of their numbers, as the cache has them.
        numbers = {
            FailedEpisode(id, reason, video == "ready"): number
            for number, id, reason, video in sorted(rows)
        }
    found = group_failures([*numbers], lambda some: describer.describe([numbers[e] for e in some]))
    return found, len(numbers)
