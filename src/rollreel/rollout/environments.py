"""Building an environment from its name."""

import contextlib
import importlib.util
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rollreel.errors import InputError, RollreelError, nearest
from rollreel.recording.tape import Env
from rollreel.rollout.graphics import close_own_context
from rollreel.rollout.usercode import UserCodeError, load_module

_EXTRAS = ("box2d", "mujoco")
# Importing these packages registers the ids of a namespace.
_NAMESPACES = {
    "ALE": (["ale_py"], "Install rollreel with its 'atari' extra."),
    "dm_control": (["dm_control", "shimmy"], "Install shimmy[dm-control]."),
}
# Not none at all, as some wrappers insist on a TimeLimit under them.
_LIFTED_LIMIT = 2**31 - 1


def find_env(name: str) -> EnvSpec:
    """`Id` or `module:Id`. An id without a version is the latest one."""
    module, _, env_id = name.rpartition(":")
    if module:
        load_module(module, "environment")
    if env_id not in gym.registry:
        _register_namespace(env_id)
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


def make_env(spec: EnvSpec, args: dict[str, Any], *, is_capped: bool, for_filming: bool) -> Env:
    try:
        mode = {"render_mode": _render_mode(spec)} if for_filming else {}
        with warnings.catch_warnings():
            # Gymnasium repeats its advice on old versions for every new environment.
            warnings.filterwarnings("ignore", message=".*is out of date")
            limit = _LIFTED_LIMIT if is_capped else None
            return gym.make(spec, limit, disable_env_checker=True, **mode | args)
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


@contextlib.contextmanager
def closing(env: Env) -> Iterator[Env]:
    try:
        yield env
    finally:
        close_quietly(env)


def close_quietly(env: Env) -> None:
    # The episode is whole by now, and a failing close must not cost it.
    with contextlib.suppress(Exception):
        close_own_context(env)  # or collecting it later would delete the next one's buffers
    with contextlib.suppress(Exception):
        env.close()


def _register_namespace(env_id: str) -> None:
    # Atari's older ids, such as PongNoFrameskip-v4, have no namespace.
    may_be_atari = "/" not in env_id and importlib.util.find_spec("ale_py")
    namespace = "ALE" if may_be_atari else env_id.partition("/")[0]
    packages, cure = _NAMESPACES.get(namespace, ([], ""))
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise InputError(f"{env_id} needs the package {package}, which is missing. {cure}")
        load_module(package, "environment")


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
