"""Searching a run's whole curve for a fall."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Course:
    """A run's episodes, with an entry for each in every array."""

    point: NDArray[np.int64]
    """Its place on the curve: 0, 1, 2, ... without gaps."""
    task: NDArray[np.int64]
    """Numbered from 0."""
    case: NDArray[np.int64]
    """The same number for the same task, parameters and seed; -1 without a seed."""
    success: NDArray[np.float64]
    """1, 0, or NaN if unknown."""
    value: NDArray[np.float64]
    """Its return or other measure, of which more is better. NaN if it was cut short."""
    raised: NDArray[np.bool_]


@dataclass(frozen=True)
class Fall:
    subject: Literal["success", "value", "errors"]
    task: int | None
    """None if it is a fall of the whole run."""
    before: tuple[int, int]
    after: tuple[int, int]
    """The first and last points of two stretches. A sudden fall has one point in each."""
    p_value: float
    """For the whole search."""
    recovered_at: int | None
    """The point from which the run is back at its earlier level until its end."""


def find_fall(course: Course) -> Fall | None:
    raise NotImplementedError
