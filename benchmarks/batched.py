"""What logging 4,096 batched environments costs the trainer, for a step and for an ended episode.

The simulator has Isaac Lab's API and a quadruped's sizes, in torch tensors on the CPU. Times are
the CPU time of the trainer's process, less that of the same loop without the wrapper.
"""

import os
import time
import tracemalloc
from unittest import mock

import gymnasium as gym
import torch
from measure import clean_settings, scratch

import rollreel

OBSERVATIONS, ACTIONS = 48, 12
TARGET_MS = 1.0


class Simulator(gym.Env):
    is_vector_env = True

    def __init__(self, count: int, length: int, *, is_staggered: bool = False) -> None:
        self.num_envs, self.length = count, length
        self.first_length = torch.arange(count) % length + 1 if is_staggered else length
        self.observations, self.rewards = torch.randn(count, OBSERVATIONS), torch.randn(count)
        self.fallen = torch.zeros(count, dtype=torch.bool)

    def reset(self, *, seed=None, options=None):
        self.episode_length_buf = torch.zeros(self.num_envs, dtype=torch.long)
        self.limit = torch.full((self.num_envs,), 0) + self.first_length
        return {"policy": self.observations}, {}

    def step(self, actions):
        self.episode_length_buf += 1
        is_over = self.episode_length_buf >= self.limit
        self.episode_length_buf[is_over], self.limit[is_over] = 0, self.length
        info = {"success": self.fallen, "log": {"height": torch.tensor(0.3)}}
        return {"policy": self.observations}, self.rewards, self.fallen, is_over, info


def record(simulator: Simulator) -> gym.Env:
    return rollreel.RecordEpisodes(simulator, "batched", film="none")


def train(env: gym.Env, steps: int, *, annotates: bool = False) -> float:
    """Milliseconds in all."""
    count = env.unwrapped.num_envs
    actions, values = torch.randn(64, count, ACTIONS), torch.randn(count, 1)
    start = time.process_time()
    for step in range(steps):
        if annotates:
            env.checkpoint = step
            env.annotate(value=values)
        env.step(actions[step % len(actions)])
    return 1000 * (time.process_time() - start)


def added(steps: int, *arguments: int, annotates: bool = False, **options: bool) -> float:
    bare, logged = Simulator(*arguments, **options), record(Simulator(*arguments, **options))
    bare.reset(), logged.reset()
    with logged:
        return train(logged, steps, annotates=annotates) - train(bare, steps)


def held_megabytes(count: int, length: int) -> float:
    """After two episodes' time, when the open ones are of every age."""
    with record(Simulator(count, length, is_staggered=True)) as env:
        env.reset()
        tracemalloc.start()
        train(env, 2 * length)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return held / 1e6


def small_vector_ms(steps: int) -> list[float]:
    """A step of Gymnasium's own vector of 8 Pendulums: bare, and logged."""
    bare, logged = (gym.make_vec("Pendulum-v1", 8, "sync") for _ in range(2))
    logged = rollreel.RecordVectorEpisodes(logged, "vector", film="none")
    actions, times = bare.action_space.sample(), []
    for envs in bare, logged:
        envs.reset(seed=0)
        start = time.process_time()
        for _ in range(steps):
            envs.step(actions)
        times.append(1000 * (time.process_time() - start) / steps)
        envs.close()
    return times


def main(count: int = 4096, steps: int = 1000) -> None:
    torch.set_num_threads(1)
    with scratch() as folder:
        settings = clean_settings() | {"ROLLREEL_HOME": str(folder)}
        with mock.patch.dict(os.environ, settings, clear=True):
            report(count, steps)


def report(count: int, steps: int) -> None:
    few, step = (added(steps, each, steps + 1) / steps for each in (16, count))
    print(f"A step that ends nothing: {step:.2f} ms for {count:,} environments, {few:.2f} for 16")
    annotated = added(steps, count, steps + 1, annotates=True) / steps
    print(f"  with a signal and a checkpoint at each: {annotated:.2f} ms")
    for length in steps // 20, steps:
        ends = (added(length, count, length) - length * step) / count
        print(f"An ended episode of {length:,} steps: {ends:.2f} ms")
    small, steps = count // 16, steps // 2
    data = small * steps / 2 * (ACTIONS + 1) * 4 / 1e6
    held = held_megabytes(small, steps)
    print(f"Held for {small} environments: {held:.1f} MB, for {data:.1f} MB of open episodes")
    bare, logged = small_vector_ms(4 * steps)
    print(f"A step of a vector of 8 Pendulums: {logged:.2f} ms logged, {bare:.2f} ms bare")
    if max(step, annotated) >= TARGET_MS:
        raise SystemExit(f"A step takes over {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
