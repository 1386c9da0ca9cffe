"""Names for the actions and observations of well-known environments."""

from typing import Any

import gymnasium as gym

from rollreel.recording.tape import Env

_LANDER = "x, y, x speed, y speed, angle, spin, left leg, right leg"
_ACROBOT = "cos 1, sin 1, cos 2, sin 2, spin 1, spin 2"
# By class, so that an id registered with other arguments has them too: discrete actions,
# continuous actions, observations.
_NAMES = {
    "CartPoleEnv": ("left, right", "", "position, speed, angle, spin"),
    "LunarLander": ("idle, left, main, right", "main, side", _LANDER),
    "MountainCarEnv": ("left, coast, right", "", "position, speed"),
    "Continuous_MountainCarEnv": ("", "force", "position, speed"),
    "AcrobotEnv": ("torque -1, torque 0, torque +1", "", _ACROBOT),
    "PendulumEnv": ("", "torque", "cos, sin, spin"),
}


def known_labels(env: Env) -> dict[str, list[str]]:
    """Labels for a trace, leaving out those of a space that a wrapper has changed."""
    base: Any = env.unwrapped
    labels = {}
    if "ale" in vars(base) and isinstance(base.action_space, gym.spaces.Discrete):
        labels["action"] = list(base.get_action_meanings())
    elif type(base).__module__.startswith("gymnasium.") and type(base).__name__ in _NAMES:
        discrete, continuous, observation = _NAMES[type(base).__name__]
        action = discrete if isinstance(base.action_space, gym.spaces.Discrete) else continuous
        labels = {"action": action.split(", "), "observation": observation.split(", ")}
    return {
        kind: names
        for kind, names in labels.items()
        if count_names(getattr(env, f"{kind}_space")) == len(names)
    }


def count_names(space: gym.Space[Any]) -> int | None:
    """One for each choice or each number, where that is plain."""
    if isinstance(space, gym.spaces.Discrete):
        return int(space.n)
    return gym.spaces.flatdim(space) if isinstance(space, gym.spaces.Box) else None
