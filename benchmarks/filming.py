"""Filming every episode beside RecordVideo, and recording one episode beside a bare script."""

import math
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from measure import clean_settings, measure, scratch
from record_video import run_baseline
from startup import warm_up
from tasks import TASKS, Task

from rollreel.library.episodes import find_all, media_key
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.rollout.graphics import prepare_rendering
from rollreel.settings import Settings

BARE_SCRIPT = """
import gymnasium
from gymnasium.envs.box2d.lunar_lander import heuristic
env = gymnasium.make("LunarLander-v3", enable_wind=True)
(observation, _), done = env.reset(seed=0), False
while not done:
    observation, _, terminated, truncated, _ = env.step(heuristic(env, observation))
    done = terminated or truncated
"""


def list_videos(folder: Path) -> list[Path]:
    """In the order of their seeds."""
    with Library(Settings(folder / "rollreel-data")) as library:
        episodes = sorted(find_all(library, Query()), key=lambda episode: int(episode.seed))
        return [library.media.local_path(media_key(library, each.id, "video")) for each in episodes]


def find_error(frame: bytes, rendered: np.ndarray) -> float:
    return float(np.mean((np.frombuffer(frame, np.uint8) - rendered) ** 2))


def find_psnrs(task: Task, pairs: list[tuple[Path, Path]]) -> list[float]:
    """For each side, from the mean squared error of all its RGB frames, rendered again.

    RecordVideo now and then repeats a frame in place of the next. So that this does not count
    against its encoder, a frame is compared with the closer of two: its own and the one before.
    """
    errors = []
    for seed, pair in enumerate(pairs):
        videos, recent = [imageio_ffmpeg.read_frames(path) for path in pair], deque(maxlen=2)
        for video in videos:
            next(video)  # its description
        with task.make() as env:
            for _, *frames in zip(task.play(env, seed), *videos, strict=False):
                recent.append(env.render().ravel().astype(np.float32))
                errors.append([min(find_error(frame, r) for r in recent) for frame in frames])
        for video in videos:
            video.close()
    return [10 * math.log10(255**2 / error) for error in np.mean(errors, axis=0)]


def compare(name: str, episodes: int, checked: int) -> None:
    """Time, size, and faithfulness to what was rendered."""
    task = TASKS[name]
    with scratch() as folder:
        theirs, their_videos = run_baseline(name, episodes, folder)
        choice = ["--run", "a", "--seeds", f"0-{episodes - 1}", "--film", "all"]
        ours = measure(*task.record, *choice, folder=folder)
        sides = list_videos(folder), their_videos
        sizes = [sum(video.stat().st_size for video in side) for side in sides]
        psnrs = find_psnrs(task, list(zip(*sides, strict=True))[:checked])
    for side, cost, size, psnr in zip(
        ["rollreel", "RecordVideo"], [ours, theirs], sizes, psnrs, strict=True
    ):
        print(
            f"  {side}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, "
            f"{size / 1e6:.2f} MB, {psnr:.1f} dB"
        )
    print(
        f"{episodes} {name} episodes: {theirs.seconds / ours.seconds:.2f} times as fast, "
        f"{sizes[0] / sizes[1]:.2f} times the size, PSNR {psnrs[0] - psnrs[1]:+.1f} dB "
        f"(over the first {min(checked, episodes)})."
    )


def time_command(*arguments: str, folder: Path) -> float:
    """Without `measure`, whose sampling is too coarse for a fifth of a second."""
    start, command = time.perf_counter(), [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=clean_settings(), capture_output=True, check=True)
    return time.perf_counter() - start


def compare_one_unfilmed(turns: int = 7) -> None:
    record = [*TASKS["LunarLander"].record, "--seeds", "0", "--film", "none", "--run"]
    times = []
    for _ in range(turns):
        with scratch() as folder:
            commands = ["-c", BARE_SCRIPT], [*record, "first"], [*record, "second"]
            times.append([time_command(*command, folder=folder) for command in commands])
    bare, first, later = np.median(times, axis=0)
    print(f"  a bare script: {bare:.2f} s")
    print(f"  rollreel: {later:.2f} s, and {first:.2f} s where it also makes the library")
    print(
        f"One unfilmed LunarLander episode: {later / bare:.1f} times the script's time, "
        f"and {first / bare:.1f} in a new library (medians of {turns})."
    )


def main(episodes: int = 60, others: int = 6, checked: int = 5) -> None:
    warm_up()
    prepare_rendering()
    compare("LunarLander", episodes, checked)
    for name in "CartPole", "Pong":
        compare(name, others, checked=2)
    compare_one_unfilmed()


if __name__ == "__main__":
    main()
