"""Jobs, also those that replay episodes: what was asked for, and which worker is on it.

A worker is alive while its heartbeats arrive, by the database's clock.
"""

import os
import socket
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, derive_id, new_id
from rollreel.core.values import clean_text
from rollreel.errors import InputError, NotFoundError
from rollreel.library.database import has_id, in_chunks
from rollreel.library.history import lock_episodes, logging_changes
from rollreel.library.library import Library
from rollreel.library.runs import is_named
from rollreel.library.tables import (
    Moment,
    episodes,
    jobs,
    recipes,
    runs,
    tallies,
    traces,
    wanted_observations,
    workers,
)
from rollreel.library.tallies import Tally, keeping_tally

EXPIRY_SECONDS = 15

ListedKind = Literal["record", "replay", "observations", "takeover"]
JobKind = Literal[ListedKind, "preview"]
"""Each has its handler in worker/runner.py. No list shows a preview; see previews.py."""
JobState = Literal["queued", "running", "done", "failed", "cancelled"]
IS_OPEN = jobs.c.state.in_(["queued", "running"])
IS_PREVIEW = IS_OPEN & (jobs.c.kind == "preview")
_ROWS = sa.select(jobs, runs.c.name.label("run")).select_from(jobs.outerjoin(runs))

# A recipe names code to run, so only those written on the library's own machines are followed.
# That of an upload is a claim, which a worker compares with its operator's list.
HAS_RECIPE = episodes.c.origin.in_(["job", "loop", "upload"]) & episodes.c.recipe_id.is_not(None)
_ALL_RECIPES = (
    sa.select(*episodes.c["id", "run_id", "origin", "video_state"], recipes.c.recipe)
    .join(recipes)
    .where(HAS_RECIPE)
)
_RECIPES = _ALL_RECIPES.where(episodes.c.video_state != "ready")


@dataclass(frozen=True)
class Runtime:
    """The interpreter and folder in which the user's code runs."""

    python: str
    folder: str


WORKERS_OWN_RUNTIME = Runtime("", "")


@dataclass(frozen=True)
class Job:
    id: str
    kind: JobKind
    run: str | None
    spec: dict[str, Any]
    """A JobSpec's fields or, for a replay, the ids under "episodes". A job for observations has
    only its "selection", as its episodes are too many. That of a takeover is a `Request`.
    A preview has ids under "previews", and a "medium"."""
    runtime: Runtime
    state: JobState
    retry_of: list[str]
    """Earlier jobs whose episodes count as done."""
    total: int
    activity: str | None
    notes: list[str]
    error: str | None
    worker_id: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def episodes(self) -> list[str]:
        """The stored episodes that it is to film."""
        return list(self.spec.get("episodes", ()))

    @property
    def watches(self) -> bool:
        return bool(self.spec.get("watch"))


@dataclass(frozen=True)
class Result:
    """The little that a worker needs to know of a stored episode."""

    id: str
    job: str | None
    outcome: str
    ended: str | None
    length: int | None
    return_: float | None
    video: str
    is_extra: bool


class Replayable(NamedTuple):
    recipe: dict[str, Any]
    trace: bytes
    is_upload: bool


@dataclass(frozen=True)
class WorkerRecord:
    id: str
    host: str
    pid: int
    slots: int
    """How many processes play. The table and the API have this name."""
    takes_jobs: bool
    """False for a command that runs only its own job."""


def insert_job(
    library: Library,
    connection: sa.Connection,
    runtime: Runtime,
    *,
    worker_id: str | None = None,
    **columns: Any,
) -> Job:
    """Queue a job, or give it straight to a worker. A key that exists returns its job instead."""
    now = datetime.now(UTC)
    row = {
        "state": "queued",
        "retry_of": [],
        "notes": [],
        "created_at": now,
        **vars(runtime),
    } | columns
    if worker_id:
        row |= {"state": "running", "worker_id": worker_id, "started_at": now}
    connection.execute(library.database.insert_new(jobs), row)
    made = jobs.c.key == row["key"] if row.get("key") else jobs.c.id == row["id"]
    return _job(connection.execute(_ROWS.where(made)).one())


