"""An environment described by names and plain values, so that any process can build it."""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rollreel.episodes.stored import from_stored, stored_names
from rollreel.episodes.values import as_json
from rollreel.errors import InputError, suggest
from rollreel.recording.recipes import Recipe
from rollreel.recording.tape import Env
from rollreel.rollout.environments import close_quietly, find_env, make_env
from rollreel.rollout.initial_state import start_from
from rollreel.rollout.usercode import blame_user, load_object

PROCESS_INDEX = "ROLLREEL_PROCESS_INDEX"


@dataclass(frozen=True)
class Blueprint:
    STORED: ClassVar = stored_names("env factory args wrappers initial_state is_capped")

    env: str | None = None
    factory: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    wrappers: list[dict[str, dict[str, Any]]] = field(default_factory=list)
    initial_state: Any = None
    is_capped: bool = False
    """The loop has a cap of its own, which replaces an id's time limit."""

    @property
    def is_plain(self) -> bool:
        """Whether it builds just what `gym.make` does."""
        return not (self.factory or self.wrappers) and self.initial_state is None

    @property
    def names_user_code(self) -> bool:
        names = [self.env or "", *(name for wrapper in self.wrappers for name in wrapper)]
        return bool(self.factory) or any(":" in name for name in names)

    def build(self, *, for_filming: bool) -> Env:
        if self.factory:
            factory = load_object(self.factory, "factory")
            env = call_factory(factory, self.args, for_filming=for_filming)
        else:
            spec = find_env(self.env or "")
            env = make_env(spec, self.args, is_capped=self.is_capped, for_filming=for_filming)
        try:
            if self.initial_state is not None:
                env = start_from(env, self.initial_state)
            for wrapper in self.wrappers:
                for name, args in wrapper.items():
                    env = _wrap(env, name, args)
        except BaseException:
            close_quietly(env)
            raise
        return env


def make_from_recipe(recipe: Recipe, *, for_filming: bool) -> Env:
    for folder in [] if recipe.get("portable") else [recipe["folder"], recipe.get("path")]:
        if folder and folder not in sys.path:
            sys.path.append(folder)
    if "blueprint" in recipe:
        blueprint = Blueprint(**from_stored(Blueprint, recipe["blueprint"]))
        return blueprint.build(for_filming=for_filming)
    spec = EnvSpec(recipe["env"], load_object(recipe["entry_point"], "environment"))
    # JSON turned tuples into lists, and Atari minds.
    registered = getattr(gym.registry.get(spec.id), "kwargs", {})
    same = {k: v for k, v in registered.items() if as_json(v) == recipe["args"].get(k, ...)}
    return make_env(spec, recipe["args"] | same, is_capped=False, for_filming=for_filming)


def call_factory(factory: Callable[..., Any], args: dict[str, Any], *, for_filming: bool) -> Env:
    """It is given `render_mode` and `index` if it has parameters of those names."""
    with blame_user("The factory"):
        parameters = inspect.signature(factory).parameters
        offered = {
            "render_mode": "rgb_array" if for_filming else None,
            "index": int(os.environ.get(PROCESS_INDEX) or 0),
        }
        env = factory(**{k: value for k, value in offered.items() if k in parameters} | args)
    return _check_env(env, "The factory")


def _wrap(env: Env, name: str, args: dict[str, Any]) -> Env:
    if ":" in name:
        wrapper = load_object(name, "wrapper")
    elif name in (known := [each for each in gym.wrappers.__all__ if each[0].isupper()]):
        wrapper, args = None, {key: _as_gymnasium_wants(key, value) for key, value in args.items()}
    else:
        raise InputError(
            f"Unknown wrapper {name!r}. {suggest(name, known)} Write your own as MODULE:NAME."
        )
    with blame_user(f"The wrapper {name}"):
        wrapped = (wrapper or getattr(gym.wrappers, name))(env, **args)
    return _check_env(wrapped, f"The wrapper {name}")


def _as_gymnasium_wants(name: str, value: Any) -> Any:
    """A spec has only lists, and Gymnasium's wrappers insist on arrays and tuples."""
    if not isinstance(value, list):
        return value
    return np.array(value, np.float32) if name.startswith(("min_", "max_")) else tuple(value)


def _check_env(env: object, source: str) -> Env:
    if not isinstance(env, gym.Env):
        raise InputError(f"{source} returned a {type(env).__name__}, not a Gymnasium environment.")
    return env
