"""Painted environments that misbehave."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.support.painted import PaintedEnv, paint


class Hidden(PaintedEnv):
    """From episode `honest` on, its rewards come from a source that no seed reaches."""

    def __init__(self, honest=0, **options):
        super().__init__(**options)
        self.honest = honest

    def step(self, action):
        observation, reward, *rest = super().step(action)
        noise = int.from_bytes(os.urandom(4)) / 2**40
        return observation, reward + noise * (self.episode >= self.honest), *rest


class Slow(PaintedEnv):
    def step(self, action):
        time.sleep(0.1)
        return super().step(action)


class Keyed(PaintedEnv):
    """Its dicts come in a changing order, and it reuses their arrays."""

    def __init__(self, has_text=True, **options):
        super().__init__(**options)
        self.qpos, self.has_text = np.zeros(2), has_text
        spaces, box = gym.spaces, lambda *shape: gym.spaces.Box(-99, 99, shape)
        self.observation_space = spaces.Dict(
            arm=spaces.Dict(qpos=box(2)),
            goal=box(2),
            pair=spaces.Tuple([spaces.Discrete(2), box(1)]),
            speed=box(),
            camera=box(30, 30),
        )

    def observe(self):
        self.qpos[:] = self.steps, -self.steps
        parts = {
            "speed": self.steps / 2,
            "goal": np.array([self.episode, 7]),
            "camera": np.zeros((30, 30)),
            "pair": (1, np.array([2 * self.steps])),
            "arm": {"qpos": self.qpos},
        } | ({"hint": "go"} if self.has_text else {})
        return dict(reversed(parts.items())) if (self.steps + self.episode) % 2 else parts

    def step(self, action):
        *rest, info = super().step(action)
        info |= {"reward/late": self.steps, "grip": {"width": 2 * self.steps}, "speed": 99}
        return *rest, info | {"mode": "late" if self.steps > 5 else "early"}


class Team(PaintedEnv):
    """In RLlib's form."""

    def observe(self):
        return {"a": super().observe(), "b": -super().observe()}

    def step(self, action):
        observations, _, done, _, _ = super().step(action)
        return observations, {"a": 1, "b": 0}, {"__all__": done}, {"__all__": False}, {}


class Fragile(PaintedEnv):
    """Episode 101 ends a worker's process."""

    def step(self, action):
        if self.episode == 101 and "ROLLREEL_PROCESS_INDEX" in os.environ:
            os._exit(7)
        return super().step(action)


class Scrolling(PaintedEnv):
    """It paints how often it has been drawn, in place of its step."""

    def render(self):
        self.frames_rendered = getattr(self, "frames_rendered", -1) + 1
        return paint(self.episode, self.frames_rendered)


class Flashing(PaintedEnv):
    """After step 190, the next `frames` frames that are drawn show a flash, painted as step 999."""

    def __init__(self, frames, **options):
        super().__init__(**options)
        self.frames, self.flash = frames, 0

    def step(self, action):
        self.flash += self.frames * (self.steps == 190)
        return super().step(action)

    def render(self):
        shown, self.flash = 999 if self.flash else self.steps, max(self.flash - 1, 0)
        return paint(self.episode, shown)


class Flickering(PaintedEnv):
    """Drawing takes the random numbers that its rewards come from."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.np_random.random(), *rest

    def render(self):
        self.np_random.random()
        return super().render()


class TwoViews(PaintedEnv):
    def render(self):
        return {"off": None, "top": super().render(), "side": paint(999, 0)}


class Gated(PaintedEnv):
    """In a worker, drawing episode N leaves the file `drawing-N-PID`, and waits while there is a
    `gate-N`. With a `crash-N`, the process ends."""

    def render(self):
        if "ROLLREEL_PROCESS_INDEX" in os.environ and self.steps:
            Path(f"drawing-{self.episode}-{os.getpid()}").touch()
            while Path(f"gate-{self.episode}").exists():
                time.sleep(0.02)
            if Path(f"crash-{self.episode}").exists():
                os._exit(7)
        return super().render()


KEYED = "Keyed-v0"
for name in "Keyed", "Team", "Fragile", "Scrolling", "Flashing", "Flickering", "TwoViews", "Gated":
    gym.register(f"{name}-v0", f"tests.support.odd_envs:{name}", disable_env_checker=True)
gym.register("Slow-v0", "tests.support.odd_envs:Slow")
HIDDEN = "Hidden-v0"
gym.register(HIDDEN, "tests.support.odd_envs:Hidden")
