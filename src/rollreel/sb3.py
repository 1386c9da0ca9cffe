"""The Stable-Baselines3 callback."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper

from rollreel.core.values import check_whole
from rollreel.errors import InputError, describe
from rollreel.recording.log_wrapper import Env
from rollreel.recording.recorder import Options, OutcomeOption
from rollreel.recording.safety import ErrorBoundary
from rollreel.recording.wrapper import RecordEpisodes
from rollreel.rollout.evaluation import Evaluation, Evaluator

__all__ = ["RollreelCallback"]


class RollreelCallback(BaseCallback):  # type: ignore[misc]
    """Evaluates on the same seeds every `every` timesteps, with those as the checkpoint.

    The results gather in `evaluations`, and go to the model's logger. Training environments that
    are wrapped in `RecordEpisodes` get their checkpoint set too. Episodes that replay are filmed
    while training goes on, and every video is stored when `learn` returns.

    Args:
        env: A Gymnasium id, a function that makes an environment, or an environment. It is not the
            training environment itself, and has no VecNormalize: the training statistics are
            applied, and never updated.
        run: The name of the run that gets the episodes.
        every: The timesteps from one evaluation to the next.
        seeds: The seeds, a range such as "0-99", or their number.
        film: "all", "none", or quotas such as `{"failure": 2, "best": 1}`. By default it is two
            successes, three failures and three unknowns.
        deterministic: Whether the model takes its likeliest action instead of sampling one.
        outcome: A rule such as "return>=200", an info key, or a function of a `FinishedEpisode`. By
            default the built-in rules decide.
        max_steps: The most steps in an episode. It replaces the time limit of an id.
        env_args: Keyword arguments for `gym.make`, or for the function that makes the environment.
        task: A label to group and pair episodes by. By default it is the environment.
        group: A name that runs of one setting share, to compare them with other groups.
        config: A mapping, dataclass or namespace, stored with the run, the versions of its packages
            and its git commit.
        params: Parameters to store with every episode.
        info_keys: The keys of `info` to keep as signals.
        keep_observations: False stores only the first and the last observation of an episode that
            is not filmed, unless the rule names one.
        action_names: Names of the actions, for the player to show.
        observation_names: Names of an observation's numbers, for the player to show.
        fps: Steps a second in the video. By default it is the environment's `render_fps`, else 30.
        stride: Film every Nth step and the last, at the same playing speed.
        size: Shrink frames until their longer side has at most this many pixels.
        phase: Always "eval". It is accepted so that a wrapper's options can be passed on.
        max_encoders: Accepted for the same reason. An evaluation films one episode at a time.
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
        outcome: OutcomeOption = None,
        max_steps: int | None = None,
        env_args: Mapping[str, Any] | None = None,
        task: str | int | None = None,
        group: str | None = None,
        config: Any = None,
        params: Mapping[str, Any] | None = None,
        info_keys: Iterable[str] = (),
        keep_observations: bool | None = None,
        action_names: Iterable[str] = (),
        observation_names: Iterable[str] = (),
        fps: float | None = None,
        stride: int = 1,
        size: int | None = None,
        phase: Literal["eval"] | None = None,
        max_encoders: int = 8,
    ) -> None:
        super().__init__()
        self.evaluations: list[Evaluation] = []
        self._every = check_whole("every", every, 1)
        self._deterministic = deterministic
        film = {"success": 2, "failure": 3, "unknown": 3} if film is None else film
        options = Options.among(locals(), checkpoint=None)
        self._evaluator = Evaluator(env, options, seeds, max_steps, env_args, films_beside=True)
        self._boundary = ErrorBoundary()
        self._period = 0

    def _init_callback(self) -> None:
        if any(map(self._evaluator.plays_in, _envs_in(self.training_env))):
            raise InputError(
                "RollreelCallback was given the environment that the model trains on, and would "
                "reset it in the middle of training. Give an id, a function that makes a new "
                "environment, or a second environment."
            )

    def _on_training_start(self) -> None:
        self._period = self.model.num_timesteps // self._every
        self._set_checkpoint(self.model.num_timesteps)

    def _on_step(self) -> bool:
        if self.num_timesteps // self._every > self._period:
            self._period = self.num_timesteps // self._every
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
