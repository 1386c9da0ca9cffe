"""The checkpoints in a folder."""

import re
from pathlib import Path

from pydantic import BaseModel


class Checkpoint(BaseModel, frozen=True):
    number: int | None = None
    path: str | None = None


def list_checkpoints(folder: Path) -> list[Checkpoint]:
    """In order of the step in their names, which is the last number there."""
    numbered = [
        (int(numbers[-1]), str(path))
        for path in folder.iterdir()
        if (numbers := re.findall(r"[0-9]+", path.stem))
    ]
    return [Checkpoint(number=number, path=path) for number, path in sorted(numbered)]
