"""A job that lets a policy take over in a stored episode, at one step or along all of it."""

import time

from rollreel.core.episode import WORK, Episode, derive_id
from rollreel.errors import InputError
from rollreel.library.episodes import get_episode
from rollreel.library.jobs import Job, get_replay
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.takeovers import Request, find_own_job, note_branch
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.spec import JobSpec, Parent
from rollreel.worker.allowed import read_allowed
from rollreel.worker.pool import BatchExecutor, IsWanted, plan_replay
from rollreel.worker.record_job import find_checkpoint
from rollreel.worker.tasks import TakeoverTask


def run_takeover(library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted) -> None:
    task = plan_takeover(library, job)
    executor.play(job, [task], is_wanted)
    if task.step is not None:
        note_branch(library, job.id, task.id_of(task.step))


def plan_takeover(library: Library, job: Job) -> TakeoverTask:
    request, folder = Request(**job.spec), job.runtime.folder
    if not (found := get_replay(library, request.episode, even_if_filmed=True)):
        raise InputError("The episode was stored without what a replay needs.")
    spec = JobSpec.parse(request.policy | {"run": job.run})
    allowed = read_allowed(library.settings.recipes) if found.is_upload else []
    replay = plan_replay(request.episode, found, allowed, spec.step_timeout)
    checkpoint = find_checkpoint(spec, request.checkpoint, folder)
    files = JobFiles(spec, checkpoint, folder)
    digests = _check_files(request, files)
    parent = describe_parent(library, get_episode(library, request.episode))
    # Nothing tells whether an installed package has changed.
    version = digests if files.policy or spec.policy == "random" else job.id
    return TakeoverTask(
        job=job.id,
        parent=parent,
        replay=replay.to_json(),
        step=request.step,
        name=request.name,
        policy=spec,
        checkpoint=checkpoint,
        inherits=request.digests is None,
        code=files.code,
        version=files.version,
        key=derive_id(request.episode, parent.episode.rule, request.name, request.policy, version),
    )


def _check_files(request: Request, files: JobFiles) -> list[str]:
    """Returns their digests, in the order in which an episode's `policy` has them."""
    now = [files.digest_policy(), files.digest_loading()] if files.policy else []
    now += [files.env_digest] if files.env_code else []
    then = [digest for name, digest in (request.digests or {}).items() if name != WORK]
    if request.digests is not None and now != then:
        culprit = files.policy if now[:1] != then[:1] and files.policy else "A file of its job"
        raise InputError(
            f"{culprit} has changed since {request.name} was evaluated, or its version was not "
            "recorded. Evaluate it again with `rollreel record`, or name it to `rollreel branch "
            "--policy`."
        )
    return now


def describe_parent(library: Library, record: EpisodeRecord) -> Parent:
    same = "id run env task instruction phase checkpoint params rule ended"
    episode = Episode(
        **{name: getattr(record, name) for name in same.split()},
        origin="job",
        created_at=time.time(),
        seed=None if record.seed is None else int(record.seed),
        outcome=(record.overruled or record).outcome,
    )
    if job := find_own_job(library, record):
        spec = {key: value for key, value in job.spec.items() if key != "cases"}
        return Parent(episode=episode, job=spec, folder=job.runtime.folder)
    return Parent(episode=episode)
