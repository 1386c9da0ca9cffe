"""The wrapper that sits under the user's, unnoticed, and starts a `ReplayLog` at each reset."""

import contextlib
import warnings
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rollreel.errors import describe
from rollreel.recording.fingerprint import Fingerprinter
from rollreel.recording.replay_log import ReplayLog, Step, own_time_limit

Env = gym.Env[Any, Any]

# What gym.make itself puts around an environment, and what a job does to set its first state.
_STANDARD_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "InitialState")
# Aids to learning, which are no part of a task even where its entry point applies them.
_LEARNING_AIDS = ("NormalizeReward", "ClipReward", "ScaleReward", "EpisodicLife")

# Gymnasium 0.29 warns when a vector's `call` or SB3's `env_method` reaches through wrappers.
if gym.__version__.startswith("0."):
    warnings.filterwarnings("ignore", r".*env\.set_checkpoint to get variables from other wrappers")


class Forwarding:
    """Wrappers may reach into the layer under them, so ours passes every attribute on."""

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "env" or "_is_forwarding" not in vars(self):
            vars(self)[name] = value
        else:
            setattr(self.env, name, value)


class LogWrapper(Forwarding, gym.Wrapper[Any, Any, Any, Any]):
    """Logs whatever passes through it. It changes nothing and raises nothing."""

    def __init__(self, env: Env, *, has_lives: bool = False) -> None:
        super().__init__(env)
        self.replay_log: ReplayLog | None = None
        self._logged_base = env.unwrapped
        self._time_limit = own_time_limit(getattr(env.unwrapped.spec, "id", None))
        self._limiters = [each for each in layers_of(env) if type(each) is gym.wrappers.TimeLimit]
        self._fingerprinter: Fingerprinter | None = None
        self._has_lives = has_lives
        self._is_forwarding = True

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    def enable_fingerprints(self, *, is_thorough: bool = False) -> None:
        """For episodes that may be replayed."""
        new = Fingerprinter(self._logged_base, is_thorough=is_thorough)
        vars(self)["_fingerprinter"] = self._fingerprinter or new

    def note_bypassed_reset(self, observation: Any) -> None:
        """A wrapper has reset the environment by another way than through here."""
        replay_log = vars(self)["replay_log"] = self._next_replay_log()
        replay_log.fault = "a wrapper resets it directly"
        replay_log.begin(observation)

    def reset(self, *arguments: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
        replay_log = self._next_replay_log()
        try:
            replay_log.note_reset(self._logged_base, *arguments, **options)
        except Exception as error:
            replay_log.fault = f"its reset cannot be stored ({describe(error)})"
        answer = self.env.reset(*arguments, **options)
        try:
            replay_log.begin(answer[0])
        except Exception as error:
            replay_log.fault = f"its observation cannot be read ({describe(error)})"
        vars(self)["replay_log"] = replay_log
        return answer

    def step(self, action: Any, *more: Any, **options: Any) -> Step:
        if (replay_log := self.replay_log) is None:
            return self.env.step(action, *more, **options)
        try:
            replay_log.actions.append(action)  # first, as some environments change it
        except Exception as error:
            replay_log.actions.append(None)
            replay_log.fault = f"an action cannot be stored ({describe(error)})"
        try:
            answer = self.env.step(action, *more, **options)
        except BaseException:
            replay_log.drop_unanswered()
            raise
        try:
            replay_log.add_answer(answer)
        except Exception as error:
            replay_log.drop_unanswered()
            replay_log.fault = f"a step's result cannot be read ({describe(error)})"
        return answer

    def _next_replay_log(self) -> ReplayLog:
        replay_log = ReplayLog(self._time_limit, self._limiters, self._fingerprinter)
        replay_log.has_lives = self._has_lives
        if old := self.replay_log:
            with contextlib.suppress(Exception):
                old.preserve()
            old.is_replaced, replay_log.has_lives = True, old.has_lives
        return replay_log


def layers_of(env: Env) -> list[Env]:
    """From the outermost wrapper to the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def insert_log_wrapper(env: Env) -> tuple[Env, LogWrapper]:
    """Log the task: what `gym.make` returned, or else the bare environment.

    Returns the top of the stack and the LogWrapper."""
    layers = layers_of(env)
    names = [type(layer).__name__ for layer in layers]
    made = [at for at, name in enumerate(names) if name in _STANDARD_WRAPPERS[:2]]
    at = made[0] if made and env.unwrapped.spec else len(layers) - 1
    at = max(
        [at, *(at + 1 for at, name in enumerate(names[:-1]) if name.startswith(_LEARNING_AIDS))]
    )
    while at and names[at - 1] in _STANDARD_WRAPPERS:
        at -= 1
    above = layers[at - 1] if at else None
    for layer in above, layers[at]:
        if isinstance(layer, LogWrapper):
            return env, layer
    has_lives = any(name.startswith("EpisodicLife") for name in names)
    log_wrapper = LogWrapper(layers[at], has_lives=has_lives)
    if not isinstance(above, gym.Wrapper):
        return log_wrapper, log_wrapper
    for name, value in list(vars(above).items()):
        if value is layers[at]:  # some keep it under a second name, such as `_env`
            setattr(above, name, log_wrapper)
    return env, log_wrapper
