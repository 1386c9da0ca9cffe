"""A policy's answer, and actions that no policy chose: scripted ones, and noise."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rollreel.errors import InputError

_CHOICES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Decision:
    """An action with signals that explain it: `Decision(action, value=v, probs=p)`."""

    def __init__(self, action: Any, /, **signals: Any) -> None:
        self.action = action
        self.signals = signals


class Script:
    """Plays one episode, which ends when the actions are spent."""

    def __init__(self, actions: Sequence[Any]) -> None:
        self._actions, self._played = actions, 0

    @property
    def is_spent(self) -> bool:
        return self._played == len(self._actions)

    def __call__(self, observation: Any) -> Any:
        self._played += 1
        return copy.deepcopy(self._actions[self._played - 1])


def read_actions(actions: Sequence[Any], space: Space[Any]) -> list[Any]:
    """Plain values as the space's own types."""
    # Logged doubles must stay doubles, or the episode drifts from the logged one.
    is_double = isinstance(space, spaces.Box) and not _fit_type(actions, space.dtype)
    read = []
    for step, action in enumerate(actions):
        try:
            read.append(_read_action(action, space, is_double))
        except (TypeError, ValueError, LookupError, OverflowError):
            raise InputError(
                f"The action at step {step} is {str(action)[:80]}, which does not fit {space}."
            ) from None
    return read


def _fit_type(actions: Sequence[Any], dtype: Any) -> bool:
    try:
        return bool(np.array_equal(np.array(actions, dtype), np.array(actions)))
    except (TypeError, ValueError, OverflowError):
        return True  # Reading them one by one will name the culprit.


def _read_action(action: Any, space: Space[Any], is_double: bool = False) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _read_action(action[key], part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_read_action(*pair) for pair in zip(action, space, strict=True))
    if not isinstance(space, (spaces.Box, *_CHOICES)):
        return action
    numbers = np.array(action, np.float64).reshape(space.shape or ())
    if not np.isfinite(numbers).all():
        raise ValueError
    if isinstance(space, spaces.Box):  # out of bounds or not: environments clip for themselves
        return numbers if is_double else numbers.astype(space.dtype)
    choice = numbers.astype(space.dtype)
    if (choice != numbers).any() or choice not in space:
        raise ValueError
    return choice if choice.ndim else int(choice)


class Noise:
    """Disturbs one episode's actions, with generators of its own."""

    def __init__(self, space: Space[Any], level: float, seed: int) -> None:
        if not isinstance(space, (spaces.Box, *_CHOICES)):
            raise InputError(f"action_noise needs a Box or discrete action space, not {space}.")
        if isinstance(space, _CHOICES) and level > 1:
            raise InputError(
                f"With discrete actions, action_noise is a probability, from 0 to 1; got {level}."
            )
        self._space: Space[Any] = copy.deepcopy(space)
        self._level, self._random = level, np.random.default_rng(seed)
        self._space.seed(int(self._random.integers(2**32)))

    def __call__(self, action: Any) -> Any:
        space = self._space
        if isinstance(space, spaces.Box):
            noisy = np.asarray(action) + self._random.normal(0, self._level, space.shape)
            return np.clip(noisy, space.low, space.high).astype(space.dtype)
        return space.sample() if self._random.random() < self._level else action
