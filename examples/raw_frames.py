"""A simulator of our own, with two cameras: throwing a ball at a bin."""

import numpy as np
from PIL import Image, ImageDraw

import rollreel

BIN = np.array([4.0, 0.0])


def draw(across, up, bin_up):
    picture = Image.new("RGB", (360, 240), "white")
    pen = ImageDraw.Draw(picture)
    pen.circle((20 + 60 * BIN[0], bin_up), 24, outline="gray", width=3)
    pen.circle((20 + 60 * across, bin_up - 60 * up), 7, fill="orangered")
    return picture


def cameras(position):
    x, y, z = position
    return {"side": draw(x, z, bin_up=210), "top": draw(x, y, bin_up=120)}


with rollreel.open_run("throws", env="ball-and-bin", config={"noise": 0.25}) as run:
    for seed in range(8):
        position = np.zeros(3)
        velocity = np.random.default_rng(seed).normal([3.3, 0, 6], 0.25)
        with run.episode(seed=seed, fps=30) as episode:
            episode.start(cameras(position))
            while position[2] >= 0:
                velocity[2] -= 9.81 / 30
                position += velocity / 30
                miss = np.linalg.norm(position[:2] - BIN)
                episode.step(cameras(position), reward=-miss / 30, height=position[2])
            episode.finish(miss < 0.4, "in the bin" if miss < 0.4 else "missed", {"miss": miss})
