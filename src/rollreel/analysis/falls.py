"""Searching a run's whole curve for a fall.

Neighbouring spans of points are compared within strata: each case that several points have,
and the rest of each task. The largest standardised drops are then tested against the shuffles of
just those two spans. Shuffling the whole run would take its variance to be the same
throughout, and so find falls in the noisy end of a run that learns late.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollreel.analysis.significance import (
    SIGNIFICANCE,
    Evidence,
    Flags,
    Floats,
    Ints,
    Strata,
    compare_ranks,
    compare_shares,
    rank_within,
)

Subject = Literal["success", "value", "errors"]

_SHARES: dict[Subject, float] = {"success": 0.8, "value": 0.1, "errors": 0.1}
"""Of the chance of a false alarm. A subject that never varies leaves its share to the others."""
_TASKS_SHARE = 0.25
"""Of a subject's share, for the searches of single tasks."""
_MOST_CANDIDATES = 12
_MOST_CELLS = 1_000_000
_CLEAR = 2.0
"""Standard errors that count as evidence, when describing a fall that has been found."""


@dataclass(frozen=True)
class CurveData:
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
    subject: Subject
    task: int | None
    """None if it is a fall of the whole run."""
    before: tuple[int, int]
    after: tuple[int, int]
    """The first and last points of two spans. A sudden fall has one point in each."""
    p_value: float
    """For the whole search."""
    recovered_at: int | None
    """The point from which the run is back at its earlier level until its end."""


def find_fall(data: CurveData) -> Fall | None:
    """The clearest fall that has lasted, or else the clearest. Falls of the value come last."""
    if not len(data.point) or not data.point.max():
        return None
    measures: dict[Subject, Floats] = {
        "success": data.success,
        "errors": np.where(data.raised, 0.0, 1.0),
        "value": data.value,
    }
    measures = {name: each for name, each in measures.items() if _varies(each, data.task)}
    shares = {subject: _SHARES[subject] for subject in measures}
    if "value" in shares and "success" not in shares:
        shares["value"] += _SHARES["success"]
    windows = _list_windows(int(data.point.max()) + 1)
    found: list[_Found] = []
    success: _Curve | None = None
    for subject, values in measures.items():
        if subject == "value" and found:
            break
        curve = _Curve(data, subject, values, windows)
        found += curve.search(shares[subject] / sum(shares.values()), success)
        if subject == "success":
            success = curve
    return max(found, key=lambda each: (each.has_lasted, each.z)).fall if found else None


def _varies(values: Floats, task: Ints) -> bool:
    known = np.isfinite(values)
    values, task = values[known], task[known]
    one_of_each = np.zeros(task.max(initial=0) + 1)
    one_of_each[task] = values
    return bool((values != one_of_each[task]).any())


