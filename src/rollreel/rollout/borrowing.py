"""Evaluating with the caller's own objects, and leaving them as they were."""

import contextlib
import copy
import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym

from rollreel.recording.controls import Controls
from rollreel.recording.tap import layers_of
from rollreel.recording.tape import Env
from rollreel.rollout.graphics import close_own_context, has_own_context
from rollreel.rollout.policies import is_sb3_model

# Generators, and the statistics of Gymnasium's normalising wrappers. A trainer may share them.
_PLAYED_ON_COPIES = ("_np_random", "_np_random_seed", "obs_rms", "return_rms")


@contextlib.contextmanager
def borrowed_env(env: Env) -> Iterator[Env]:
    """Puts back all but the state of play. A RecordEpisodes in it sees nothing meanwhile."""
    layers = layers_of(env)
    spaces = [
        part
        for layer in layers
        for name in ("action_space", "observation_space")
        for part in _with_subspaces(getattr(layer, name, None))
    ]
    with contextlib.ExitStack() as undo:
        for holder in {id(each): each for each in [*layers, *spaces]}.values():
            for name in _PLAYED_ON_COPIES:
                if hasattr(type(holder), name) or name in vars(holder):
                    _replace(undo, holder, name, copy.deepcopy(vars(holder).get(name)))
        for layer in layers:
            if isinstance(layer, gym.Wrapper):
                for name in [name for name, each in vars(layer).items() if each is layer.env]:
                    _replace(undo, layer, name, layer.env)  # `tap_base` inserts a wrapper
                for name in ("reset", "step") if isinstance(layer, Controls) else ():
                    _replace(
                        undo, layer, name, functools.partial(getattr(gym.Wrapper, name), layer)
                    )
        if not has_own_context(env):
            undo.callback(_close_context_quietly, env)
        yield env


@contextlib.contextmanager
def borrowed_network(policy: object) -> Iterator[None]:
    """Puts back a torch module's train or eval mode, and statistics such as batch norm's."""
    network: Any = getattr(policy, "policy", None) if is_sb3_model(policy) else policy
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as undo:
        for module in network.modules() if torch and isinstance(network, torch.nn.Module) else ():
            undo.callback(setattr, module, "training", module.training)
            for name, buffer in list(module.named_buffers(recurse=False)):
                undo.callback(setattr, module, name, buffer)
                setattr(module, name, buffer.clone())
        yield


def _replace(undo: contextlib.ExitStack, holder: object, name: str, value: object) -> None:
    own = vars(holder)
    if name in own:
        undo.callback(own.__setitem__, name, own[name])
    else:
        undo.callback(own.pop, name, None)
    own[name] = value


def _with_subspaces(space: object) -> list[object]:
    if not isinstance(space, gym.Space):
        return []
    parts = getattr(space, "spaces", ())
    parts = parts.values() if isinstance(parts, Mapping) else parts
    return [space, *(each for part in parts for each in _with_subspaces(part))]


def _close_context_quietly(env: Env) -> None:
    # The episode is whole by now, and a failing close must not cost it.
    with contextlib.suppress(Exception):
        close_own_context(env)
