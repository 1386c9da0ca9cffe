"""The Stable-Baselines3 callback."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper

from rollreel.core.values import check_whole
from rollreel.errors import InputError, describe
from rollreel.recording.replay_log import Env
from rollreel.recording.safety import ErrorBoundary
from rollreel.recording.wrapper import RecordEpisodes
from rollreel.rollout.evaluation import Evaluation, Evaluator

__all__ = ["RollreelCallback"]


class RollreelCallback(BaseCallback):  # type: ignore[misc]
    """Evaluates on the same seeds every `every` timesteps, with those as the checkpoint.

    `env` and the other options are `rollreel.evaluate`'s. `env` is not the training environment
    itself, and has no VecNormalize: the training statistics are applied, and never updated.
    Training environments that are wrapped in RecordEpisodes get their checkpoint set too.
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
        self._boundary = ErrorBoundary()
        self._stretch = 0

    def _init_callback(self) -> None:
        if any(map(self._evaluator.plays_in, _envs_in(self.training_env))):
            raise InputError(
                "RollreelCallback was given the environment that the model trains on, and would "
                "reset it in the middle of training. Give an id, a function that makes a new "
                "environment, or a second environment."
            )

    def _on_training_start(self) -> None:
        self._stretch = self.model.num_timesteps // self._every
        self._set_checkpoint(self.model.num_timesteps)

    def _on_step(self) -> bool:
        if self.num_timesteps // self._every > self._stretch:
            self._stretch = self.num_timesteps // self._every
            self._set_checkpoint(self.num_timesteps)
            with self._warning("The evaluation failed"):
                self._evaluate()
        return True

    def _on_training_end(self) -> None:
        with self._warning("The evaluations may not all be stored"):
            self._evaluator.close()

    def _set_checkpoint(self, checkpoint: int) -> None:
        # By the wrapper and not by the method's name, which may mean something else to the user.
        # A VecEnv that cannot be asked has no Gymnasium environments inside.
        with (
            self._warning("The training episodes did not get their checkpoint"),
            contextlib.suppress(NotImplementedError),
        ):
            answers = self.training_env.env_is_wrapped(RecordEpisodes)
            if indices := [index for index, is_wrapped in enumerate(answers) if is_wrapped]:
                self.training_env.env_method("set_checkpoint", checkpoint, indices=indices)

    def _evaluate(self) -> None:
        result = self._evaluator.evaluate(
            self.model, self.num_timesteps, deterministic=self._deterministic
        )
        self.evaluations.append(result)
        for name in "success_rate", "mean_return", "mean_length":
            if (value := getattr(result, name)) is not None:
                self.logger.record(f"rollreel/{name}", value)

    @contextlib.contextmanager
    def _warning(self, consequence: str) -> Iterator[None]:
        """An error in the block becomes a warning, once."""
        try:
            yield
        except Exception as error:
            self._boundary.warn_once(consequence, f"{consequence}: {describe(error)}")


def _envs_in(vector: Any) -> list[Env]:
    """Those that it steps in this process: a DummyVecEnv's, or the one that an adapter holds."""
    held = vars(vector).values()
    parts = [part for each in held for part in (each if isinstance(each, list) else [each])]
    inner = _envs_in(vector.venv) if isinstance(vector, VecEnvWrapper) else []
    return inner + [part for part in parts if isinstance(part, gym.Env)]
