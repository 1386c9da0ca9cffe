"""The baseline: Gymnasium's RecordVideo, as it comes, on every episode."""

import sys
from pathlib import Path

import gymnasium as gym
from measure import Cost, measure
from tasks import TASKS


def run_baseline(name: str, episodes: int, folder: Path) -> tuple[Cost, list[Path]]:
    """With its videos, in the order of their seeds."""
    cost = measure(__file__, name, episodes, folder=folder)
    return cost, [folder / f"videos/rl-video-episode-{seed}.mp4" for seed in range(episodes)]


def film(name: str, episodes: int) -> None:
    task = TASKS[name]
    env = gym.wrappers.RecordVideo(task.make(), "videos", lambda _: True, disable_logger=True)
    for seed in range(episodes):
        list(task.play(env, seed))
    env.close()


if __name__ == "__main__":
    film(sys.argv[1], int(sys.argv[2]))
