"""Listening to an environment under the user's wrappers, without their noticing."""

import contextlib
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rollreel.errors import describe
from rollreel.recording.fingerprint import Fingerprinter
from rollreel.recording.tape import Env, Step, Tape

# What gym.make itself puts around an environment.
_STANDARD_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit")
# Aids to learning, which are no part of a task even where its entry point applies them.
_LEARNING_AIDS = ("NormalizeReward", "ClipReward", "ScaleReward", "EpisodicLife")


class Forwarding:
    """Wrappers may reach into the layer under them, so a tap passes every attribute on."""

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "env" or "_is_forwarding" not in vars(self):
            vars(self)[name] = value
        else:
            setattr(self.env, name, value)


class Tap(Forwarding, gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a tape of whatever passes through it. It changes nothing and raises nothing."""

    def __init__(self, env: Env, *, has_lives: bool = False) -> None:
        super().__init__(env)
        self.tape: Tape | None = None
        self._tapped_base = env.unwrapped
        self._time_limit = own_time_limit(getattr(env.unwrapped.spec, "id", None))
        self._limiters = [each for each in layers_of(env) if type(each) is gym.wrappers.TimeLimit]
        self._fingerprinter: Fingerprinter | None = None
        self._has_lives = has_lives
        self._is_forwarding = True

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    def take_fingerprints(self, *, is_thorough: bool = False) -> None:
        """For games that may be replayed."""
        new = Fingerprinter(self._tapped_base, is_thorough=is_thorough)
        vars(self)["_fingerprinter"] = self._fingerprinter or new

    def note_unheard_reset(self, observation: Any) -> None:
        """A wrapper has reset the environment by another way than through here."""
        tape = vars(self)["tape"] = self._follow_tape()
        tape.fault = "a wrapper resets it directly"
        tape.begin(observation)

    def reset(self, *arguments: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
        tape = self._follow_tape()
        try:
            tape.note_reset(self._tapped_base, *arguments, **options)
        except Exception as error:
            tape.fault = f"its reset cannot be stored ({describe(error)})"
        answer = self.env.reset(*arguments, **options)
        try:
            tape.begin(answer[0])
        except Exception as error:
            tape.fault = f"its observation cannot be read ({describe(error)})"
        vars(self)["tape"] = tape
        return answer

    def step(self, action: Any, *more: Any, **options: Any) -> Step:
        if (tape := self.tape) is None:
            return self.env.step(action, *more, **options)
        try:
            tape.actions.append(action)  # first, as some environments change it
        except Exception as error:
            tape.actions.append(None)
            tape.fault = f"an action cannot be stored ({describe(error)})"
        try:
            answer = self.env.step(action, *more, **options)
        except BaseException:
            tape.drop_unanswered()
            raise
        try:
            tape.add_answer(answer)
        except Exception as error:
            tape.drop_unanswered()
            tape.fault = f"a step's result cannot be read ({describe(error)})"
        return answer

    def _follow_tape(self) -> Tape:
        tape = Tape(self._time_limit, self._limiters, self._fingerprinter)
        tape.has_lives = self._has_lives
        if old := self.tape:
            with contextlib.suppress(Exception):
                old.preserve()
            old.is_replaced, tape.has_lives = True, old.has_lives
        return tape


def own_time_limit(env_id: str | None) -> int | None:
    registered = gym.registry.get(env_id or "")
    return registered.max_episode_steps if registered else None


def layers_of(env: Env) -> list[Env]:
    """From the outermost wrapper to the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def tap_base(env: Env) -> tuple[Env, Tap]:
    """Tap the task: what `gym.make` returned, or else the bare environment.

    Returns the top of the stack and the tap."""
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
        if isinstance(layer, Tap):
            return env, layer
    tap = Tap(layers[at], has_lives=any(name.startswith("EpisodicLife") for name in names))
    if not isinstance(above, gym.Wrapper):
        return tap, tap
    for name, value in list(vars(above).items()):
        if value is layers[at]:  # some keep it under a second name, such as `_env`
            setattr(above, name, tap)
    return env, tap
