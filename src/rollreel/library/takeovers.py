"""Takeovers: which policies are at hand, asking for one, and the branches and rescues that came.

A request over HTTP only picks among the specs of this library's own jobs, so it names no code.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.rescues import Tried
from rollreel.core.episode import Episode, new_id, read_policy
from rollreel.core.parsing import parse_number
from rollreel.core.redaction import redact
from rollreel.errors import InputError, NotFoundError, suggest
from rollreel.library.episodes import get_episode, get_episodes, is_judged_by
from rollreel.library.jobs import (
    HAS_RECIPE,
    Job,
    Runtime,
    get_job,
    insert_job,
    list_open,
    list_recordings,
    retry_key,
)
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.runs import get_run_id, map_names
from rollreel.library.tables import episodes, rescues

_LISTED_BRANCHES = 50


@dataclass(frozen=True)
class Offer:
    """A policy that a job has evaluated on this library."""

    job: Job
    checkpoint: int | None
    digests: dict[str, str]
    witness: str
    """One of its episodes, which is replaced once another version of the files is evaluated."""

    @property
    def name(self) -> str:
        return f"{self.job.run}" + ("" if self.checkpoint is None else f"@{self.checkpoint}")

    @property
    def source(self) -> str:
        return str(
            redact(self.job.spec.get("checkpoints") or self.job.spec.get("policy", "random"))
        )


@dataclass(frozen=True)
class Request:
    """The spec of a takeover's job."""

    episode: str
    step: int | None
    """None for a rescue."""
    name: str
    policy: dict[str, Any]
    """The fields of a JobSpec."""
    checkpoint: int | None = None
    digests: dict[str, str] | None = None
    """Of the files that were evaluated. None if no job has played the policy."""
    witness: str | None = None


@dataclass(frozen=True)
class Rescue:
    """Each list holds the steps at which `policy` took over, and `branches` the ids of those at
    `last_rescue` and `first_loss`, where there are such steps."""

    policy: str
    rescued: list[int]
    lost: list[int]
    undecided: list[int]
    last_rescue: int | None
    first_loss: int | None
    branches: list[str]
    summary: str


def explain_obstacle(library: Library, episode: EpisodeRecord) -> str | None:
    """Why no policy can take over, as far as that is known without trying."""
    if episode.parent:
        return "This is a branch. Take over in its parent."
    own = sa.select(episodes.c.number).where(episodes.c.id == episode.id, HAS_RECIPE)
    with library.database.read() as connection:
        if connection.scalar(own) is not None:
            return None if episode.length else "It has no steps."
    if episode.origin == "import":
        return "It was imported, so it cannot be replayed."
    cause = episode.video.cause or ""
    is_about_replay = cause.startswith("It cannot be replayed")
    return cause if is_about_replay else "It was recorded without what a replay needs."


def list_offers(library: Library, episode: EpisodeRecord, run: str | None = None) -> list[Offer]:
    """Those that played its environment, by run and checkpoint.

    Of several jobs there, its own comes first, then one of its task, then the latest."""
    jobs = list_recordings(library, episode.env, limits.MAX_OFFERED_JOBS, run)
    jobs.sort(key=lambda job: (job.id != episode.job, job.spec.get("task") != episode.task))
    offers: dict[tuple[str, int], Offer] = {}
    with library.database.read() as connection:
        for job in (job for job in jobs if "actions" not in job.spec):
            kinds, is_folder = episodes.c["checkpoint", "policy"], "checkpoints" in job.spec
            own = episodes.c.job_id == job.id, episodes.c.env == episode.env
            played = sa.select(*kinds, sa.func.min(episodes.c.id) if is_folder else episodes.c.id)
            played = played.where(*own, ~episodes.c.is_replaced)
            played = played.group_by(*kinds) if is_folder else played.limit(1)
            for row in connection.execute(played):
                checkpoint, policy, witness = row[0], row[1], row[2]
                key = job.run or "", -1 if checkpoint is None else checkpoint
                offers.setdefault(key, Offer(job, checkpoint, dict(read_policy(policy)), witness))
    return [offers[key] for key in sorted(offers)]


def find_offer(library: Library, episode: EpisodeRecord, text: str) -> Offer:
    """`RUN@CHECKPOINT`, or `RUN` for its last checkpoint."""
    names = map_names(library)
    run, _, written = (text, "", "") if text in names else text.rpartition("@")
    if run not in names:
        raise NotFoundError(f"There is no run {text[:60]!r}. {suggest(run or text, names)}")
    if not (offers := list_offers(library, episode, names[run])):
        raise InputError(
            f"No job has evaluated a policy of {run} on {episode.env} in this library. Evaluate "
            "one with `rollreel record`, or name it to `rollreel branch --policy`."
        )
    if not written:
        return offers[-1]
    for offer in offers:
        if offer.checkpoint is not None and offer.checkpoint == parse_number(written):
            return offer
    known = ", ".join(offer.name for offer in offers[-10:])
    raise InputError(f"No job has evaluated {text[:60]} on {episode.env}. There are {known}.")


def request_offer(episode: EpisodeRecord, step: int | None, offer: Offer) -> Request:
    # The cases may be thousands, and the parent gives the start.
    left_out = ("cases", "seeds_from", "label_params")
    policy = {key: value for key, value in offer.job.spec.items() if key not in left_out}
    return Request(
        episode.id, step, offer.name, policy, offer.checkpoint, offer.digests, offer.witness
    )


