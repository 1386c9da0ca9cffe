"""Writes the datasets in this folder with the real `lerobot` package, which the suite lacks.

It needs NumPy before 2.3. From the repository's root:

    python -m tests.importers.lerobot.write v2.1 video      # with lerobot 0.3.3
    python -m tests.importers.lerobot.write v3.0 video      # with lerobot 0.4.4
    python -m tests.importers.lerobot.write v3.0 image
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support.painted import HEIGHT, WIDTH, decode, paint, read_paint

LENGTHS = (7, 11, 5)
TASKS = ("stack the cups", "wipe the table", "stack the cups")
# Each camera adds its own to the episode's number.
CAMERAS = {"top": 50, "wrist": 100}


def write(root, version, pictures, lengths=LENGTHS):
    from lerobot.datasets.lerobot_dataset import CODEBASE_VERSION, LeRobotDataset

    assert version == CODEBASE_VERSION
    camera = {"dtype": pictures, "shape": (HEIGHT, WIDTH, 3), "names": ["h", "w", "channels"]}
    features = {
        "observation.images.top": camera,
        "observation.images.wrist": dict(camera),
        "observation.state": {"dtype": "float32", "shape": (2,), "names": ["pan.pos", "lift.pos"]},
        "action": {"dtype": "float32", "shape": (2,), "names": {"motors": ["pan", "lift"]}},
        "next.reward": {"dtype": "float32", "shape": (1,), "names": None},
        "next.success": {"dtype": "bool", "shape": (1,), "names": None},
    }
    dataset = LeRobotDataset.create("lab/cups", 30, features, root=root, robot_type="so101")
    for episode, length in enumerate(lengths):
        for step in range(length):
            frame = {
                "observation.images.top": paint(CAMERAS["top"] + episode, step),
                "observation.images.wrist": paint(CAMERAS["wrist"] + episode, step),
                "observation.state": np.float32([episode, step]),
                "action": np.float32([step + 0.5, -episode]),
                "next.reward": np.float32([step]),
                "next.success": np.array([episode != 1 and step == length - 1]),
            }
            task = TASKS[episode % len(TASKS)]
            if version == "v2.1":
                dataset.add_frame(frame, task)
            else:
                dataset.add_frame(frame | {"task": task})
        dataset.save_episode()
    if version != "v2.1":
        dataset.finalize()


def check_paint(root):
    """LeRobot's lossy encoding now and then wipes a block. If so, choose other numbers."""
    for name, first in CAMERAS.items():
        videos = sorted(path for path in root.rglob("*.mp4") if f".{name}" in str(path))
        due = [(first + at, step) for at, length in enumerate(LENGTHS) for step in range(length)]
        assert not videos or [read_paint(each) for v in videos for each in decode(v)] == due


if __name__ == "__main__":
    version, pictures = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        write(root := Path(folder, "cups"), version, pictures)
        check_paint(root)
        shutil.make_archive(str(Path(__file__).with_name(f"{version}-{pictures}")), "zip", root)
