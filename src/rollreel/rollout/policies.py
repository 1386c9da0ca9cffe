"""Policies of every kind behind one interface, scripted and noisy actions, and seeding.

The `borrowed_` blocks put the caller's objects back as they were.
"""

import contextlib
import copy
import functools
import inspect
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import Space, spaces

from rollreel.errors import InputError
from rollreel.recording.log_wrapper import Env, layers_of
from rollreel.recording.recorder import Controls
from rollreel.rollout.graphics import close_own_context, has_own_context

Actor = Callable[[Any], Any]
"""Plays one episode: from an observation to an action or a Decision."""

Policy = Callable[[Env], Actor]
"""Starts an episode with no memory of earlier ones."""

# Generators, and the statistics of Gymnasium's normalising wrappers. A trainer may share them.
_PLAYED_ON_COPIES = ("_np_random", "_np_random_seed", "obs_rms", "return_rms")

_CHOICES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

_first_seeds: dict[Any, int] = {}
"""What each of torch's generators was seeded with before any episode."""


def is_sb3_model(thing: Any) -> bool:
    sb3 = sys.modules.get("stable_baselines3")
    return sb3 is not None and isinstance(thing, sb3.common.base_class.BaseAlgorithm)


def as_policy(thing: Any, *, deterministic: bool = True) -> Policy:
    """A function, an object with SB3's `predict`, or a class of either, made anew each episode."""
    if isinstance(thing, str) and thing == "random":
        return lambda env: lambda _: env.action_space.sample()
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


def find_masks(env: Env) -> Callable[[], Any] | None:
    """The environment's `action_masks`. Gymnasium 0.29 has no `has_wrapper_attr`."""
    with contextlib.suppress(AttributeError):
        return env.get_wrapper_attr("action_masks")  # type: ignore[no-any-return]
    return None


def start_new_life(actor: Actor) -> None:
    """A wrapper has ended the episode, and the game goes on."""
    getattr(actor, "start_new_life", lambda: None)()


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


@contextlib.contextmanager
def borrowed_env(env: Env) -> Iterator[Env]:
    """Puts back all but the state of play. A RecordEpisodes in it sees nothing meanwhile."""
    layers = layers_of(env)
    all_spaces = [
        part
        for layer in layers
        for name in ("action_space", "observation_space")
        for part in _with_subspaces(getattr(layer, name, None))
    ]
    with contextlib.ExitStack() as undo:
        for holder in {id(each): each for each in [*layers, *all_spaces]}.values():
            for name in _PLAYED_ON_COPIES:
                if hasattr(type(holder), name) or name in vars(holder):
                    _replace(undo, holder, name, copy.deepcopy(vars(holder).get(name)))
        for layer in layers:
            if isinstance(layer, gym.Wrapper):
                for name in [name for name, each in vars(layer).items() if each is layer.env]:
                    _replace(undo, layer, name, layer.env)  # `insert_log_wrapper` inserts a wrapper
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


def derive_seeds(seed: int) -> dict[str, int]:
    """A 32-bit seed for each generator besides the environment's, so that no two are alike."""
    names = ("python", "numpy", "torch", "actions", "noise")
    states = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(len(names))
    return dict(zip(names, states.tolist(), strict=True))


def seed_globals(seed: int) -> None:
    seeds = derive_seeds(seed)
    random.seed(seeds["python"])
    np.random.seed(seeds["numpy"])
    for generator in _torch_generators():
        _first_seeds.setdefault(generator, generator.initial_seed())
        generator.manual_seed(seeds["torch"])


@contextlib.contextmanager
def borrowed_globals() -> Iterator[None]:
    """Put the generators back afterwards, so that a trainer never notices an evaluation."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_states = {each: each.get_state() for each in _torch_generators()}
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for generator in _torch_generators():
            if generator in torch_states:
                generator.set_state(torch_states[generator])
            else:  # the evaluation started the GPU, or imported torch
                generator.manual_seed(_first_seeds.get(generator, generator.initial_seed()))


def _torch_generators() -> list[Any]:
    # Not torch.manual_seed, which would also replace the seed of a GPU that has yet to start.
    if (torch := sys.modules.get("torch")) is None:
        return []
    return [torch.default_generator, *torch.cuda.default_generators]