def get_job(library: Library, job_id: str) -> Job:
    if not (found := _find(library, _ROWS.where(has_id(jobs, job_id)))):
        raise NotFoundError(f"There is no job {job_id[:60]!r} in this library.")
    return found[0]


def retry_key(job: Job) -> str:
    """A job has one retry, so that asking twice starts one."""
    return f"retry/{job.id}"


def find_retry(library: Library, job: Job) -> Job | None:
    return next(iter(_find(library, _ROWS.where(jobs.c.key == retry_key(job)))), None)


def list_open(library: Library) -> list[Job]:
    return find_jobs(library, IS_OPEN & (jobs.c.kind != "preview"), jobs.c.created_at)


def find_jobs(
    library: Library, wanted: sa.ColumnElement[bool], order: sa.ColumnElement[Any]
) -> list[Job]:
    return _find(library, _ROWS.where(wanted).order_by(order))


def list_recordings(library: Library, env: str | None, limit: int, run: str | None) -> list[Job]:
    """The latest recording jobs of the runs that have this environment."""
    having = sa.select(tallies.c.run_id).where(tallies.c.env == env, tallies.c.episodes > 0)
    own = _ROWS.where(jobs.c.kind == "record", jobs.c.run_id.in_(having))
    own = own.where(is_named([run])) if run else own
    return _find(library, own.order_by(jobs.c.created_at.desc()).limit(limit))


def list_earlier(library: Library, job: Job) -> list[Job]:
    """The recording jobs that were queued for the same run before this one."""
    is_earlier = is_named([job.run or ""]) & (jobs.c.created_at < job.created_at)
    return _find(library, _ROWS.where(is_earlier, jobs.c.kind == "record").order_by(jobs.c.id))


def claim_job(library: Library, job_id: str, worker_id: str) -> bool:
    """Take an unfinished job that no other worker has."""
    free = jobs.c.worker_id.is_(None) | (jobs.c.worker_id == worker_id)
    started_at = sa.func.coalesce(jobs.c.started_at, sa.literal(datetime.now(UTC), Moment))
    with library.database.write() as connection:
        claim = {"state": "running", "worker_id": worker_id, "started_at": started_at}
        return bool(connection.execute(_update(job_id).where(free).values(claim)).rowcount)


def report_progress(
    library: Library, job_id: str, total: int, activity: str | None, notes: list[str]
) -> None:
    told = {
        "activity": activity and clean_text(activity),
        "notes": [clean_text(n, 5000) for n in notes],
    }
    with library.database.write() as connection:
        connection.execute(_update(job_id).values(total=total, **told))


def end_job(library: Library, job_id: str, state: JobState, error: str | None = None) -> bool:
    """Returns False if the job had ended already."""
    error = error and clean_text(error, 20_000)
    ending = {"state": state, "error": error, "finished_at": datetime.now(UTC)}
    with keeping_tally(library.database) as (connection, tally):
        update = _update(job_id).values(worker_id=None, activity=None, **ending)
        if not (job := connection.execute(update.returning(jobs.c.spec, jobs.c.retry_of)).first()):
            return False
        if ids := job.spec.get("episodes"):
            # Episodes that a replay did not get to can be asked for again.
            left = episodes.c.id.in_(ids) & (episodes.c.video_state == "rendering")
            video = {"video_state": "failed" if error else "renderable", "video_cause": error}
            tally.log.about_to_change(lock_episodes(connection, left), ["video"])
            connection.execute(episodes.update().where(left).values(video))
        elif job.retry_of:
            _replace_errors(connection, tally, job_id, job.retry_of)
    return True


def _replace_errors(
    connection: sa.Connection, tally: Tally, retry_id: str, earlier_ids: list[str]
) -> None:
    """Each episode of a retry takes the place of one that raised in the same case."""
    cases = sa.select(*episodes.c["number", "checkpoint", "seed", "params"])
    cases = cases.where(~episodes.c.is_replaced).order_by(episodes.c.number)
    raised = cases.where(episodes.c.job_id.in_(earlier_ids), episodes.c.ended == "error")
    errors = defaultdict(list)
    for number, *case in connection.execute(raised.with_for_update()):
        errors[derive_id(*case)].append(number)
    played = connection.execute(cases.where(episodes.c.job_id == retry_id)) if errors else ()
    replaced = [same.pop() for _, *case in played if (same := errors[derive_id(*case)])]
    tally.about_to_change(replaced)
    for some in in_chunks(replaced):
        update = episodes.update().where(episodes.c.number.in_(some))
        connection.execute(update.values(is_replaced=True, left_out="retried"))


