"""The Stable-Baselines3 callback."""

from collections.abc import Iterable, Mapping
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rollreel.episodes.values import check_whole
from rollreel.errors import describe
from rollreel.recording.guard import Guard
from rollreel.rollout.evaluation import Evaluation, Evaluator
from rollreel.rollout.policies import as_policy

__all__ = ["RollreelCallback"]


class RollreelCallback(BaseCallback):  # type: ignore[misc]
    """Evaluates on the same seeds every `every` timesteps, with those as the checkpoint.

    `env` and the other options are `rollreel.evaluate`'s. Give the environment without
    VecNormalize: the training statistics are applied, and never updated. Training environments
    that are wrapped in RecordEpisodes get their checkpoint set too.
    """

    def __init__(
        self,
        env: Any,
        run: str,
        *,
        every: int = 10_000,
        seeds: int | str | Iterable[int] = 20,
        film: str | Mapping[str, int] | None = None,
        deterministic: bool = True,
        **options: Any,
    ) -> None:
        super().__init__()
        self.evaluations: list[Evaluation] = []
        self._every = check_whole("every", every, 1)
        self._deterministic = deterministic
        film = {"success": 2, "failure": 3, "unknown": 3} if film is None else film
        self._evaluator = Evaluator(env, run, seeds=seeds, film=film, **options)
        self._guard = Guard()
        self._stretch = 0

    def _on_training_start(self) -> None:
        self._stretch = self.model.num_timesteps // self._every
        self._set_checkpoint(self.model.num_timesteps)

    def _on_step(self) -> bool:
        if self.num_timesteps // self._every > self._stretch:
            self._stretch = self.num_timesteps // self._every
            self._set_checkpoint(self.num_timesteps)
            self._evaluate()
        return True

    def _on_training_end(self) -> None:
        self._evaluator.close()

    def _set_checkpoint(self, checkpoint: int) -> None:
        if self.training_env.has_attr("set_checkpoint"):
            self.training_env.env_method("set_checkpoint", checkpoint)

    def _evaluate(self) -> None:
        try:
            policy = as_policy(self.model, deterministic=self._deterministic)
            result = self._evaluator.evaluate(policy, self.num_timesteps)
        except Exception as error:
            self._guard.warn_once("evaluation", f"The evaluation failed: {describe(error)}")
        else:
            self.evaluations.append(result)
            for name in "success_rate", "mean_return", "mean_length":
                if (value := getattr(result, name)) is not None:
                    self.logger.record(f"rollreel/{name}", value)
