"""What a job is to do."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from rollreel import limits
from rollreel.episodes.outcomes import parse_rule
from rollreel.episodes.seeds import parse_seeds
from rollreel.episodes.values import check_run_name
from rollreel.errors import InputError
from rollreel.rollout.checkpoints import Checkpoint, list_checkpoints
from rollreel.rollout.usercode import is_reference


class JobSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    env: str
    run: str
    env_args: dict[str, Any] = {}
    seeds: str = "0-9"
    policy: str = "random"
    checkpoint: int | None = Field(default=None, ge=0, lt=2**63)
    checkpoints: str | None = None
    load: str | None = None
    max_steps: int | None = Field(default=None, ge=1, le=limits.MAX_STEPS)
    success: str | None = None
    fps: float | None = Field(default=None, ge=0.01, le=limits.MAX_FPS)
    film: Literal["all", "none"] = "all"
    step_timeout: float = Field(default=60, gt=0, le=86_400)

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls(**fields)
        except ValidationError as error:
            problem = error.errors()[0]
            if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
                raise cause from None
            name = ".".join(map(str, problem["loc"]))
            raise InputError(f"{name} is {problem['input']!r}: {problem['msg']}.") from None

    def list_checkpoints(self, folder: str) -> list[Checkpoint]:
        if self.checkpoints is None:
            return [Checkpoint(number=self.checkpoint)]
        return list_checkpoints(Path(folder, self.checkpoints))

    def count_episodes(self, folder: str) -> int:
        return len(parse_seeds(self.seeds)) * len(self.list_checkpoints(folder))

    @field_validator("run")
    @classmethod
    def _check_run(cls, run: str) -> str:
        return check_run_name(run)

    @field_validator("seeds")
    @classmethod
    def _check_seeds(cls, seeds: str) -> str:
        parse_seeds(seeds)
        return seeds

    @field_validator("success")
    @classmethod
    def _check_success(cls, success: str | None) -> str | None:
        if success is not None and not is_reference(success):
            parse_rule(success)
        return success
