"""A job that lets a policy take over in a stored episode, at one step or along all of it."""

import time
from collections.abc import Collection

from rollreel.core.episode import WORK, Episode
from rollreel.errors import InputError
from rollreel.library.episodes import get_episode
from rollreel.library.jobs import Job, get_replay
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.takeovers import Request, find_own_job, get_digests
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.job_files import JobFiles
from rollreel.rollout.spec import JobSpec, ParentEpisode
from rollreel.worker.allowed import read_allowed
from rollreel.worker.pool import BatchExecutor, IsWanted, plan_replay
from rollreel.worker.record_job import find_checkpoint
from rollreel.worker.tasks import TakeoverTask

_WORLD = "env", "factory", "wrappers", "success"


def run_takeover(library: Library, job: Job, executor: BatchExecutor, is_wanted: IsWanted) -> None:
    executor.play(job, [plan_takeover(library, job)], is_wanted)


def plan_takeover(library: Library, job: Job) -> TakeoverTask:
    request, folder = Request(**job.spec), job.runtime.folder
    if not (found := get_replay(library, request.episode, even_if_filmed=True)):
        raise InputError("The episode was stored without what a replay needs.")
    spec = JobSpec.parse(request.policy | {"run": job.run})
    allowed = read_allowed(library.settings.recipes) if found.is_upload else []
    replay = plan_replay(request.episode, found, allowed, spec.step_timeout)
    checkpoint = find_checkpoint(spec, request.checkpoint, folder)
    files = JobFiles(spec, checkpoint, folder)
    _check_files(request, files)
    parent = describe_parent(library, get_episode(library, request.episode))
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
    )


def _check_files(request: Request, files: JobFiles) -> None:
    # In the order in which an episode's `policy` has them.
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


def describe_parent(library: Library, record: EpisodeRecord) -> ParentEpisode:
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
        is_changed = _is_rule_changed(job, get_digests(library, record.id).values())
        folder = job.runtime.folder
        return ParentEpisode(episode=episode, job=spec, folder=folder, is_rule_changed=is_changed)
    return ParentEpisode(episode=episode)


def _is_rule_changed(job: Job, digests: Collection[str]) -> bool:
    """One digest covers the files of the rule, the environment and its wrappers."""
    named = {key: job.spec[key] for key in _WORLD if key in job.spec}
    files = JobFiles(JobSpec.parse(named | {"run": job.run}), Checkpoint(), job.runtime.folder)
    return bool(files.rule_code) and files.env_digest not in digests
