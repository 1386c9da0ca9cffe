"""What a conductor asks of a crew, and a crew of its child processes."""

import time
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter

from rollreel.core.episode import Episode, derive_id
from rollreel.library.policy_files import write_policy
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.spec import JobSpec


class EpisodeSpec(BaseModel):
    """An episode to play."""

    seed: int
    repeat: int = 0
    options: dict[str, Any] = {}
    params: dict[str, Any] = {}
    is_extra: bool = False
    """Its seed is drawn beyond those that the job asks for, to fill a quota."""


class RolloutTask(BaseModel):
    """Load what the spec names, then play the trials. With none, only check that it all works."""

    job: str
    spec: JobSpec
    checkpoint: Checkpoint = Checkpoint()
    trials: list[EpisodeSpec] = []
    code: str = ""
    version: str = ""
    """Both as JobFiles had them. A child that finds other files refuses the order."""
    digests: dict[str, str] = {}
    replaced: int = 0
    """How many episodes of these digests the job has lost, as a file changed and changed back."""

    @property
    def step_timeout(self) -> float:
        return self.spec.step_timeout

    def only(self, trials: list[EpisodeSpec]) -> Self:
        return self.model_copy(update={"trials": trials})

    def id_of(self, trial: EpisodeSpec) -> str:
        """It follows from the job, so a batch can be played twice and add nothing."""
        files = [*self.digests.values(), self.replaced] if self.digests else []
        return derive_id(
            self.job, self.checkpoint.number, trial.params, trial.seed, trial.repeat, *files
        )

    def blank_episode(self, trial: EpisodeSpec) -> Episode:
        return Episode(
            id=self.id_of(trial),
            run=self.spec.run,
            origin="job",
            job=self.job,
            policy=write_policy(self.digests),
            created_at=time.time(),
            env=(self.spec.env or self.spec.factory or "").rpartition(":")[2],
            task=self.spec.task,
            phase="eval",
            seed=trial.seed,
            checkpoint=self.checkpoint.number,
            params=trial.params,
            is_extra=trial.is_extra,
        )


class RenderTask(BaseModel):
    """Film these stored episodes by replay."""

    job: str
    episodes: list[str]
    step_timeout: float = 120


class Replay(BaseModel):
    """One episode of a shoot, with all that a child needs, as it never opens the library."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    episode: str
    recipe: dict[str, Any]
    trace: bytes
    step_timeout: float


Batch = RolloutTask | RenderTask
Task = RolloutTask | Replay
BATCH: TypeAdapter[Batch] = TypeAdapter(Batch)
TASK: TypeAdapter[Task] = TypeAdapter(Task)
