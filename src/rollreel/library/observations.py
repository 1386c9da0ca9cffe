"""Bringing missing observations back by replay: which episodes, their jobs, and what stays missing.

An episode that a job is to replay has a row in `wanted_observations`. Ingest deletes that when the
observations arrive, or gives it the failure, after which only a retry asks for the episode again.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, new_id
from rollreel.core.steps import replay_may_bring
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.library.database import in_chunks
from rollreel.library.jobs import (
    HAS_RECIPE,
    IS_OPEN,
    Job,
    Replayable,
    Runtime,
    insert_job,
    place_replay,
    retry_key,
)
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Clause, Selection
from rollreel.library.tables import episodes, jobs, recipes, traces
from rollreel.library.tables import wanted_observations as wanted

_POSTGRES_LOCK = 0x6F627376
_IS_OWN = wanted.c.episode == episodes.c.number
_IS_WAITING = wanted.c.failure.is_(None)
_MAY_LACK = episodes.c.is_observed.is_not(True) & HAS_RECIPE

Chosen = Query | Sequence[str]
"""A selection, or the ids of up to a page of episodes."""

_NO_RECIPE = "They were stored without what a replay needs. Record with keep_observations=True."
_NOT_TRIED = "No replay has got to them."
_OTHER_LACK = "They lack something that the expression names, and that no replay brings."


@dataclass(frozen=True)
class ObservationReceipt:
    """How many episodes are newly asked for, and the ids of their jobs."""

    queued: int
    jobs: list[str]


@dataclass(frozen=True)
class Unobserved:
    """What a selection still lacks."""

    jobs: list[str]
    """The unfinished ones that are to replay some of it."""
    causes: dict[str, int]
    """How many episodes for each, the commonest first."""
    failed_jobs: list[str]
    """Those whose retry would try the failures again."""


def count_replayable(library: Library, query: Query) -> int:
    """How many episodes `request_observations` would queue, if that is within its limit."""
    with library.database.read() as connection:
        lacking, helped = _select_lacking(connection, query)
        chosen = lacking & helped & _is_free(~_IS_WAITING | IS_OPEN)
        return connection.scalar(sa.select(sa.func.count(episodes.c.number)).where(chosen)) or 0


def request_observations(
    library: Library, query: Chosen, worker_id: str | None = None
) -> ObservationReceipt:
    """Queue a search's unsearched episodes, or else the selected ones, if they lack observations,
    can be replayed, and neither wait for that nor have failed at it."""
    most, is_free = limits.MAX_REPLAYED_EPISODES, _is_free(~_IS_WAITING | IS_OPEN)
    # Apart from the writing, which a long search would hold up.
    with library.database.read() as connection:
        chosen = sa.and_(*_select_lacking(connection, query), is_free)
        numbers = connection.scalars(sa.select(episodes.c.number).where(chosen).limit(most + 1))
        if len(found := numbers.all()) > most:
            raise InputError(
                f"At most {most:,} episodes can be replayed at once. Choose a run or a checkpoint."
            )
    selection = str(query) if isinstance(query, Query) else None
    return _queue(library, found, is_free, selection, worker_id=worker_id)


def retry_observations(library: Library, job: Job) -> ObservationReceipt:
    """What an ended job left, its failures included."""
    with library.database.read() as connection:
        left = connection.scalars(sa.select(wanted.c.episode).where(wanted.c.job_id == job.id))
        numbers = left.all()
    return _queue(library, numbers, _is_free(_IS_WAITING & IS_OPEN), job.spec["selection"], job)


def find_unobserved(library: Library, query: Chosen) -> Unobserved:
    """Of a search's unsearched episodes, or else of the selected ones that may lack some."""
    with library.database.read() as connection:
        chosen, helped = _select_lacking(connection, query)
        rows = (
            sa.select(wanted.c.job_id).join(jobs).join(episodes, _IS_OWN).where(chosen).distinct()
        )
        waiting = connection.scalars(rows.where(_IS_WAITING, IS_OPEN)).all()
        failures = sa.select(wanted.c.failure, wanted.c.job_id).join(jobs)
        failures = failures.where(_IS_OWN, ~_IS_WAITING).order_by(jobs.c.created_at.desc()).limit(1)
        failure, job_id = (
            failures.with_only_columns(column).correlate(episodes).scalar_subquery()
            for column in failures.selected_columns
        )
        other = sa.case((episodes.c.is_observed, 2), (~HAS_RECIPE, 0), (helped, 1), else_=2)
        each = sa.select(failure.label("failure"), job_id.label("job"), other.label("other"))
        kinds = each.select_from(episodes).where(chosen).subquery().c
        causes, failed = Counter[str](), set()
        for row in connection.execute(sa.select(*kinds, sa.func.count()).group_by(*kinds)):
            causes[row.failure or (_NO_RECIPE, _NOT_TRIED, _OTHER_LACK)[row.other]] += row[-1]
            failed |= {row.job} - {None}
    return Unobserved(sorted(waiting), dict(causes.most_common()), sorted(failed))