def _list_windows(points: int) -> Ints:
    """Rows of (start, split, end), for the spans `start:split` and `split:end`."""
    lengths = [(2**power, 2**power) for power in range((points - 1).bit_length())]
    lengths.append((4, 1))  # one bad point shows better against several good ones
    windows = {
        (max(split - before, 0), split, min(split + after, points))
        for before, after in lengths
        # Long spans that nearly coincide say the same, and each costs power.
        for split in range(max(after // 4, 1), points, max(after // 4, 1))
    }
    return np.array(sorted(windows))


class _Found(NamedTuple):
    fall: Fall
    z: float
    has_lasted: bool
    """Whether the run is clearly still down, which is more than not clearly back."""


class _Contrast(NamedTuple):
    """Later against earlier points. These add up over strata."""

    excess: Floats
    """The later points' sum, less what it would be with no change."""
    variance: Floats
    weight: Floats

    @property
    def z(self) -> Floats:
        return np.where(self.variance > 1e-12, self.excess, 0) / np.sqrt(self.variance + 1e-12)

    @property
    def change(self) -> Floats:
        return self.excess / np.maximum(self.weight, 1e-12)


@dataclass(frozen=True)
class _Sums:
    """Running counts, sums and sums of squares, each by point and stratum."""

    running: Floats

    @property
    def points(self) -> int:
        return int(self.running.shape[1]) - 1

    def between(self, start: Ints | int, end: Ints | int) -> Floats:
        return self.running[:, np.atleast_1d(end)] - self.running[:, np.atleast_1d(start)]

    def by_stratum(self, earlier: Floats, later: Floats) -> _Contrast:
        count, total, squares = earlier + later
        divisor = np.maximum(count, 1)
        mean, weight = total / divisor, earlier[0] * later[0] / divisor
        spread = np.maximum(squares - total * mean, 0) / np.maximum(count - 1, 1)
        return _Contrast(later[1] - later[0] * mean, weight * spread, weight)

    def contrast(
        self, earlier: tuple[Ints | int, Ints | int], later: tuple[Ints | int, Ints | int]
    ) -> _Contrast:
        parts = self.by_stratum(self.between(*earlier), self.between(*later))
        return _Contrast(*(part.sum(axis=1) for part in parts))

    def measure_trend(self, start: int, end: int) -> float:
        """The standardised slope of a straight line through these points."""
        points = np.arange(start, end)
        counts, sums, squares = self.between(points, points + 1)
        count, total = np.maximum(counts.sum(axis=0), 1), sums.sum(axis=0)
        offsets = points[:, None] - points @ counts / count
        spread = (squares.sum(axis=0) - total**2 / count) / np.maximum(count - 1, 1)
        variance = float((counts * offsets**2).sum(axis=0) @ spread)
        return float((sums * offsets).sum()) / math.sqrt(max(variance, 1e-12))


class _Curve:
    """One subject over a run, where more is better."""

    def __init__(self, data: CurveData, subject: Subject, values: Floats, windows: Ints) -> None:
        known = np.isfinite(values)
        self.subject, self.windows = subject, windows
        self.values, self.point, self.task = values[known], data.point[known], data.task[known]
        points = int(data.point.max()) + 1
        self.stratum, self.task_of = _stratify(self.point, self.task, data.case[known], points)
        scores = rank_within(self.values, self.task) if subject == "value" else self.values
        shape = points + 1, len(self.task_of)
        cell = (self.point + 1) * shape[1] + self.stratum
        sums = [np.bincount(cell, scores**power, math.prod(shape)) for power in range(3)]
        self.sums = _Sums(np.reshape(sums, (3, *shape)).cumsum(axis=1, dtype=np.float64))

        # A column for each task, and a last one for the whole run.
        self.z = np.zeros((len(windows), data.task.max() + 2))
        tasks, firsts = np.unique(self.task_of, return_index=True)
        self.task_count = len(tasks)
        rows = max(1, 20_000 // shape[1])  # so that the work stays in the processor's cache
        for first in range(0, len(windows), rows):
            start, split, end = windows[first : first + rows].T
            spans = self.sums.between(start, split), self.sums.between(split, end)
            parts = [np.add.reduceat(x, firsts, axis=1) for x in self.sums.by_stratum(*spans)]
            self.z[first : first + rows, tasks] = _Contrast(*parts).z
            self.z[first : first + rows, -1] = _Contrast(*(x.sum(axis=1) for x in parts)).z

    def search(self, share: float, success: "_Curve | None") -> Iterator[_Found]:
        drops = -self.z
        if self.subject == "value" and success:
            drops[success.z > 1e-9] = 0  # where success rose, it may only mean quicker wins
        tests = len(self.windows) / share
        if self.z.shape[1] == 2:
            yield from self._search(drops[:, -1:], tests, by_task=False)
        else:
            yield from self._search(drops[:, -1:], tests / (1 - _TASKS_SHARE), by_task=False)
            tests *= self.task_count / _TASKS_SHARE
            yield from self._search(drops[:, :-1], tests, by_task=True)

    def _search(self, drops: Floats, tests: float, *, by_task: bool) -> Iterator[_Found]:
        """Tests the largest drops. `tests` is Bonferroni's factor."""
        # The normal tail only picks what is worth an exact test, so it is given some room.
        least = -0.8 * NormalDist().inv_cdf(SIGNIFICANCE / tests)
        for _ in range(_MOST_CANDIDATES):
            row, column = divmod(int(drops.argmax()), drops.shape[1])
            if (z := float(drops[row, column])) < least:
                return
            drops[row, column] = 0
            task = column if by_task else None
            start, split, end = self.windows[row].tolist()
            evidence = self._test(task, start, split, end)
            p_value = evidence.one_sided * tests
            if not evidence.is_lower or max(p_value, evidence.p_value) >= SIGNIFICANCE:
                continue
            sums = _Sums(self.sums.running[:, :, self.task_of == task]) if by_task else self.sums
            split, is_sudden = _locate(sums, start, end)
            before = (split - 1 if is_sudden else start, split - 1)
            after = (split, split if is_sudden else end - 1)
            recovered_at = _find_recovery(sums, start, split, end)
            has_lasted = recovered_at is None and _is_still_down(sums, start, split)
            fall = Fall(self.subject, task, before, after, p_value, recovered_at)
            yield _Found(fall, z, has_lasted)
            if has_lasted:
                return
            same = (self.windows[:, 2] > split) & (self.windows[:, 1] < (recovered_at or end))
            drops[same, column] = 0

    def _test(self, task: int | None, start: int, split: int, end: int) -> Evidence:
        kept: Flags = (self.point >= start) & (self.point < end)
        if task is not None:
            kept &= self.task == task
        is_later = self.point[kept] >= split
        strata = Strata.of(self.values[kept], is_later, self.task[kept], self.stratum[kept])
        return compare_ranks(strata) if self.subject == "value" else compare_shares(strata)


def _stratify(point: Ints, task: Ints, case: Ints, points: int) -> tuple[Ints, Ints]:
    """Each episode's stratum, numbered in the order of the tasks, and each stratum's task."""
    cases, place = np.unique(case, return_inverse=True)
    one_point = np.zeros(len(cases), np.int64)
    one_point[place] = point
    recurs = (np.bincount(place, point != one_point[place]) > 0) & (cases >= 0)
    # The sums have a cell for each stratum and point. Past a limit, rare cases join their task.
    if recurs.sum() > (most := _MOST_CELLS // points):
        recurs[np.argsort(-np.bincount(place) * recurs, kind="stable")[most:]] = False
    width = len(cases) + 1
    keys = task * width + np.where(recurs[place], place + 1, 0)
    keys, stratum = np.unique(keys, return_inverse=True)
    return stratum, keys // width


def _locate(sums: _Sums, start: int, end: int) -> tuple[int, bool]:
    """The point that best divides a window, and whether the fall came at once there."""
    splits = np.arange(start + 1, end)
    steps = sums.contrast((start, splits), (splits, end))
    best = int(steps.z.argmin())
    split = int(splits[best])
    at_once = sums.contrast((split - 1, split), (split, split + 1)).change[0]
    # The step had its place chosen to fit, so it must beat a straight line by a margin.
    fits_a_step = len(splits) == 1 or steps.z[best] ** 2 > sums.measure_trend(start, end) ** 2 + 2
    return split, bool(fits_a_step and at_once <= steps.change[best] / 2)


def _find_recovery(sums: _Sums, start: int, split: int, end: int) -> int | None:
    """The first point from which the run is clearly up again, and not clearly short of before."""
    if not len(later := np.arange(split + 1, sums.points)):
        return None
    earlier = start, split
    drop = -sums.contrast(earlier, (split, end)).change[0]
    each = sums.contrast(earlier, (later, later + 1))
    rest = sums.contrast(earlier, (later, sums.points))

    def is_short(part: _Contrast) -> Flags:
        return np.asarray((part.z < -_CLEAR) & (part.change < -drop / 10))

    # Nothing before the place where the points come to lie nearer the old level than the low one,
    # nor before another dip. Many points are looked at, so a dip needs more evidence.
    nearer = np.cumsum((each.excess + each.weight * drop / 2)[::-1])[::-1]
    dips = np.flatnonzero((each.z < -2 * _CLEAR) & (each.change < -drop / 2))
    is_back = np.arange(len(later)) >= max(nearer.argmax(), dips.max(initial=-1) + 1)
    is_back &= ~is_short(each) & ~is_short(rest) & (each.weight > 0)
    is_back &= rest.excess - _CLEAR * np.sqrt(rest.variance) > -rest.weight * drop / 2
    is_back &= sums.contrast((split, np.minimum(later, end)), (later, sums.points)).z > _CLEAR
    return int(later[is_back][0]) if is_back.any() else None


def _is_still_down(sums: _Sums, start: int, split: int) -> bool:
    """Judged by the last quarter of the points since the fall."""
    last = sums.points - max((sums.points - split) // 4, 1)
    return bool(sums.contrast((start, split), (last, sums.points)).z[0] < -_CLEAR)