def count_done(library: Library, job: Job) -> int:
    if job.kind == "takeover":
        return int(job.state == "done")
    if job.kind == "observations":
        wanted = wanted_observations.c
        left = sa.select(sa.func.count()).where(wanted.job_id == job.id, wanted.failure.is_(None))
        with library.database.read() as connection:
            return job.total - (connection.scalar(left) or 0)
    is_done = episodes.c.job_id == job.id
    if job.kind == "replay":
        is_tried = episodes.c.video_state.in_(["ready", "failed"])
        is_done = episodes.c.id.in_(job.episodes) & is_tried
    with library.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).where(is_done)) or 0


def find_results(library: Library, ids: Collection[str]) -> dict[str, Result]:
    names = "id", "job_id", "outcome", "ended", "length", "return", "video_state"
    is_extra = episodes.c.left_out.is_not_distinct_from("extra")
    columns = [*(episodes.c[name] for name in names), is_extra]
    rows = sa.select(*columns).where(episodes.c.id.in_(ids))
    with library.database.read() as connection:
        return {row.id: Result(*row) for row in connection.execute(rows)}


def request_replays(
    library: Library, ids: Sequence[str], worker_id: str | None = None, retry_of: Job | None = None
) -> list[Job]:
    """Queue those that can be replayed and are not yet asked for, in a job for each runtime.

    One that is asked for alone gets a job of its own, rather than wait for its turn among many.
    If it is being filmed ahead, that job becomes its own, so that no work is lost.
    """
    if len(ids) > limits.MAX_PAGE_SIZE:
        raise InputError(f"At most {limits.MAX_PAGE_SIZE:,} episodes can be filmed at once.")
    wanted = episodes.c.id.in_(list(filter(ID_PATTERN.fullmatch, ids)))
    by_runtime: dict[tuple[Runtime, str, bool], list[str]] = defaultdict(list)
    with library.database.write() as connection:
        found = connection.execute(_RECIPES.where(wanted).with_for_update(of=episodes)).all()
        goes_first = len(ids) == 1 and not _has_own_job(connection, ids[0])
        rows = {row.id: row for row in found if goes_first or row.video_state != "rendering"}
        may_adopt = rows and goes_first and not (worker_id or retry_of)
        adopted = _adopt_preview(connection, ids[0]) if may_adopt else []
        for row in (rows[id] for id in dict.fromkeys(ids) if id in rows and not adopted):
            runtime, portable = place_replay(row.origin, row.recipe)
            by_runtime[runtime, row.run_id, portable].append(row.id)
        queued = [
            insert_job(
                library,
                connection,
                runtime,
                id=new_id(),
                kind="replay",
                run_id=run_id,
                total=len(some),
                spec={"episodes": some, "portable": portable},
                worker_id=worker_id,
                retry_of=[*retry_of.retry_of, retry_of.id] if retry_of else [],
                key=retry_key(retry_of) if retry_of and at == 0 else None,
            )
            for at, ((runtime, run_id, portable), some) in enumerate(by_runtime.items())
        ]
        chosen, asked = episodes.c.id.in_(rows), {"video_state": "rendering", "video_cause": None}
        with logging_changes(connection, chosen, "video"):
            connection.execute(episodes.update().where(chosen).values(asked))
    return adopted + queued


def _adopt_preview(connection: sa.Connection, episode_id: str) -> list[Job]:
    for id, spec in connection.execute(sa.select(*jobs.c["id", "spec"]).where(IS_PREVIEW)).all():
        if (spec["medium"], spec["previews"]) == ("video", [episode_id]):
            own = {"episodes": [episode_id], "portable": spec["portable"]}
            connection.execute(_update(id).values(kind="replay", spec=own))
            return [_job(row) for row in connection.execute(_ROWS.where(jobs.c.id == id))]
    return []


