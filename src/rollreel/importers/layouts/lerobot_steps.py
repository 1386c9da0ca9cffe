"""The rows of a LeRobot dataset's data file, as traces.

A row holds a state, the action taken there and, under `next.`, what followed. So N rows are N
steps, and the state after the last one was not recorded: it is NaN.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.forms import describe_form
from rollreel.core.trace import Series, Trace
from rollreel.core.values import clean_text, finite
from rollreel.errors import InputError
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sources import as_dict, as_list
from rollreel.library.parquet import Parquet

Rows = dict[str, NDArray[Any]]
"""By column, each in the shape (steps, width)."""

SUCCESS_KEYS = ("next.success", "next.is_success", "success", "is_success", "is_episode_successful")
_REWARD_KEYS = ("next.reward", "reward")
_LABEL_KEYS = (*SUCCESS_KEYS, *_REWARD_KEYS, "next.done", "done")
_STATE_KEYS = ("observation.state", "state")
_ACTION_KEYS = ("action", "actions")
_BOOKKEEPING = ("index", "episode_index", "frame_index", "task_index", "timestamp")


class DataFile:
    def __init__(self, file: Parquet, features: Mapping[str, Any]) -> None:
        self._columns: Rows = {}
        self._count, self._values = file.count_rows(), 0
        self._spend(4)
        episodes, frames = (file.numbers(key)[:, 0] for key in ("episode_index", "frame_index"))
        self._order = np.lexsort((frames, episodes))
        self._episodes, self._frames = episodes[self._order], frames[self._order]
        self._tasks = file.numbers("task_index")[:, 0] if "task_index" in file.types else None
        is_timed = "timestamp" in file.types and file.holds_numbers("timestamp")
        self._seconds = file.numbers("timestamp")[:, 0] if is_timed else None
        self.left_out: list[str] = []
        for key in file.types:
            feature = as_dict(features.get(key))
            if key not in _BOOKKEEPING and feature.get("dtype") not in ("image", "video"):
                self._read(file, key, feature)

    def rows(self, episode: int, length: int) -> Rows | None:
        """None unless it has each of the episode's frames once."""
        own = self._find(episode)
        if own.stop - own.start != length or (np.diff(self._frames[own]) != 1).any():
            return None
        return {key: values[self._order[own]] for key, values in self._columns.items()}

    def task_indices(self, episode: int) -> list[float]:
        own = self._order[self._find(episode)]
        return [] if self._tasks is None else self._tasks[own].tolist()

    def seconds(self, episode: int) -> NDArray[Any] | None:
        """Where in the episode's videos each step is."""
        return None if self._seconds is None else self._seconds[self._order[self._find(episode)]]

    def _find(self, episode: int) -> slice:
        return slice(*np.searchsorted(self._episodes, [episode, episode + 1]))

    def _read(self, file: Parquet, key: str, feature: dict[str, Any]) -> None:
        most = limits.MAX_OBSERVATION_SIZE
        has_room = len(self._columns) < limits.MAX_METRICS and _stated_width(feature) <= most
        if has_room and file.types[key] == "VARCHAR":
            self._spend(16)
            self._columns[key] = np.array([[row[key]] for row in file.rows([key])], object)
        elif has_room and file.holds_numbers(key) and 0 < (width := file.width(key)) <= most:
            self._spend(width)
            self._columns[key] = file.numbers(key, width)
        else:
            self.left_out.append(key)

    def _spend(self, width: int) -> None:
        self._values += self._count * width
        if self._values > limits.MAX_DATA_FILE_VALUES:
            raise InputError(f"It holds more than {limits.MAX_DATA_FILE_VALUES:,} numbers.")


def digest(rows: Rows) -> str:
    """The same wherever they lie, whichever number their episode has, and once it is judged."""
    content = hashlib.sha256()
    recorded = {key: values for key, values in rows.items() if key not in _LABEL_KEYS}
    for key, values in sorted((recorded or rows).items()):
        data = ascii(values.tolist()).encode() if _is_text(values) else values.astype("<f8").data
        content.update(ascii((key, values.shape)).encode())
        content.update(data)
    return content.hexdigest()


