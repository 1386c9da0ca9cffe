"""Watching several painted videos while they play."""

import numpy as np

_WATCH = """async (end) => {
  const videos = [...document.querySelectorAll("video")];
  const context = new OffscreenCanvas(8, 24).getContext("2d", { willReadFrequently: true });
  const read = (video) => {
    context.drawImage(video, 0, 0, 8, 24);
    const rows = [12, 17].map((y) => context.getImageData(0, y, 8, 1).data);
    const bits = rows.flatMap((row) => [...row].filter((_, at) => at % 4 === 1));
    return bits.reduce((step, green) => 2 * step + (green > 127), 0);
  };
  const position = ({ currentTime, dataset }) => currentTime * JSON.parse(dataset.view).fps;
  const samples = [];
  do {
    await new Promise(requestAnimationFrame);
    samples.push([videos.map(position), videos.map(read)]);
  } while (Number(document.getElementById("step").textContent) < end);
  return samples;
}"""


def watch(page, until_step):
    """Per display frame, a row of the videos' positions and one of the steps in their pixels."""
    return np.array(page.evaluate(_WATCH, until_step))
