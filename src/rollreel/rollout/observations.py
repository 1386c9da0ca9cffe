"""Whether a Stable-Baselines3 model fits an environment, and the observations that it is given.

A zip does not say that it was trained under VecFrameStack, so that is read from its spaces.
"""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecFrameStack, unwrap_vec_wrapper

from rollreel.errors import InputError
from rollreel.recording.log_wrapper import Env
from rollreel.rollout.sb3_files import ModelSource

_NO_BOUND = 1e30  # environments write infinity in several ways


class _Stacking(NamedTuple):
    depth: int
    axis: int = -1


class ObservationPipeline:
    """VecNormalize and VecFrameStack, in the order of the training, for one environment."""

    def __init__(self, model: Any, normalizer: Any, env: Env, source: ModelSource) -> None:
        name, zoo = source.name, source.zoo
        seen, given = model.observation_space, env.observation_space
        if _form(model.action_space) != _form(env.action_space):
            raise _misfit(name, "actions", model.action_space, env.action_space)
        if not (stackings := _find_stackings(seen, given)):
            raise _misfit(name, "observations", seen, given)
        self._stackings, self._normalizer = stackings, normalizer
        self.depth = next(iter(stackings.values())).depth
        if zoo.frame_stack not in (None, self.depth):
            raise InputError(
                f"{name} does not fit the environment: its observations are {_form(seen)}, a stack "
                f"of {zoo.frame_stack} says {zoo.path}, and the environment's are {_form(given)}. "
                "Use the environment of its training, and leave the stacking to rollreel."
            )
        measured = normalizer and normalizer.observation_space
        self._normalizes_first = bool(normalizer) and _form(measured) == _form(given)
        self._types = {
            key: part.dtype for key, part in _parts(seen if self._normalizes_first else given)
        }
        is_stack_measured = self.depth > 1 and _form(measured) == _form(seen)
        if normalizer and normalizer.norm_obs and not (self._normalizes_first or is_stack_measured):
            statistics = source.vecnormalize or "VecNormalize"
            raise _misfit(f"{statistics}, for {name},", "observations", measured, given)
        self.warnings: list[str] = []
        is_known = zoo.frame_stack or unwrap_vec_wrapper(model.env, VecFrameStack)
        if self.depth > 1 and not (is_known or self._normalizes_first):
            self._check_bounds(seen, given, name)
        self.clear()

    def clear(self) -> None:
        self._frames: dict[str | None, list[Any]] = {}

    def __call__(self, observation: Any) -> Any:
        # As a VecEnv does. MuJoCo's pictures are flipped views, which torch refuses.
        observation = copy.deepcopy(observation)
        if self._normalizes_first:
            return self._stack(self._normalizer.normalize_obs(observation))
        observation = self._stack(observation)
        return self._normalizer.normalize_obs(observation) if self._normalizer else observation

    def _stack(self, observation: Any) -> Any:
        if self.depth == 1:
            return observation
        if None in self._stackings:
            return self._stack_part(None, observation)
        return {key: self._stack_part(key, observation[key]) for key in self._stackings}

    def _stack_part(self, key: str | None, part: Any) -> Any:
        """The newest comes last, and there are zeros before the first."""
        frame = np.asarray(part, self._types[key])
        earlier = self._frames.get(key) or [np.zeros_like(frame)] * self.depth
        self._frames[key] = [*earlier[1:], frame]
        return np.concatenate(self._frames[key], self._stackings[key].axis)

    def _check_bounds(self, seen: Any, given: Any, name: str) -> None:
        """VecFrameStack repeats each bound, which tells a stack from other observations as long."""
        is_shown = False
        for (key, stack), (_, frame) in zip(_parts(seen), _parts(given), strict=True):
            if is_image_space(frame):
                is_shown = True
                continue
            axis = self._stackings[key].axis
            ours, theirs = _bounds(stack, axis), _bounds(frame, axis)
            if not np.array_equal(ours, np.repeat(ours[:: self.depth], self.depth, 0)):
                raise _misfit(name, "observations", seen, given)
            is_shown |= np.allclose(ours[:: self.depth], theirs) and bool((ours != ours[0]).any())
        if not is_shown:
            self.warnings.append(
                f"{name} is given the last {self.depth} observations, as by VecFrameStack. Only "
                "their size suggests that: if a wrapper made them longer in training, add it."
            )


def _find_stackings(seen: Space[Any], given: Space[Any]) -> dict[str | None, _Stacking] | None:
    ours, theirs = dict(_parts(seen)), dict(_parts(given))
    if ours.keys() != theirs.keys():
        return None
    found = {key: each for key in ours if (each := _find_stacking(ours[key], theirs[key]))}
    is_whole = len(found) == len(ours) and len({each.depth for each in found.values()}) == 1
    return found if is_whole else None


def _find_stacking(seen: Any, given: Any) -> _Stacking | None:
    if _form(seen) == _form(given):
        return _Stacking(1)
    if not (isinstance(seen, spaces.Box) and isinstance(given, spaces.Box) and given.shape):
        return None
    ways = [(seen.shape, -1), (seen.shape, 0)]
    if is_image_space(seen):
        # The model keeps channels first, and transposes for itself.
        transposed = (*seen.shape[1:], seen.shape[0]), -1
        ways = [ways[1], transposed] if np.argmin(given.shape) == 0 else [transposed, ways[0]]
    for shape, axis in ways:
        depth = shape[axis] // given.shape[axis] if shape else 0
        stacked = list(given.shape)
        stacked[axis] *= depth
        if tuple(stacked) == shape:
            return _Stacking(depth, axis)
    return None


def _parts(space: Any) -> list[tuple[str | None, Any]]:
    """The entries of a Dict space, or else the whole of it under None."""
    return sorted(space.items()) if isinstance(space, spaces.Dict) else [(None, space)]


def _bounds(space: spaces.Box, axis: int) -> Any:
    """A row for each place along the axis."""
    ends = [np.moveaxis(end.astype(np.float64), axis, 0) for end in (space.low, space.high)]
    return np.stack(ends, -1).clip(-_NO_BOUND, _NO_BOUND)


def _form(space: Any) -> str:
    """A space without its bounds, which VecNormalize and new versions change harmlessly."""
    if isinstance(space, Mapping):
        return f"Dict({', '.join(f'{key}: {_form(space[key])}' for key in sorted(space))})"
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)


def _misfit(name: str, kind: str, own: Space[Any], given: Space[Any]) -> InputError:
    return InputError(
        f"{name} does not fit the environment: its {kind} are {_form(own)}, and the "
        f"environment's are {_form(given)}. Use the environment and wrappers of its training."
    )
