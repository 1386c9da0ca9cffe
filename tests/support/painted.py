"""Frames that carry their own episode and step, so that a decoded video proves which is which."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio_ffmpeg
import numpy as np

WIDTH, HEIGHT = 160, 96
COLUMNS, ROWS, BLOCK = 8, 4, 20
STRIP = (40, 110, 220)  # under the blocks, so that no frame is black


def paint(episode: int, step: int) -> np.ndarray:
    """Two rows of blocks for the episode and two for the step, highest bit first."""
    bits = np.unpackbits(np.array([episode % 65536, step % 65536], ">u2").view(np.uint8))
    blocks = bits.reshape(ROWS, COLUMNS).repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
    frame = np.full((HEIGHT, WIDTH, 3), STRIP, np.uint8)
    frame[: ROWS * BLOCK] = 255 * blocks[..., None]
    return frame


def read_paint(frame: np.ndarray) -> tuple[int, int]:
    """The episode and step of a painted frame at any scale, read at the centre of each block."""
    height, width = frame.shape[:2]
    ys = (np.arange(ROWS) + 0.5) * BLOCK * height / HEIGHT
    xs = (np.arange(COLUMNS) + 0.5) * BLOCK * width / WIDTH
    bits = frame[np.ix_(ys.astype(int), xs.astype(int))][..., 1] > 127
    episode, step = np.packbits(bits).view(">u2")
    return int(episode), int(step)


def read_strip(path: Path | str) -> list[list[tuple[int, int]]]:
    """The episode and step of each painted frame in a picture, row by row."""
    from PIL import Image

    def spans(flags: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)

    with Image.open(path) as image:
        pixels = np.asarray(image)
    is_blue = pixels[..., 2].astype(int) - pixels[..., 0] > 120
    rows = []
    for _, bottom in spans(is_blue.any(axis=1)):
        frames = [pixels[:bottom, left:right] for left, right in spans(is_blue[bottom - 2])]
        rows.append([read_paint(each[-each.shape[1] * HEIGHT // WIDTH :]) for each in frames])
    return rows


def decode(path: Path | str) -> list[np.ndarray]:
    """Every frame that the file holds, as RGB, with none added to keep a steady rate."""
    # A rate on the input renumbers the frames, in every version of ffmpeg.
    reader = imageio_ffmpeg.read_frames(str(path), input_params=["-r", "30"])
    width, height = next(reader)["size"]
    return [np.frombuffer(data, np.uint8).reshape(height, width, 3) for data in reader]


class PaintedEnv(gym.Env):
    """Episode `seed % 65536` lasts `length` steps, else `5 + seed % 7`. Even episodes succeed."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}

    def __init__(
        self, length: int | None = None, fps: float = 30, render_mode: str | None = None
    ) -> None:
        self.metadata = {**self.metadata, "render_fps": fps}
        self.render_mode = render_mode
        self.action_space = gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Box(0, 2**24, (2,), np.float32)
        self.length = length
        self.last_seed = -1
        self.steps = 0
        self.screen = paint(0, 0)

    @property
    def episode(self) -> int:
        return self.last_seed % 65536

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None):
        super().reset(seed=seed)
        self.last_seed = self.last_seed + 1 if seed is None else seed
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        done = self.steps >= (self.length or 5 + self.last_seed % 7)
        info = {"is_success": self.episode % 2 == 0} if done else {}
        return self.observe(), 1.0, done, False, info

    def observe(self) -> np.ndarray:
        return np.array([self.episode, self.steps], np.float32)

    def render(self) -> np.ndarray | None:
        if self.render_mode is None:
            return None
        self.screen[:] = paint(self.episode, self.steps)
        return self.screen


gym.register("Painted-v0", entry_point="tests.support.painted:PaintedEnv")
