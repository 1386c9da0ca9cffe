"""Building an environment from its name."""

import contextlib
import sys
import warnings
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rollreel.errors import InputError, RollreelError, nearest
from rollreel.recording.recipes import Recipe
from rollreel.recording.tape import Env
from rollreel.rollout.usercode import UserCodeError, load_module, load_object

_EXTRAS = ("box2d", "mujoco")


def find_env(name: str) -> EnvSpec:
    """`Id` or `module:Id`. An id without a version is the latest one."""
    module, _, env_id = name.rpartition(":")
    if module:
        load_module(module, "environment")
    if env_id in gym.registry:
        return gym.registry[env_id]
    if versions := [
        spec for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == env_id
    ]:
        return max(versions, key=lambda spec: spec.version or 0)
    hint = f"Did you mean {near!r}? " if (near := nearest(env_id, gym.registry)) else ""
    raise InputError(
        f"Unknown environment {env_id!r}. {hint}"
        "If a package or file of yours registers it, write MODULE:ID."
    )


def make_env(
    spec: EnvSpec, args: dict[str, Any], *, max_steps: int | None, for_filming: bool
) -> Env:
    try:
        mode = {"render_mode": _render_mode(spec)} if for_filming else {}
        with warnings.catch_warnings():
            # Gymnasium repeats its advice on old versions for every new environment.
            warnings.filterwarnings("ignore", message=".*is out of date")
            return gym.make(spec, max_steps, disable_env_checker=True, **mode | args)
    except RollreelError:
        raise
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in _EXTRAS if extra in str(spec.entry_point)), None)
        cure = f"Install rollreel with its {extra!r} extra." if extra else str(error)
        raise InputError(f"{spec.id} needs a package that is missing. {cure}") from None
    except Exception as error:
        if isinstance(error, TypeError) and "unexpected keyword argument" in str(error):
            cause = str(error).partition(" was raised from")[0]
            raise InputError(f"{spec.id} refuses its arguments: {cause}.") from None
        raise UserCodeError(f"Making {spec.id}", error) from None


def make_from_recipe(recipe: Recipe, *, for_filming: bool) -> Env:
    for folder in filter(None, (recipe["folder"], recipe.get("path"))):
        if folder not in sys.path:
            sys.path.append(folder)
    creator = load_object(recipe["entry_point"], "environment")
    spec = EnvSpec(recipe["env"], creator)
    return make_env(spec, recipe["args"], max_steps=None, for_filming=for_filming)


def close_quietly(env: Env) -> None:
    # The episode is whole by now, and a failing close must not cost it.
    with contextlib.suppress(Exception):
        env.close()


def _render_mode(spec: EnvSpec) -> str:
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    metadata = getattr(creator, "metadata", None)
    modes = metadata.get("render_modes") if isinstance(metadata, dict) else None
    for mode in "rgb_array", "ansi":
        if modes is None or mode in modes:
            return mode
    raise InputError(
        f"{spec.id} cannot be filmed: its render modes are {modes}, and neither rgb_array nor "
        "ansi is among them. Add one, or record with --film none."
    )