def read_steps(rows: Rows, length: int, features: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Found` that the rows give."""
    left = dict(rows)
    reward_key, success_key = _scalar_key(rows, _REWARD_KEYS), _scalar_key(rows, SUCCESS_KEYS)
    rewards = left.pop(reward_key)[:, 0].astype(float) if reward_key else np.full(length, np.nan)
    states, state_names = _take_vector(left, features, _STATE_KEYS, "observation.")
    actions, action_names = _take_vector(left, features, _ACTION_KEYS, "action.")
    labels = {"observation": state_names, "action": action_names}
    trace = Trace(
        rewards=rewards,
        actions=[] if actions is None else actions,
        signals={clean_text(key): _by_state(key, values) for key, values in left.items()},
        observations=None if states is None else _padded(states, (0, 1)),
        last_observation=None if states is None else states[-1],
        last_form=None if states is None else describe_form(states[-1], {(): 0}),
        labels={kind: names for kind, names in labels.items() if names},
    )
    facts = {"trace": trace, "return_": finite(float(rewards.sum()))}
    return facts | (_verdict(success_key, rows[success_key][:, 0]) if success_key else {})


def _verdict(key: str, flags: NDArray[Any]) -> dict[str, Any]:
    """One success is enough, as in LeRobot's own evaluation. A score such as 0.5 is no flag."""
    successes = np.flatnonzero(flags == 1)
    if not np.isin(flags[~np.isnan(flags)], (0, 1)).all() or not (len(successes) or flags[-1] == 0):
        return {}
    is_timed = len(successes) and key.startswith("next.")
    metrics = {"first_success_step": int(successes[0]) + 1} if is_timed else {}
    return sources.verdict(bool(len(successes)), f"{key} at any step") | {"metrics": metrics}


def _scalar_key(rows: Rows, keys: tuple[str, ...]) -> str | None:
    fitting = (k for k in keys if k in rows and rows[k].shape[1] == 1 and not _is_text(rows[k]))
    return next(fitting, None)


def _take_vector(
    left: Rows, features: Mapping[str, Any], own: tuple[str, ...], prefix: str
) -> tuple[NDArray[Any] | None, list[str]]:
    """The usual column, then those with the prefix, side by side; and a name for each number."""
    parts: list[NDArray[Any]] = []
    names: list[str] = []
    main = next((key for key in own if key in left), None)
    keys = [key for key in left if key == main or key.startswith(prefix)]
    for key in sorted(keys, key=lambda key: key != main):
        width = left[key].shape[1]
        if _is_text(left[key]) or len(names) + width > limits.MAX_OBSERVATION_SIZE:
            continue
        parts.append(left.pop(key))
        given, stem = _names(as_dict(features.get(key)), width), key.removeprefix(prefix)
        if given:
            names += given if key == main else [f"{stem}.{name}" for name in given]
        elif keys != [main]:
            names += [stem] if width == 1 else [f"{stem}[{at}]" for at in range(width)]
    return np.hstack(parts) if parts else None, list(map(clean_text, names))


def _names(feature: dict[str, Any], width: int) -> list[str]:
    """Empty unless each number has its own. Many datasets name the axes there, or nothing."""
    names = feature.get("names")
    if isinstance(names, dict) and all(type(place) is int for place in names.values()):
        names = sorted(names, key=names.__getitem__)
    flat = list(_texts(names))
    return flat if len(flat) == len(set(flat)) == width else []


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for each in value.values() if isinstance(value, dict) else as_list(value):
        yield from _texts(each)


def _by_state(key: str, values: NDArray[Any]) -> Series:
    follows = key.startswith("next.")
    if _is_text(values):
        texts = [text and clean_text(text, limits.MAX_INSTRUCTION) for text in values[:, 0]]
        return [None, *texts] if follows else [*texts, None]
    padded = _padded(values, (1, 0) if follows else (0, 1))
    return padded[:, 0] if values.shape[1] == 1 else padded


def _padded(values: NDArray[Any], rows: tuple[int, int]) -> NDArray[Any]:
    return np.pad(values, (rows, (0, 0)), constant_values=np.nan)


def _is_text(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "O"


def _stated_width(feature: dict[str, Any]) -> int:
    return math.prod(sources.whole(side) or 1 for side in as_list(feature.get("shape")))
