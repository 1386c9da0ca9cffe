"""The statistics by which LeRobot normalises a feature, in bounded memory."""

from typing import Any, Self

import numpy as np

from rollreel.datasets.series import Values

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLED_ROWS = 10_000


class Stats:
    """Of each column. Merged quantiles are those of a sample: the rows with the lowest lots."""

    def __init__(self, rows: Values, frames: int, seed: int, *, is_picture: bool) -> None:
        """A picture's rows are some pixels of its frames."""
        rows = rows.astype(float)
        self._frames, self._is_picture = frames, is_picture
        self._low, self._high = rows.min(axis=0), rows.max(axis=0)
        self._mean, self._variance = rows.mean(axis=0), rows.var(axis=0)
        self._sample = rows
        self._lots = np.random.default_rng(seed).exponential(len(rows) / frames, len(rows))

    def merge(self, other: Self) -> Self:
        share = other._frames / (self._frames + other._frames)
        gap = other._mean - self._mean
        self._variance += share * (other._variance - self._variance + (1 - share) * gap**2)
        self._mean += share * gap
        self._frames += other._frames
        self._low, self._high = np.fmin(self._low, other._low), np.fmax(self._high, other._high)
        lots = np.concatenate([self._lots, other._lots])
        kept = np.argsort(lots, kind="stable")[:_SAMPLED_ROWS]
        self._lots, self._sample = lots[kept], np.concatenate([self._sample, other._sample])[kept]
        return self

    def to_json(self) -> dict[str, Any]:
        quantiles = np.quantile(self._sample, list(_QUANTILES.values()), axis=0)
        found = {
            "min": self._low,
            "max": self._high,
            "mean": self._mean,
            "std": np.sqrt(self._variance),
            **dict(zip(_QUANTILES, quantiles, strict=True)),
        }
        shape = (-1, 1, 1) if self._is_picture else (-1,)
        numbers = {name: each.reshape(shape).tolist() for name, each in found.items()}
        return numbers | {"count": [self._frames]}
