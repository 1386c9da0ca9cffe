"""Whether a saved model fits an environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rollreel.errors import InputError
from rollreel.recording.tape import Env


def check_fit(model: Any, env: Env, name: str) -> None:
    seen, given = model.observation_space, env.observation_space
    if _form(model.action_space) != _form(env.action_space):
        raise _misfit(name, "actions", model.action_space, env.action_space)
    if not (_can_observe(seen, given) or count_stacked(seen, given) > 1):
        raise _misfit(name, "observations", seen, given)


def check_statistics_fit(normalizer: Any, env: Env, name: str) -> None:
    if normalizer.norm_obs and _form(normalizer.observation_space) != _form(env.observation_space):
        raise _misfit(name, "observations", normalizer.observation_space, env.observation_space)


def count_stacked(seen: Space[Any], given: Space[Any]) -> int:
    """How many of the environment's images VecFrameStack laid together for the model."""
    if _is_image(seen) and _is_image(given) and seen.shape and given.shape:
        count, rest = divmod(seen.shape[0], given.shape[2])
        if seen.shape[1:] == given.shape[:2] and not rest:
            return count
    return 1


def _can_observe(seen: Space[Any], given: Space[Any]) -> bool:
    if isinstance(seen, spaces.Dict) and isinstance(given, spaces.Dict):
        same_keys = seen.keys() == given.keys()
        return same_keys and all(_can_observe(part, given[key]) for key, part in seen.items())
    # The model keeps channels first, and transposes for itself.
    shape = given.shape or ()
    is_transposed = _is_image(seen) and seen.shape == shape[2:] + shape[:2]
    return is_transposed or _form(seen) == _form(given)


def _is_image(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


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
