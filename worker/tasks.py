"""What a job runner asks of a process pool, and the pool of its child processes."""

import time
from typing import Any, Self

from pydantic import BaseModel, Field, TypeAdapter

from rollreel.core.episode import WORK, Episode, derive_id, write_policy
from rollreel.recording.replays import BlindReplays, Replay
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.spec import JobSpec, ParentEpisode


class EpisodeSpec(BaseModel):
    """An episode to play."""

    seed: int
    repeat: int = 0
    options: dict[str, Any] = {}
    params: dict[str, Any] = {}
    task: str | None = None
    env_args: dict[str, Any] | None = None
    """Both in place of the spec's."""
    is_extra: bool = False
    """Its seed is drawn beyond those that the job asks for, to fill a quota."""


class RolloutTask(BaseModel):
    """Load what the spec names, then play the episodes. With none, only check that it all works."""

    job: str
    spec: JobSpec
    checkpoint: Checkpoint = Checkpoint()
    episode_specs: list[EpisodeSpec] = Field(default=[], alias="trials")  # as it is queued
    code: str = ""
    version: str = ""
    """Both as JobFiles had them. A child that finds other files refuses the task."""
    digests: dict[str, str] = {}
    replaced: int = 0
    """How many episodes of these digests the job has lost, as a file changed and changed back."""
    work: str | None = None
    """The same for all jobs of which each seed is to count only once."""

    @property
    def step_timeout(self) -> float:
        return self.spec.step_timeout

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)

    def only(self, episode_specs: list[EpisodeSpec]) -> Self:
        return self.model_copy(update={"episode_specs": episode_specs})

    def id_of(self, episode_spec: EpisodeSpec) -> str:
        """It follows from the job, so a batch can be played twice and add nothing."""
        files = [*self.digests.values(), self.replaced] if self.digests else []
        return derive_id(
            self.job,
            self.checkpoint.number,
            episode_spec.params,
            episode_spec.seed,
            episode_spec.repeat,
            *files,
        )

    def blank_episode(self, episode_spec: EpisodeSpec) -> Episode:
        work = {WORK: derive_id(self.work, episode_spec.repeat)} if self.work else {}
        return Episode(
            id=self.id_of(episode_spec),
            run=self.spec.run,
            origin="job",
            job=self.job,
            policy=write_policy(self.digests | work),
            created_at=time.time(),
            env=(self.spec.env or self.spec.factory or "").rpartition(":")[2],
            task=episode_spec.task or self.spec.task,
            phase="eval",
            seed=episode_spec.seed,
            checkpoint=self.checkpoint.number,
            params=episode_spec.params,
            is_extra=episode_spec.is_extra,
        )


class RenderTask(BaseModel):
    """Film these stored episodes by replay."""

    job: str
    episodes: list[str]
    step_timeout: float = 120


class PosterTask(BaseModel):
    """Replay this stored episode for its poster alone."""

    job: str
    episode: str


class ObserveTask(BaseModel):
    """Replay the episodes of these numbers without frames, if they still wait for the job."""

    job: str
    numbers: list[int]
    step_timeout: float = 120


class TakeoverTask(BaseModel):
    """Let a policy take over an episode at a step or, without one, try that along all of it."""

    job: str
    parent: ParentEpisode
    replay: str
    """The parent's Replay, as JSON."""
    step: int | None
    name: str
    policy: JobSpec
    checkpoint: Checkpoint
    inherits: bool
    code: str
    version: str
    """Both as in a RolloutTask."""

    @property
    def step_timeout(self) -> float:
        return self.policy.step_timeout

    def to_json(self) -> str:
        return self.model_dump_json()


Batch = RolloutTask | RenderTask | PosterTask | ObserveTask | TakeoverTask
Task = RolloutTask | Replay | BlindReplays | TakeoverTask
BATCH: TypeAdapter[Batch] = TypeAdapter(Batch)
