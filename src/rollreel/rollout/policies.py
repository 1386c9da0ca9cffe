"""Policies of every kind behind one interface."""

import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from rollreel.errors import InputError
from rollreel.recording.tape import Env

Actor = Callable[[Any], Any]
"""Plays one episode: from an observation to an action or a Decision."""

Policy = Callable[[Env], Actor]
"""Starts an episode with no memory of earlier ones."""


def is_sb3_model(thing: Any) -> bool:
    sb3 = sys.modules.get("stable_baselines3")
    return sb3 is not None and isinstance(thing, sb3.common.base_class.BaseAlgorithm)


def as_policy(thing: Any, *, deterministic: bool = True) -> Policy:
    """A function, an object with SB3's `predict`, or a class of either, made anew each episode."""
    if isinstance(thing, str) and thing == "random":
        return lambda env: lambda _: env.action_space.sample()
    if is_sb3_model(thing):
        from rollreel.rollout.sb3_policy import Sb3Actor

        return lambda env: Sb3Actor(
            thing, thing.get_vec_normalize_env(), env, deterministic=deterministic
        )
    if not (callable(thing) or hasattr(thing, "predict")):
        raise InputError(
            f"A policy is a function from an observation to an action, or has a predict method; "
            f"this is a {type(thing).__name__}."
        )

    def start(env: Env) -> Actor:
        policy = thing() if isinstance(thing, type) else thing
        if callable(getattr(policy, "reset", None)):
            policy.reset()
        return _Predictor(policy, deterministic) if hasattr(policy, "predict") else policy

    return start


def check_policy(
    thing: Any, open_env: Callable[[], AbstractContextManager[Env]] | None
) -> list[str]:
    """Refuse a model that lacks its VecNormalize. Returns a warning where doubt remains."""
    if not is_sb3_model(thing) or thing.get_vec_normalize_env() is not None:
        return []
    from rollreel.rollout.sb3_normalization import check_raw_observations

    cure = (
        f"Load it as {type(thing).__name__}.load(path, env=VecNormalize.load(statistics, venv)). "
        "If it saw raw observations, give `model.policy` in its place."
    )
    return check_raw_observations(thing, "This model", cure, open_env)


class _Predictor:
    """Calls SB3's `predict`, passing only the arguments that this one takes."""

    def __init__(self, model: Any, deterministic: bool) -> None:
        self._deterministic = deterministic
        self._predict = model.predict
        self._takes = inspect.signature(model.predict).parameters
        self._state = None
        self._is_start = True

    def __call__(self, observation: Any) -> Any:
        offered = {
            "state": self._state,
            "episode_start": np.array([self._is_start]),
            "deterministic": self._deterministic,
        }
        takes_all = any(each.kind is each.VAR_KEYWORD for each in self._takes.values())
        given = {name: value for name, value in offered.items() if takes_all or name in self._takes}
        answer = self._predict(observation, **given)
        self._is_start = False
        if isinstance(answer, tuple) and len(answer) == 2:
            answer, self._state = answer
        return answer