def find_own_job(library: Library, episode: EpisodeRecord) -> Job | None:
    with contextlib.suppress(NotFoundError):
        return get_job(library, episode.job) if episode.job else None
    return None


def get_digests(library: Library, episode_id: str) -> Mapping[str, str]:
    """Of its job's files, as they were when it was played."""
    own = sa.select(episodes.c.policy).where(episodes.c.id == episode_id)
    with library.database.read() as connection:
        return read_policy(connection.scalar(own))


def check_takeover(library: Library, episode: EpisodeRecord, step: int | None) -> None:
    if obstacle := explain_obstacle(library, episode):
        raise InputError(f"No policy can take over in {episode.id}. {obstacle}")
    if step is not None and not 0 <= step <= (episode.length or 0):
        raise InputError(f"The episode has the steps 0 to {episode.length}; got {step}.")
    if step is None and episode.overruled and episode.overruled.outcome == "success":
        raise InputError(
            "A rescue goes by the rule, which calls this episode a success; a person overruled it. "
            "Give a rule that it fails with `rollreel judge --success RULE`."
        )


def queue_takeover(
    library: Library,
    request: Request,
    runtime: Runtime,
    *,
    worker_id: str | None = None,
    retry_of: Job | None = None,
) -> Job:
    """One that waits or runs already is not asked for again."""
    episode = get_episode(library, request.episode)
    check_takeover(library, episode, request.step)
    for job in () if worker_id else list_open(library):
        if job.spec == vars(request) and job.runtime == runtime:
            return job
    run_id = get_run_id(library, episode.run)
    with library.database.write() as connection:
        return insert_job(
            library,
            connection,
            runtime,
            id=new_id(),
            kind="takeover",
            run_id=run_id,
            total=1,
            spec=vars(request),
            worker_id=worker_id,
            retry_of=[*retry_of.retry_of, retry_of.id] if retry_of else [],
            key=retry_of and retry_key(retry_of),
        )


def list_branches(library: Library, episode_id: str) -> list[EpisodeRecord]:
    """The latest, by policy and step."""
    own = sa.select(episodes.c.id).where(episodes.c.parent_id == episode_id)
    with library.database.read() as connection:
        ids = connection.scalars(own.order_by(episodes.c.number.desc()).limit(_LISTED_BRANCHES))
        found = list(ids)
    branches = get_episodes(library, found) if found else []
    return sorted(branches, key=lambda each: (each.taken_over_by, each.parent and each.parent.step))


def note_branch(library: Library, job_id: str, branch_id: str) -> None:
    """An earlier job may have stored it, and this one is asked where it is."""
    with library.database.write() as connection:
        connection.execute(
            episodes.update().where(episodes.c.id == branch_id).values(job_id=job_id)
        )


def find_branch(library: Library, job: Job) -> str | None:
    """The id of the branch that a job for one step has made, or found made."""
    if job.kind != "takeover" or job.spec["step"] is None or job.state != "done":
        return None
    own = sa.select(episodes.c.id).where(
        episodes.c.parent_id == job.spec["episode"],
        episodes.c.parent_step == job.spec["step"],
        episodes.c.taken_over_by == job.spec["name"],
    )
    order = episodes.c.job_id != job.id, episodes.c.number.desc()
    with library.database.read() as connection:
        return connection.scalars(own.order_by(*order).limit(1)).first()


def store_rescue(
    library: Library, job_id: str, parent: Episode, tried: Tried, branches: list[str]
) -> None:
    request = Request(**get_job(library, job_id).spec)
    found = {
        "witness": request.witness,
        "rule": parent.rule,
        "tried": vars(tried),
        "branches": branches,
        "created_at": datetime.now(UTC),
    }
    own = sa.select(episodes.c.number).where(episodes.c.id == parent.id)
    with library.database.write() as connection:
        if (number := connection.scalar(own)) is not None:
            insert = library.database.insert(rescues).values(
                episode=number, policy=request.name, **found
            )
            connection.execute(
                insert.on_conflict_do_update(index_elements=["episode", "policy"], set_=found)
            )


def list_rescues(library: Library, episode_id: str) -> list[Rescue]:
    """The latest first. One that went by another rule than the episode has now is left out."""
    witness = episodes.alias().c
    is_outdated = sa.exists().where(
        witness.id == rescues.c.witness,
        witness.is_replaced,
        witness.left_out.is_distinct_from("retried"),
    )
    own = sa.select(rescues, is_outdated.label("is_outdated")).join(episodes)
    own = own.where(episodes.c.id == episode_id, is_judged_by(rescues))
    with library.database.read() as connection:
        rows = connection.execute(own.order_by(rescues.c.created_at.desc())).all()
    return [
        Rescue(
            row.policy,
            **row.tried,
            last_rescue=tried.last_rescue,
            first_loss=tried.first_loss,
            branches=row.branches,
            summary=tried.describe(f"An earlier {row.policy}" if row.is_outdated else row.policy),
        )
        for row in rows
        for tried in [Tried(**row.tried)]
    ]


def list_turning_point(episode_id: str, rescue: Rescue) -> list[tuple[str, str]]:
    """The parameters of the comparison that shows it. The parent stands in for a missing branch."""
    ids = rescue.branches if len(rescue.branches) == 2 else [episode_id, *rescue.branches]
    step = rescue.first_loss if rescue.last_rescue is None else rescue.last_rescue
    return [*(("e", id) for id in ids), ("step", str(step))]
