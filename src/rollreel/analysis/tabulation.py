"""Two sides' episodes as arrays: which are alike enough to compare, and which are missing."""

import math
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from rollreel.analysis.rates import MOST_CUT_SHARE
from rollreel.analysis.significance import Flags, Floats, Ints, Strata
from rollreel.core.episode import Ended, Result


class Sample(NamedTuple):
    """An episode, as the tests see it."""

    task: str | None
    case: Hashable | None
    """Its seed. None without one."""
    outcome: Result
    value: float | None
    """Its return or other measure, of which more is better. None if it was cut short."""
    ended: Ended | None
    params: Hashable = None
    env: str | None = None
    """Only episodes with the same one are compared."""


class Episodes(NamedTuple):
    """Both sides, with an entry for each episode in every array. NaN is unknown."""

    is_b: Flags
    task: Ints
    env: Ints
    setting: Ints
    case: Ints
    """These four each divide the one before. `case` is -1 without a seed."""
    success: Floats
    value: Floats
    raised: Flags
    interrupted: Flags
    is_judged: Flags
    """Whether its task goes by outcomes, or else by values."""
    is_blank: Flags
    """Whether it ran to its end, yet lacks what its task goes by."""
    is_lone: Flags
    """Whether only its side has its environment."""

    def split(self, by: Literal["task", "env"]) -> list["Episodes"]:
        labels = getattr(self, by)
        order = np.argsort(labels, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
        return [Episodes._make(column[part] for column in self) for part in parts]

    def stratify(self, values: Floats) -> Strata:
        """A stratum for each case that both sides have, then each such setting, then the rest."""
        known = np.isfinite(values)
        is_b, env, case = self.is_b[known], self.env[known], self.case[known]
        stratum, is_shared = _find_shared(case, is_b)
        if (rest := ~is_shared | (case < 0)).any():
            groups = _group_unpaired(self.setting[known][rest], env[rest], is_b[rest])
            stratum[rest] = stratum.max() + 1 + groups
        return Strata.of(values[known], is_b, env, stratum)

    def assume(self, *, b_succeeds: bool) -> Strata:
        """The outcomes, had all the unknown ones gone one side's way."""
        missing = self.is_judged & np.isnan(self.success)
        return self.stratify(np.where(missing, self.is_b == b_succeeds, self.success))

    @property
    def lacks_values(self) -> bool:
        missing = ~np.isfinite(self.value) & ~self.is_lone
        return any(_is_many(missing, side) for side in (self.is_b, ~self.is_b))

    def describe_missing(self, *, excuse_errors: bool = False) -> str | None:
        """Which side lost over a tenth of its episodes. Only the baseline's errors are excused."""
        raised = self.raised & self.is_b if excuse_errors else self.raised
        lacked = self.is_lone & ~self.is_b
        if not (missing := raised | self.interrupted | self.is_blank | lacked).any():
            return None
        ways = {
            "raised an error": raised,
            "were interrupted": self.interrupted,
            "have no outcome": self.is_blank & self.is_judged,
            "have no value to compare": self.is_blank & ~self.is_judged,
            "are of an environment that the candidate lacks": lacked,
        }
        for name, side in (("candidate", self.is_b), ("baseline", ~self.is_b)):
            if _is_many(missing, side):
                how = " or ".join(way for way, flags in ways.items() if flags[side].any())
                return f"{missing[side].sum():,} of the {name}'s {side.sum():,} episodes {how}"
        return None


def tabulate(
    a: Sequence[Sample], b: Sequence[Sample], shared: list[str | None], by_success: bool
) -> tuple[Episodes, list[str | None]]:
    """Those of the shared tasks, and the names of their environments by number."""
    tasks = {task: number for number, task in enumerate(shared)}
    a, b = ([sample for sample in side if sample.task in tasks] for side in (a, b))
    both = [*a, *b]
    settings: dict[tuple[str | None, str | None, Hashable], int] = {}
    envs: dict[tuple[str | None, str | None], int] = {}
    cases: dict[Hashable, int] = {}
    numbers = [settings.setdefault((e.task, e.env, e.params), len(settings)) for e in both]
    case = [
        -1 if each.case is None else cases.setdefault((number, each.case), len(cases))
        for number, each in zip(numbers, both, strict=True)
    ]
    setting, is_b = np.array(numbers), np.arange(len(both)) >= len(a)
    task = np.array([tasks[key[0]] for key in settings])[setting]
    env = np.array([envs.setdefault(key[:2], len(envs)) for key in settings])[setting]
    outcomes = {"success": 1.0, "failure": 0.0} if by_success else {}
    success = np.array([outcomes.get(each.outcome, math.nan) for each in both])
    value = np.array([each.value for each in both], dtype=np.float64)
    raised = np.array([each.ended == "error" for each in both])
    interrupted = np.array([each.ended == "interrupted" for each in both])
    is_whole, is_lone = ~(raised | interrupted), ~_find_shared(env, is_b)[1]

    def both_record(values: Floats) -> Flags:
        """In each episode's task. A side that was all cut short may well have."""
        has, ran = (
            np.bincount(2 * task + is_b, flags, 2 * len(tasks)).reshape(-1, 2) > 0
            for flags in (np.isfinite(values), is_whole)
        )
        return np.isin(task, np.flatnonzero(has.any(axis=1) & (has | ~ran).all(axis=1)))

    is_judged = both_record(success)
    success[is_judged & raised & np.isnan(success)] = 0
    lacks = np.where(is_judged, np.isnan(success), both_record(value) & ~np.isfinite(value))
    flags = raised, interrupted, is_judged, lacks & is_whole & ~is_lone, is_lone
    episodes = Episodes(is_b, task, env, setting, np.array(case), success, value, *flags)
    return episodes, [name for _, name in envs]


def _is_many(missing: Flags, side: Flags) -> bool:
    return bool(np.count_nonzero(missing & side) > MOST_CUT_SHARE * np.count_nonzero(side))


def _find_shared(labels: Ints, is_b: Flags) -> tuple[Ints, Flags]:
    """The labels numbered from 0, and whether both sides have each episode's."""
    _, place, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    in_b = np.bincount(place[is_b], minlength=len(sizes))
    return place, ((in_b > 0) & (in_b < sizes))[place]


def _group_unpaired(setting: Ints, env: Ints, is_b: Flags) -> Ints:
    """A group for each setting that both sides have, and one for the rest of each environment."""
    place, is_shared = _find_shared(setting, is_b)
    group = np.where(is_shared, place, place.max() + 1 + env)
    # A rest of one side alone would count for nothing. It joins the setting that its side is
    # shortest of, which is the likeliest to be the one that it replaced.
    is_alone = ~_find_shared(group, is_b)[1]
    for each in np.intersect1d(env[is_alone], env[is_shared]):
        rest, hosts = is_alone & (env == each), is_shared & (env == each)
        settings, host = np.unique(place[hosts], return_inverse=True)
        surplus = np.bincount(host, np.where(is_b[hosts] == is_b[rest][0], 1, -1))
        group[rest] = settings[surplus.argmin()]
    return group
