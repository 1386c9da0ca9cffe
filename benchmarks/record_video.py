"""The baseline: Gymnasium's RecordVideo, as it comes, on every episode."""

import functools
import json
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
from measure import measure
from tasks import TASKS


class Baseline:
    """One run, which also tells what any shorter one takes: it notes when each video is whole."""

    def __init__(self, name: str, episodes: int) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        folder, start = Path(self._scratch.name), time.time()
        measure(__file__, name, episodes, folder=folder)
        self._ends = [end - start for end in json.loads((folder / "ends.json").read_text())]
        self.videos = [folder / f"videos/rl-video-episode-{seed}.mp4" for seed in range(episodes)]

    def seconds(self, episodes: int) -> float:
        """From the start of the process."""
        return self._ends[episodes - 1]


run_baseline = functools.cache(Baseline)


def film(name: str, episodes: int) -> None:
    task, ends = TASKS[name], []
    env = gym.wrappers.RecordVideo(task.make(), "videos", lambda _: True, disable_logger=True)
    for seed in range(episodes):
        list(task.play(env, seed))
        env.stop_recording()  # as the next reset would
        ends.append(time.time())
    env.close()
    Path("ends.json").write_text(json.dumps(ends))


if __name__ == "__main__":
    film(sys.argv[1], int(sys.argv[2]))
