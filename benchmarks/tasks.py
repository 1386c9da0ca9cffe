"""The environments and policies that rollreel and RecordVideo both play."""

import inspect
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import gymnasium as gym

from rollreel.demo.policies import land


@dataclass(frozen=True)
class Task:
    env: str
    policy: Callable
    arguments: dict = field(default_factory=dict)

    @property
    def record(self) -> list[str]:
        """Python's arguments for `rollreel record`."""
        options = [f"--env-arg={name}={value}" for name, value in self.arguments.items()]
        policy = f"{inspect.getfile(self.policy)}:{self.policy.__name__}"
        return ["-m", "rollreel", "record", self.env, *options, "--policy", policy]

    def make(self) -> gym.Env:
        return gym.make(self.env, render_mode="rgb_array", **self.arguments)

    def play(self, env: gym.Env, seed: int) -> Iterator[float | None]:
        """Pauses at each state, with the reward that led to it."""
        observation, _ = env.reset(seed=seed)
        yield None
        done = False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(self.policy(observation))
            done = terminated or truncated
            yield reward


def lean(observation) -> int:
    """Keeps the pole up for about 200 steps."""
    return int(observation[3] > 0)


def flail(observation) -> int:
    """No better than chance, but the same on both sides."""
    return zlib.crc32(observation.tobytes()) % 6


TASKS = {
    "LunarLander": Task("LunarLander-v3", land, {"enable_wind": True}),
    "CartPole": Task("CartPole-v1", lean),
    "Pong": Task("ale_py:ALE/Pong-v5", flail),
}
