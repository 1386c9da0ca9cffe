"""Starting each episode from a logged state."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rollreel.errors import InputError, describe
from rollreel.recording.tap import layers_of
from rollreel.recording.tape import Env

_OBSERVERS = ("_get_obs", "_get_ob", "get_obs", "_get_observation", "get_observation")


def start_from(env: Env, state: Any) -> Env:
    """The state is set under every wrapper, so that they all see its observation first."""
    *wrappers, base = layers_of(env)
    if not wrappers:
        return InitialState(base, state)
    wrappers[-1].env = InitialState(base, state)  # type: ignore[attr-defined]
    return env


class InitialState(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, state: Any) -> None:
        super().__init__(env)
        self._state = state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        try:
            return _set_state(self.unwrapped, copy.deepcopy(self._state), observation), info
        except Exception as error:
            name = type(self.unwrapped).__name__
            raise InputError(f"Cannot set the initial state of {name}. {describe(error)}") from None


def _set_state(env: Any, state: Any, stale: Any) -> Any:
    """Returns the new observation."""
    if hasattr(env, "set_state"):
        observation = _call_set_state(env, state)
        if observation is not None:
            return observation
    elif name := next((name for name in ("state", "s") if _holds_numbers(env, name)), None):
        old = np.asarray(getattr(env, name))
        new = _numbers(state, old.size, "state").reshape(old.shape)
        new = new if old.dtype.kind == "f" else new.astype(old.dtype)
        setattr(env, name, new if new.ndim else new.item())
        if np.shape(stale) == old.shape and np.allclose(stale, old):  # it observes its state
            return new.astype(np.asarray(stale).dtype) if new.ndim else new.item()
    else:
        raise InputError(
            "It has neither a `state` nor a `set_state` method. Add one, or give the seed instead."
        )
    for name in _OBSERVERS:
        if hasattr(env, name):
            return getattr(env, name)()
    raise InputError("Its observation is unknown. Give it a `set_state` that returns it.")


def _call_set_state(env: Any, state: Any) -> Any:
    parameters = list(inspect.signature(env.set_state).parameters)
    if parameters == ["qpos", "qvel"] and hasattr(env, "model"):
        return env.set_state(*_split_mujoco(state, env.model.nq, env.model.nv))
    if isinstance(state, Mapping) and state.keys() <= set(parameters):
        return env.set_state(**state)
    return env.set_state(state)


def _split_mujoco(state: Any, nq: int, nv: int) -> list[np.ndarray]:
    if isinstance(state, Mapping):
        qvel = state.get("qvel", np.zeros(nv))
        return [_numbers(state.get("qpos", []), nq, "qpos"), _numbers(qvel, nv, "qvel")]
    return np.split(_numbers(np.hstack(state), nq + nv, "qpos and qvel"), [nq])


def _holds_numbers(env: Any, name: str) -> bool:
    return isinstance(getattr(env, name, None), np.ndarray | np.number | tuple | list | int | float)


def _numbers(values: Any, count: int, name: str) -> np.ndarray:
    numbers = np.array(values, np.float64).ravel()
    if numbers.size != count or not np.isfinite(numbers).all():
        raise InputError(f"Give {count} finite numbers for its {name}; got {str(values)[:80]}.")
    return numbers