def place_replay(origin: str, recipe: dict[str, Any]) -> tuple[Runtime, bool]:
    """Where it runs, and whether any other place would do."""
    if origin == "upload":
        return WORKERS_OWN_RUNTIME, False
    return Runtime(recipe["python"], recipe["folder"]), recipe.get("portable", False)


def _has_own_job(connection: sa.Connection, episode_id: str) -> bool:
    singles = sa.select(jobs.c.spec).where(IS_OPEN, jobs.c.kind == "replay", jobs.c.total == 1)
    return any(spec["episodes"] == [episode_id] for spec in connection.scalars(singles))


def is_being_filmed(library: Library, episode_id: str) -> bool:
    state = sa.select(episodes.c.video_state).where(has_id(episodes, episode_id))
    with library.database.read() as connection:
        return bool(connection.scalar(state) == "rendering")


def find_replay_job(library: Library, episode_id: str) -> Job | None:
    """The latest unfinished job that is to film this episode."""
    latest_first = reversed(list_open(library))
    return next((job for job in latest_first if episode_id in job.episodes), None)


def get_recipe(library: Library, episode_id: str) -> dict[str, Any] | None:
    """None for an episode that has a video already, or cannot be replayed."""
    with library.database.read() as connection:
        row = connection.execute(_RECIPES.where(episodes.c.id == episode_id)).first()
    return None if row is None else dict(row.recipe)


def get_replay(
    library: Library, episode_id: str, *, even_if_filmed: bool = False
) -> Replayable | None:
    """The recipe and the packed trace, under the same conditions."""
    rows = _ALL_RECIPES if even_if_filmed else _RECIPES
    both = rows.add_columns(traces.c.data).join(traces).where(episodes.c.id == episode_id)
    with library.database.read() as connection:
        row = connection.execute(both).first()
    return None if row is None else Replayable(row.recipe, row.data, row.origin == "upload")


def beat(library: Library, worker_id: str, processes: int, *, takes_jobs: bool) -> None:
    now = library.database.now()
    row = {"id": worker_id, "host": socket.gethostname(), "pid": os.getpid(), "slots": processes}
    insert = library.database.insert(workers).values(**row, takes_jobs=takes_jobs, seen_at=now)
    with library.database.write() as connection:
        connection.execute(
            insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now})
        )


def sign_off(library: Library, worker_id: str) -> None:
    """Expire at once, so that others take over without waiting."""
    with library.database.write() as connection:
        connection.execute(workers.update().where(workers.c.id == worker_id).values(seen_at=0))


def list_alive(library: Library) -> list[WorkerRecord]:
    is_alive = workers.c.seen_at >= library.database.now() - EXPIRY_SECONDS
    columns = [workers.c[name] for name in WorkerRecord.__dataclass_fields__]
    with library.database.read() as connection:
        rows = connection.execute(sa.select(*columns).where(is_alive).order_by("host", "pid"))
        return [WorkerRecord(*row) for row in rows]


def has_worker(library: Library) -> bool:
    """Whether one is alive that takes queued jobs."""
    return any(each.takes_jobs for each in list_alive(library))


def list_expired(library: Library) -> list[str]:
    is_expired = workers.c.seen_at < library.database.now() - EXPIRY_SECONDS
    with library.database.read() as connection:
        return list(connection.scalars(sa.select(workers.c.id).where(is_expired)))


def forget(library: Library, worker_ids: Collection[str]) -> None:
    """This frees their jobs for others to claim."""
    with library.database.write() as connection:
        connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))


def release_jobs(library: Library) -> None:
    """Free the jobs of expired workers, and leave their batches for a worker to recover."""
    held = jobs.c.worker_id.in_(list_expired(library))
    with library.database.write() as connection:
        connection.execute(jobs.update().where(held).values(worker_id=None))


def _update(job_id: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, IS_OPEN)


def _find(library: Library, rows: sa.Executable) -> list[Job]:
    with library.database.read() as connection:
        return [_job(row) for row in connection.execute(rows)]


def _job(row: sa.Row[Any]) -> Job:
    fields = {name: getattr(row, name) for name in Job.__dataclass_fields__ if name != "runtime"}
    return Job(runtime=Runtime(row.python, row.folder), **fields)
