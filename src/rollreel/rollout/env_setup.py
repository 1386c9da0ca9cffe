"""An environment as an evaluation wants it: how it is made, judged, capped and filmed."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from rollreel import limits
from rollreel.core.outcomes import Rule
from rollreel.core.values import clean_text
from rollreel.errors import InputError, RollreelError
from rollreel.recording.filming import FILMABLE_MODES, VideoOptions
from rollreel.recording.recipes import (
    EnvRecipe,
    count_names,
    describe_replay,
    given_params,
    known_labels,
    natural_fps,
    step_seconds,
)
from rollreel.recording.replay_log import Env, LogWrapper, insert_log_wrapper, layers_of
from rollreel.rollout.actions import Noise
from rollreel.rollout.environments import call_factory, closing, find_env, make_env
from rollreel.rollout.graphics import GL_CURE
from rollreel.rollout.policies import borrowed_env
from rollreel.rollout.usercode import UserCodeError, blame_user
from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.writer import frame_rate

Maker = Callable[[bool], contextlib.AbstractContextManager[Env]]
"""Makes an environment, for filming or not, and closes it afterwards."""


@dataclass(frozen=True)
class BuiltEnv:
    """An EnvSetup, built for one episode."""

    env: Env
    base: LogWrapper
    logged: LogWrapper
    """Around whatever the recipe builds."""
    video_options: VideoOptions
    facts: dict[str, Any]
    labels: dict[str, Any]
    max_steps: int | None
    is_cap_ours: bool
    max_base_steps: float

    @property
    def is_out_of_time(self) -> bool:
        return (
            self.base.replay_log is not None
            and len(self.base.replay_log.rewards) >= self.max_base_steps
        )


@dataclass(frozen=True)
class EnvSetup:
    make: Maker
    rule: Rule | None = None
    max_steps: int | None = None
    fps: float | None = None
    stride: int = 1
    size: int | None = None
    info_keys: tuple[str, ...] = ()
    labels: dict[str, Any] = field(default_factory=dict)
    max_seconds: float | None = None
    action_repeat: int = 1
    action_noise: float = 0
    recipe: EnvRecipe | None = None
    """What `make` builds, where that has a name."""

    @contextlib.contextmanager
    def build(self, *, for_filming: bool) -> Iterator[BuiltEnv]:
        """Anew for each episode, because some environments keep state across resets."""
        with self.make(for_filming) as env:
            if for_filming:
                check_render_mode(env)
            env, base = insert_log_wrapper(env)
            logged, spec = base, env.unwrapped.spec
            fps = frame_rate(self.fps, natural_fps(env) / self.action_repeat)
            video_options = VideoOptions(fps, self.stride, self.size)
            replay = describe_replay(spec, video_options)
            if self.recipe and not (self.recipe.is_plain and replay["recipe"]):
                env = logged = LogWrapper(env)
                replay = describe_replay(spec, video_options, self.recipe)
            name = clean_text(spec.id if spec else type(env.unwrapped).__name__)
            is_cap_ours = not (self.max_steps or self.max_seconds or _has_time_limit(env))
            yield BuiltEnv(
                env,
                base,
                logged,
                video_options,
                facts={"env": name, "params": given_params(spec), **replay},
                labels=known_labels(env) | self.labels,
                max_steps=limits.DEFAULT_MAX_STEPS if is_cap_ours else self.max_steps,
                is_cap_ours=is_cap_ours,
                max_base_steps=self._count_base_steps(env),
            )

    def check(self, *, film: bool, reset: bool = True) -> None:
        """Raise now what would otherwise fail every episode."""
        if film:
            find_ffmpeg()
        with blame_user("Making the environment"), self.build(for_filming=film) as built:
            self._check_spaces(built.env)
            if not reset:
                return
            try:
                built.env.reset(seed=0)
            except RollreelError:
                raise
            except Exception:
                return  # It may be this seed alone; the episodes will tell.
            try:
                if film:
                    built.env.render()
            except Exception as error:
                cure = f"{GL_CURE} Or film" if "mujoco" in sys.modules else "Mend it, or film"
                raise InputError(f"{UserCodeError('Rendering', error)}\n\n{cure} none.") from None

    def _count_base_steps(self, env: Env) -> float:
        if self.max_seconds is None:
            return math.inf
        return round(self.max_seconds / step_seconds(env), 6)

    def _check_spaces(self, env: Env) -> None:
        if self.action_noise:
            Noise(env.action_space, self.action_noise, seed=0)
        if names := self.labels.get("action"):
            _check_names("action_names", names, env.action_space)
        if (names := self.labels.get("observation")) and env.observation_space.shape:
            _check_names("observation_names", names, env.observation_space)


def check_render_mode(env: Env) -> None:
    if env.render_mode not in FILMABLE_MODES:
        raise InputError(
            f"The environment's render_mode is {env.render_mode!r}, so it cannot be filmed. Make "
            "it with render_mode='rgb_array', or film none."
        )


def maker_of(env: object, args: dict[str, Any], *, is_capped: bool) -> Maker:
    """From an id, a function that makes one, or an environment, which stays the caller's."""
    if isinstance(env, gym.Env):
        return lambda _: borrowed_env(env)
    if isinstance(env, str):
        spec = find_env(env)
        return lambda film: _owned(make_env(spec, args, is_capped=is_capped, for_filming=film))
    if callable(env):
        return lambda film: _owned(call_factory(env, args, for_filming=film))
    raise InputError(
        f"A {type(env).__name__} is no environment. Give a Gymnasium id, a function that makes "
        "one environment, or the environment itself."
    )


@contextlib.contextmanager
def _owned(env: Env) -> Iterator[Env]:
    # A new environment may still share a space or statistics with the trainer's.
    with closing(env), borrowed_env(env):
        yield env


def _has_time_limit(env: Env) -> bool:
    is_atari = "ale" in vars(env.unwrapped)
    return is_atari or any(isinstance(each, gym.wrappers.TimeLimit) for each in layers_of(env))


def _check_names(key: str, names: list[str], space: gym.Space[Any]) -> None:
    if (count := count_names(space)) not in (None, len(names)):
        raise InputError(f"{key} has {len(names)} names, and the environment needs {count}.")