def list_waiting(library: Library, job_id: str, size: int) -> Iterator[list[int]]:
    """The numbers of the episodes that a job has yet to replay, so many at a time."""
    rows = sa.select(wanted.c.episode).where(wanted.c.job_id == job_id, _IS_WAITING)
    with library.database.read() as connection:
        return in_chunks(connection.scalars(rows.order_by(wanted.c.episode)).all(), size)


def get_waiting(library: Library, job_id: str, numbers: Collection[int]) -> dict[str, Replayable]:
    """By id, those of them that still wait."""
    rows = sa.select(episodes.c.id, recipes.c.recipe, traces.c.data, episodes.c.origin)
    rows = rows.select_from(episodes).join(recipes).join(traces).join(wanted, _IS_OWN)
    own = wanted.c.job_id == job_id, wanted.c.episode.in_(numbers), _IS_WAITING, HAS_RECIPE
    with library.database.read() as connection:
        return {
            id: Replayable(recipe, trace, origin == "upload")
            for id, recipe, trace, origin in connection.execute(rows.where(*own))
        }


def count_failures(library: Library, job_id: str) -> int:
    failed = sa.select(sa.func.count()).where(wanted.c.job_id == job_id, ~_IS_WAITING)
    with library.database.read() as connection:
        return connection.scalar(failed) or 0


def list_failures(library: Library, job_id: str, limit: int) -> dict[str, str]:
    """The causes, by the episodes' ids."""
    rows = sa.select(episodes.c.id, wanted.c.failure).join(wanted, _IS_OWN)
    rows = rows.where(wanted.c.job_id == job_id, ~_IS_WAITING).order_by(wanted.c.episode)
    with library.database.read() as connection:
        return {row.id: row.failure for row in connection.execute(rows.limit(limit))}


def _select_lacking(connection: sa.Connection, query: Chosen) -> tuple[Clause, Clause]:
    """The episodes that lack something, and those among them for which it may be observations."""
    lacks = _MAY_LACK | episodes.c.is_observed.is_(False)
    if not isinstance(query, Query):
        return episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, query))) & lacks, sa.true()
    if not (selection := Selection(connection, query)).searches:
        return selection.clause & lacks, sa.true()
    # The episodes of one run and environment name their observations alike, so one tells for all.
    names = {each.name for search in selection.searches for each in search.tree.find("series")}
    kind = episodes.c.run_id, sa.func.coalesce(episodes.c.env, "")
    latest = sa.select(sa.func.max(episodes.c.number)).where(selection.unsearched, _MAY_LACK)
    numbers = latest.group_by(*kind).correlate(None)
    samples = sa.select(*kind, traces.c.data).join(traces).where(episodes.c.number.in_(numbers))
    helped = [
        (run_id, env)
        for run_id, env, data in connection.execute(samples.execution_options(yield_per=16))
        if replay_may_bring(Trace.from_bytes(data), names)
    ]
    return selection.unsearched, sa.tuple_(*kind).in_(helped)


def _is_free(holds: Clause) -> Clause:
    """Whether an episode can be replayed for its observations, and has no such row."""
    rows = sa.select(wanted.c.episode).join(jobs).where(_IS_OWN, holds)
    return _MAY_LACK & ~rows.correlate(episodes).exists()


def _queue(
    library: Library,
    numbers: Sequence[int],
    is_free: Clause,
    selection: str | None,
    retry_of: Job | None = None,
    *,
    worker_id: str | None = None,
) -> ObservationReceipt:
    """A job for each runtime."""
    receipt = ObservationReceipt(0, [])
    with library.database.write() as connection:
        if not library.database.is_sqlite:  # or two clicks would both find them free
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        for (runtime, portable), rows in _group(connection, numbers, is_free).items():
            run_ids = {row.run_id for row in rows}
            job = insert_job(
                library,
                connection,
                runtime,
                id=new_id(),
                kind="observations",
                run_id=run_ids.pop() if len(run_ids) == 1 else None,
                total=len(rows),
                spec={"selection": selection, "portable": portable},
                worker_id=worker_id,
                retry_of=[*retry_of.retry_of, retry_of.id] if retry_of else [],
                key=retry_key(retry_of) if retry_of else None,
            )
            asked = [{"job_id": job.id, "episode": row.number} for row in rows]
            connection.execute(library.database.insert_new(wanted), asked)
            receipt = ObservationReceipt(receipt.queued + len(rows), [*receipt.jobs, job.id])
    return receipt


def _group(
    connection: sa.Connection, numbers: Sequence[int], is_free: Clause
) -> dict[tuple[Runtime, bool], list[sa.Row[Any]]]:
    free = sa.select(*episodes.c["number", "run_id", "origin", "recipe_id"]).where(is_free)
    places: dict[tuple[str, str], tuple[Runtime, bool]] = {}
    groups = defaultdict(list)
    for some in in_chunks(numbers):
        for row in connection.execute(free.where(episodes.c.number.in_(some))).all():
            if (key := (row.origin, row.recipe_id)) not in places:
                recipe = sa.select(recipes.c.recipe).where(recipes.c.id == row.recipe_id)
                places[key] = place_replay(row.origin, connection.execute(recipe).scalar_one())
            groups[places[key]].append(row)
    return groups
