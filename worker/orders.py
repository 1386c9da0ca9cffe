"""What a worker asks of its child processes."""

import time
from typing import Any, Self

from pydantic import BaseModel

from rollreel.episodes.episode import Episode
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.spec import JobSpec


class Trial(BaseModel):
    """An episode to play."""

    id: str
    seed: int
    params: dict[str, Any]


class Order(BaseModel):
    """Load what the spec names, then play the trials. With none, only check that it all works."""

    job: str
    spec: JobSpec
    checkpoint: Checkpoint = Checkpoint()
    trials: list[Trial] = []

    @property
    def films(self) -> bool:
        return self.spec.film == "all"

    def only(self, trials: list[Trial]) -> Self:
        return self.model_copy(update={"trials": trials})

    def blank_episode(self, trial: Trial) -> Episode:
        return Episode(
            id=trial.id,
            run=self.spec.run,
            origin="job",
            job=self.job,
            created_at=time.time(),
            env=self.spec.env.rpartition(":")[2],
            seed=trial.seed,
            checkpoint=self.checkpoint.number,
            params=trial.params,
        )
