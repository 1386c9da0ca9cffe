"""What an episode is compared by: a few numbers for each of its series, whatever its length.

Some say when a thing happened, by fifths of the episode. Most say only that it did, so that one
fault looks the same early and late. A video becomes a few series too.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollreel.core.expressions import TEXT, code_of, name_series
from rollreel.core.steps import StepSeries, Values
from rollreel.core.trace import Trace

FORMAT = 1
"""It rises when the same episode would get other numbers."""

_FIFTHS = "first", "second", "middle", "fourth", "last"
ASPECTS = (
    "{}",  # as it ended
    "maximum {}",
    "minimum {}",
    "mean {}",
    *(f"{{}} in the {each} fifth" for each in _FIFTHS),
    "spread of {}",
    "sharpest change of {}",
    "mean change of {}",
    "share of steps with unchanged {}",
)
END, MAXIMUM, _MINIMUM, MEAN, _UNCHANGED = 0, 1, 2, 3, 12
_MEANS = slice(MEAN, MEAN + 1 + len(_FIFTHS))

MOST_SUBJECTS = 700
_MOST_CHOICES = 20
_VALUES_AT_ONCE = 1_000_000
_NOTICEABLE = 6  # of 255; a codec's noise stays under it in a small picture
_PLACES = [f"{y} {x}" for y in ("top", "middle", "bottom") for x in ("left", "centre", "right")]
_COLOURS = "red", "green", "blue"
# With the grain of each. Positions go from 0 to 1, and shades to 255.
_SEEN = {
    "movement": 1e-4,
    "height of the movement": 0.02,
    "rightward position of the movement": 0.02,
    **{f"{each} in the picture": 1 for each in _COLOURS},
    **{f"strongest {each}": 8 for each in _COLOURS},
    **{f"brightness at the {each}": 1 for each in _PLACES},
}
_GRAIN_OF_SHARES = 0.05

Kind = Literal["fact", "steps", "pictures"]


class Subject(NamedTuple):
    """A series or a fact. Text and discrete actions have one for each `choice` that was made."""

    kind: Kind
    name: str
    choice: str | None = None


class DescriptionPart(NamedTuple):
    subjects: tuple[Subject, ...]
    rows: NDArray[np.float32]
    """For each subject, its `ASPECTS`. NaN is unknown."""


Description = list[DescriptionPart]


class Feature(NamedTuple):
    subject: Subject
    aspect: int

    @property
    def grain(self) -> float:
        """A difference that a step more or less makes, or a codec, and that means nothing."""
        kind, name, choice = self.subject
        if self.aspect == _UNCHANGED or (choice is not None and self.aspect >= MEAN):
            return _GRAIN_OF_SHARES
        return _SEEN[name] if kind == "pictures" else 0

    def __str__(self) -> str:
        kind, name, choice = self.subject
        if choice is None:
            return ASPECTS[self.aspect].format(name)
        if kind == "fact":
            return f"{name} “{choice}”"
        if self.aspect == MAXIMUM:
            return f"ever {name} = {choice}"
        share = f"share of {name} = {choice}"
        return share if self.aspect == MEAN else ASPECTS[self.aspect].format(share)


def describe_facts(numbers: Mapping[str, Any], labels: Mapping[str, str | None]) -> DescriptionPart:
    facts = {Subject("fact", name): n for name, n in numbers.items() if n is not None}
    facts |= {Subject("fact", name, text): 1 for name, text in labels.items() if text}
    rows = np.full((len(facts), len(ASPECTS)), np.nan)
    rows[:, END] = list(facts.values())
    return _as_part(facts, rows)


def describe_steps(trace: Trace) -> DescriptionPart:
    """An episode that kept only its last observation has only the end of those series."""
    series: dict[Subject, Values] = {}
    kept: dict[Subject, Any] = {}
    for subject, values, aspects in _list_series(trace):
        if subject not in series and len(series) < MOST_SUBJECTS:
            series[subject], kept[subject] = values, aspects
    rows = np.full((len(series), len(ASPECTS)), np.nan)
    for row, found, aspects in zip(
        rows, _reduce(list(series.values())), kept.values(), strict=True
    ):
        row[aspects] = found[aspects]
    return _as_part(series, rows)


def describe_pictures(frames: Iterable[NDArray[np.uint8]]) -> DescriptionPart:
    """From small RGB frames, whose sides are multiples of three."""
    film = np.array(list(frames), np.float32)
    count, height, width, _ = film.shape
    change = np.abs(np.diff(film, axis=0, prepend=film[:1])).max(axis=3)
    change[change < _NOTICEABLE] = 0
    moved = change.sum(axis=(1, 2))
    with np.errstate(invalid="ignore"):  # where nothing moves, it has no place
        up = change.sum(axis=2) @ np.linspace(1, 0, height) / moved
        right = change.sum(axis=1) @ np.linspace(0, 1, width) / moved
    moved[0] = np.nan
    grey = film.mean(axis=3)
    colours = film.mean(axis=(1, 2)).T
    strongest = (film - grey[..., None]).max(axis=(1, 2)).T
    places = grey.reshape(count, 3, height // 3, 3, width // 3).mean(axis=(2, 4))
    shades = np.vstack([colours, strongest, places.reshape(count, -1).T])
    series = [moved / (255 * height * width), up, right, *shades]
    rows = np.array(list(_reduce(series)))
    rows[1:, _UNCHANGED] = np.nan  # that is up to the codec
    rows[0, [END, _MINIMUM]] = np.nan  # and these to whether a pixel's edge was crossed
    return _as_part([Subject("pictures", name) for name in _SEEN], rows)


def says_little(steps: DescriptionPart) -> bool:
    """Whether they hold no more than rewards and an action that never changes."""
    others = [each for each in steps.subjects if each.name != "reward"]
    return len(others) < 2 and all(each.name == "action" and each.choice for each in others)


def _as_part(subjects: Iterable[Subject], rows: NDArray[Any]) -> DescriptionPart:
    fitting = np.where(np.abs(rows) < 1e30, rows, np.nan).astype(np.float32)
    return DescriptionPart(tuple(subjects), fitting)


def _list_series(trace: Trace) -> Iterator[tuple[Subject, Values, Any]]:
    """Each once, under the name that people gave it, with the aspects that it has."""
    named = StepSeries(trace).series
    texts = list(_list_texts(trace))
    spellings = {name_series(text): text for text in texts}
    unique: dict[int, str] = {}
    for name, values in named.items():
        if unique.get(id(values), "action[").startswith("action["):
            unique[id(values)] = name
    is_continuous = {name.removesuffix("[0]") for name in named if name.endswith("action[0]")}
    infos = set(map(name_series, trace.ending.info)) if trace.ending else set()
    for name in unique.values():
        values, is_action = named[name], name.rpartition("/")[2].lstrip(TEXT) == "action"
        part = re.fullmatch(r"(last|ever)\((.*)\)", name, re.DOTALL)
        bare = part[2] if part else name
        spelt = re.sub(r"\bobs\[(\d+)\]$", r"observation \1", spellings.get(bare, bare))
        if name == "step" or TEXT + name in named or bare.startswith(TEXT) != (name[0] == TEXT):
            continue
        if part and part[1] == "ever":
            yield Subject("steps", spelt), values, MAXIMUM
        elif part:  # the last info may hold the time of day, or how long filming took
            if re.split(r"[.\[]", bare)[0] not in infos and bare not in infos:
                yield Subject("steps", spelt), values, END
        elif name.startswith(TEXT):
            choices = {code_of(text): text for text in texts}
            yield from _list_choices(name[1:], values, choices, is_action)
        elif is_action and name not in is_continuous and not (values % 1 > 0).any():
            made = np.unique(values[np.isfinite(values)])
            yield from _list_choices(name, values, {n: f"{n:.0f}" for n in made}, is_action)
        else:  # a flag's spread and changes would only repeat that it was ever set
            is_flag = name != "reward" and ((values == 0) | (values == 1) | np.isnan(values)).all()
            yield Subject("steps", spelt), values, slice(MEAN + 1 if is_flag else None)
    for agent, own in trace.agents.items():
        if own.observations is None:
            for subject, values, aspects in _list_series(own):
                if aspects == END:
                    ending = np.full(len(trace.rewards) + 1, values[-1])
                    yield subject._replace(name=f"{agent}/{subject.name}"), ending, END


def _list_texts(trace: Trace) -> Iterator[str]:
    for values in *trace.labels.values(), *trace.signals.values(), trace.actions, [*trace.signals]:
        if isinstance(values, list | tuple):
            yield from {each: None for each in values if isinstance(each, str)}
    for own in trace.agents.values():
        yield from _list_texts(own)


def _list_choices(
    name: str, values: Values, choices: Mapping[float, str], is_action: bool
) -> Iterator[tuple[Subject, Values, Any]]:
    """That an action was ever taken is mostly chance. That a text ever showed is an event."""
    is_gap = np.isnan(values)
    codes, counts = np.unique(values[~is_gap], return_counts=True)
    aspects = _MEANS if is_action else np.r_[MAXIMUM, _MEANS].tolist()
    for code in np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_CHOICES]]):
        if code in choices:
            is_chosen = np.where(is_gap, np.nan, values == code)
            yield Subject("steps", name, choices[code]), is_chosen, aspects


def _reduce(series: list[Values]) -> Iterator[NDArray[np.float64]]:
    """The `ASPECTS` of each. They are of one length, and gaps are passed over."""
    at_once = max(1, _VALUES_AT_ONCE // len(series[0])) if series else 1
    for start in range(0, len(series), at_once):
        values = np.array(series[start : start + at_once], float)
        values[~(np.abs(values) < 1e30)] = np.nan
        states, mean = values.shape[1], _mean(values)
        last = states - 1 - np.isnan(values)[:, ::-1].argmin(axis=1)
        fifths = (
            _mean(values[:, at * states // 5 : math.ceil((at + 1) * states / 5)]) for at in range(5)
        )
        changes = np.abs(np.diff(values, prepend=np.nan))
        aspects = [
            values[np.arange(len(values)), last],
            np.fmax.reduce(values, axis=1),
            np.fmin.reduce(values, axis=1),
            mean,
            *fifths,
            np.sqrt(_mean((values - mean[:, None]) ** 2)),
            np.fmax.reduce(changes, axis=1),
            _mean(changes),
            1 - _mean(np.sign(changes)),
        ]
        yield from np.array(aspects).T


def _mean(values: Values) -> Values:
    is_known = ~np.isnan(values)
    counts = is_known.sum(axis=1)
    means: Values = values.sum(axis=1, where=is_known) / np.where(counts, counts, np.nan)
    return means
