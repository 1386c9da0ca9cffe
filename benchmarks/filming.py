"""Filming every episode, beside RecordVideo: time, size, and faithfulness to what was rendered."""

import math
from collections import deque
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from measure import measure, scratch
from record_video import run_baseline
from startup import warm_up
from tasks import TASKS, Task

from rollreel.library.episodes import find_all, media_key
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.rollout.graphics import prepare_rendering
from rollreel.settings import Settings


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


def compare(name: str, episodes: int, checked: int, baseline_episodes: int | None = None) -> None:
    task, baseline = TASKS[name], run_baseline(name, baseline_episodes or episodes)
    with scratch() as folder:
        choice = ["--run", "a", "--seeds", f"0-{episodes - 1}", "--film", "all"]
        seconds = measure(*task.record, *choice, folder=folder).seconds, baseline.seconds(episodes)
        sides = list_videos(folder), baseline.videos[:episodes]
        sizes = [sum(video.stat().st_size for video in side) for side in sides]
        psnrs = find_psnrs(task, list(zip(*sides, strict=True))[:checked])
    for side, took, size, psnr in zip(
        ["rollreel", "RecordVideo"], seconds, sizes, psnrs, strict=True
    ):
        print(f"  {side}: {took:.1f} s, {size / 1e6:.2f} MB, {psnr:.1f} dB")
    print(
        f"{episodes} {name} episodes: {seconds[1] / seconds[0]:.2f} times as fast, "
        f"{sizes[0] / sizes[1]:.2f} times the size, PSNR {psnrs[0] - psnrs[1]:+.1f} dB "
        f"(over the first {min(checked, episodes)})."
    )


def main(episodes: int = 100, others: int = 6, checked: int = 5) -> None:
    warm_up()
    prepare_rendering()
    # RecordVideo goes on for as many again, so that simulate_first can use the same run.
    compare("LunarLander", episodes, checked, baseline_episodes=2 * episodes)
    print(f"To save time, CartPole and Pong play only {others} episodes, so starting weighs more.")
    for name in "CartPole", "Pong":
        compare(name, others, checked=2)


if __name__ == "__main__":
    main()
