"""Reading a GIF as a browser plays it."""

import numpy as np
from PIL import Image, ImageSequence


def delays(path):
    """In milliseconds. Browsers stretch one under 20 to 100."""
    with Image.open(path) as gif:
        stated = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    return [delay if delay >= 20 else 100 for delay in stated]


def pictures(path):
    with Image.open(path) as gif:
        return [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
