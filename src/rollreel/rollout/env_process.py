"""Playing in another process with a policy that stays in this one.

An environment that draws cannot share a process with a trainer that does; see graphics.py. The
child gets its work by cloudpickle, as a SubprocVecEnv's does, and asks its parent for each action.
"""

import contextlib
import functools
import io
import pickle
import random
import subprocess
import sys
import warnings
from collections.abc import Callable
from typing import IO, Any, TypeVar

import cloudpickle
import gymnasium as gym
import numpy as np

from rollreel.core.processes import OWN_GROUP, python_main
from rollreel.core.values import from_tensor
from rollreel.errors import InputError, RollreelError, describe, user_traceback
from rollreel.recording.log_wrapper import Env
from rollreel.rollout.child import reserve_standard_streams
from rollreel.rollout.graphics import prepare_rendering
from rollreel.rollout.policies import (
    Actor,
    Decision,
    Policy,
    find_masks,
    seed_globals,
    start_new_life,
)

T = TypeVar("T")
PolicyFor = Callable[[int], Policy]
"""The policy for the episode of a seed."""

_EXIT_SECONDS = 30
_WHY = "The environment needs a process of its own, as this one holds a GL context or a window"
_CURE = "Give an id, the environment itself, or a function that makes one from plain values."


def run_in_env_process(work: Callable[[PolicyFor], T], policy: Policy | None = None) -> T:
    """What `work` returns there. Any error comes back as a RollreelError."""
    try:
        request = sys.path, _pickle_registry(), _pickle(work)
    except Exception as error:
        raise InputError(f"{_WHY}, and cannot be sent there: {describe(error)}. {_CURE}") from None
    child = subprocess.Popen(
        python_main(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        **OWN_GROUP,
    )
    assert child.stdin and child.stdout
    try:
        _send(child.stdin, request)
        host = _PolicyHost(policy)
        while (message := pickle.load(child.stdout))[0] not in ("returned", "raised"):
            _send(child.stdin, host.answer(*message))
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        message = "raised", None
    finally:
        _end(child)
    if message[0] == "raised":
        status = f"The environment's process ended with status {child.returncode}."
        raise message[1] or RollreelError(status)
    result: T = message[1]
    return result


def _end(child: "subprocess.Popen[bytes]") -> None:
    """Without its pipes, the child stores an open episode as interrupted, and exits."""
    for pipe in child.stdin, child.stdout:
        with contextlib.suppress(OSError):
            pipe.close()  # type: ignore[union-attr]
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_EXIT_SECONDS)
    finally:
        child.kill()
        child.wait()


class _StandIn(gym.Env[Any, Any]):
    """What a policy may ask of an environment."""

    def __init__(self, env: Env) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.masks = None
        if find_masks(env):
            self.action_masks = functools.partial(getattr, self, "masks")


class _PolicyHost:
    """The parent's side. The global generators travel too, as both sides draw from them."""

    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy

    def answer(self, request: str, generators: Any, *arguments: Any) -> tuple[Any, Any, Any]:
        """The answer, the text of an error, and the generators."""
        if request == "start":
            seed_globals(arguments[0])
        _set_generators(generators)
        try:
            answer = getattr(self, f"_{request}")(*arguments)
            return cloudpickle.dumps(answer), None, _get_generators()
        except (Exception, SystemExit) as error:
            return None, user_traceback(error), generators

    def _start(self, seed: int, env: _StandIn) -> dict[str, Any]:
        assert self._policy
        self._env, self._actor = env, self._policy(env)
        names = [name for name in ("labels", "warnings") if hasattr(self._actor, name)]
        return {name: getattr(self._actor, name) for name in names}

    def _new_life(self) -> None:
        start_new_life(self._actor)

    def _act(self, observation: Any, masks: Any) -> Any:
        self._env.masks = masks
        action = self._actor(observation)
        if not isinstance(action, Decision):
            return from_tensor(action)
        signals = {name: from_tensor(value) for name, value in action.signals.items()}
        return Decision(from_tensor(action.action), **signals)


class _Parent:
    """The child's side."""

    def __init__(self) -> None:
        self._in, self._out = reserve_standard_streams()

    def receive(self) -> Any:
        try:
            return pickle.load(self._in)
        except (EOFError, pickle.UnpicklingError):
            raise KeyboardInterrupt from None

    def send(self, *message: Any) -> None:
        try:
            _send(self._out, message)
        except BrokenPipeError:
            raise KeyboardInterrupt from None

    def start(self, seed: int, env: Env) -> Actor:
        stand_in = _StandIn(env)
        has_masks = hasattr(stand_in, "action_masks")

        def act(observation: Any) -> Any:
            masks = env.get_wrapper_attr("action_masks")() if has_masks else None
            return self._ask("act", observation, masks)

        vars(act).update(self._ask("start", seed, stand_in))
        vars(act)["start_new_life"] = functools.partial(self._ask, "new_life")
        return act

    def _ask(self, request: str, *arguments: Any) -> Any:
        self.send(request, _get_generators(), *arguments)
        answer, error, generators = self.receive()
        _set_generators(generators)
        if error:
            raise RollreelError(error)
        return pickle.loads(answer)


def main() -> None:
    parent = _Parent()
    prepare_rendering()
    with contextlib.suppress(KeyboardInterrupt):
        sys.path[:], registry, work = parent.receive()
        # A package that registers ids finds them there already.
        warnings.filterwarnings("ignore", message=".*Overriding environment")
        for spec in registry:
            with contextlib.suppress(Exception):
                gym.registry.update(pickle.loads(spec))
        try:
            result = pickle.loads(work)(lambda seed: functools.partial(parent.start, seed))
        except Exception as error:
            is_ours = type(error).__module__ == RollreelError.__module__
            parent.send("raised", error if is_ours else RollreelError(user_traceback(error)))
        else:
            parent.send("returned", result)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        # MuJoCo's would be made anew from its arguments, without what was changed since.
        if isinstance(thing, gym.Env):
            raise InputError("it refers to an environment that is already made")
        return super().reducer_override(thing)


def _pickle(thing: Any) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(thing)
    return stream.getvalue()


def _pickle_registry() -> list[bytes]:
    """Each id by itself, so that one which cannot be sent costs no other."""
    specs = []
    for name, spec in gym.registry.items():
        with contextlib.suppress(Exception):
            specs.append(_pickle({name: spec}))
    return specs


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


def _get_generators() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


def _set_generators(states: tuple[Any, Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])
