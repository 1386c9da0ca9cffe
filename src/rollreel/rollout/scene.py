"""An environment as an evaluation wants it: how it is made, judged, capped and filmed."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from rollreel import limits
from rollreel.episodes.outcomes import Rule
from rollreel.episodes.values import clean_text
from rollreel.errors import InputError
from rollreel.recording.camera import Lens
from rollreel.recording.controls import FILMABLE_MODES
from rollreel.recording.recipes import describe_replay, given_params
from rollreel.recording.tape import Env, Tap, layers_of, tap_base
from rollreel.rollout.environments import close_quietly, find_env, make_env
from rollreel.rollout.headless import GL_CURE
from rollreel.rollout.usercode import UserCodeError
from rollreel.video import find_ffmpeg, frame_rate

Maker = Callable[[bool], contextlib.AbstractContextManager[Env]]
"""Makes an environment, for filming or not, and closes it afterwards."""


@dataclass(frozen=True)
class Set:
    """A scene, built for one episode."""

    env: Env
    base: Tap
    taped: Tap
    """Around whatever the recipe builds."""
    lens: Lens
    facts: dict[str, Any]
    labels: dict[str, Any]
    max_steps: int | None
    is_cap_ours: bool


@dataclass(frozen=True)
class Scene:
    make: Maker
    rule: Rule | None = None
    max_steps: int | None = None
    fps: float | None = None
    stride: int = 1
    size: int | None = None
    info_keys: tuple[str, ...] = ()
    labels: dict[str, Any] = field(default_factory=dict)

    @contextlib.contextmanager
    def build(self, *, for_filming: bool) -> Iterator[Set]:
        """Anew for each episode, because some environments keep state across resets."""
        with self.make(for_filming) as env:
            if for_filming and env.render_mode not in FILMABLE_MODES:
                raise InputError(
                    f"The environment's render_mode is {env.render_mode!r}, so it cannot be "
                    "filmed. Make it with render_mode='rgb_array', or film none."
                )
            env, base = tap_base(env)
            spec = env.unwrapped.spec
            lens = Lens(
                frame_rate(self.fps, env.metadata.get("render_fps")), self.stride, self.size
            )
            name = clean_text(spec.id if spec else type(env.unwrapped).__name__)
            facts = {"env": name, "params": given_params(spec), **describe_replay(spec, lens)}
            has_limit = any(isinstance(each, gym.wrappers.TimeLimit) for each in layers_of(env))
            is_cap_ours = not (self.max_steps or has_limit)
            max_steps = limits.DEFAULT_MAX_STEPS if is_cap_ours else self.max_steps
            yield Set(env, base, base, lens, facts, self.labels, max_steps, is_cap_ours)

    def rehearse(self, *, film: bool) -> None:
        """Raise now what would otherwise fail every episode."""
        if film:
            find_ffmpeg()
        with self.build(for_filming=film) as built:
            try:
                built.env.reset(seed=0)
            except Exception:
                return  # It may be this seed alone; the episodes will tell.
            try:
                if film:
                    built.env.render()
            except Exception as error:
                cure = f"{GL_CURE} Or film" if "mujoco" in sys.modules else "Mend it, or film"
                raise InputError(f"{UserCodeError('Rendering', error)}\n\n{cure} none.") from None


def maker_of(env: object, args: dict[str, Any], *, is_capped: bool) -> Maker:
    """From an id, a function that makes one, or an environment, which stays the caller's."""
    if isinstance(env, gym.Env):
        return lambda _: contextlib.nullcontext(env)
    if isinstance(env, str):
        spec, limit = find_env(env), -1 if is_capped else None
        return lambda film: _closing(make_env(spec, args, max_steps=limit, for_filming=film))
    if callable(env):
        return lambda film: _closing(call_factory(env, args, for_filming=film))
    raise InputError(
        f"A {type(env).__name__} is no environment. Give a Gymnasium id, a function that makes "
        "one environment, or the environment itself."
    )


def call_factory(
    factory: Callable[..., Any], args: dict[str, Any], *, for_filming: bool, index: int = 0
) -> Env:
    """It is given `render_mode` and `index` if it has parameters of those names."""
    parameters = inspect.signature(factory).parameters
    offered = {"render_mode": "rgb_array" if for_filming else None, "index": index}
    env = factory(**{name: value for name, value in offered.items() if name in parameters} | args)
    if not isinstance(env, gym.Env):
        raise InputError(
            f"The factory returned a {type(env).__name__}, not a Gymnasium environment."
        )
    return env


@contextlib.contextmanager
def _closing(env: Env) -> Iterator[Env]:
    try:
        yield env
    finally:
        close_quietly(env)
