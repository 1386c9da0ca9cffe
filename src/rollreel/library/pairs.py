"""The cases that two sides share: the same task, environment, parameters and seed."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rollreel.episodes.episode import Result
from rollreel.episodes.redaction import redact
from rollreel.library.samples import Case, Played, find_shared_envs

Worth = Callable[[Played], float | None]
"""How well an episode did, of which more is better. None if that is unknown."""


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    outcome: Result
    reason: str | None
    value: float | None


@dataclass(frozen=True, slots=True)
class Pair:
    """Of a repeated case, `a` and `b` are the episodes that show its change best."""

    seed: str
    task: str | None
    env: str | None
    params: dict[str, Any]
    a: Example
    b: Example

    @property
    def gain(self) -> float | None:
        before, after = self.a.value, self.b.value
        return None if before is None or after is None else after - before


@dataclass(frozen=True)
class Changes:
    shared: int
    """How many cases have a known result on both sides."""
    worse: list[Pair]
    better: list[Pair]
    """Like `worse`, the largest change first, and then by seed."""


def find_changes(a: list[Played], b: list[Played], worth: Worth) -> Changes:
    envs = find_shared_envs(a, b)
    before, after = _by_case(a, worth, envs), _by_case(b, worth, envs)
    shared = [case for case in before if case in after]
    changes = []
    for case in shared:
        first, second = before[case], after[case]
        if change := _mean(second) - _mean(first):
            old, new = (max(first), min(second)) if change < 0 else (min(first), max(second))
            changes.append((change, _pair(old[1], new[1])))
    changes.sort(key=lambda each: (-abs(each[0]), int(each[1].seed), str(each[1].params)))
    worse = [pair for change, pair in changes if change < 0]
    return Changes(len(shared), worse, [pair for change, pair in changes if change > 0])


def _by_case(
    played: list[Played], worth: Worth, envs: set[str | None]
) -> dict[tuple[str | None, Case], list[tuple[float, Played]]]:
    cases = defaultdict(list)
    for each in played:
        if (case := each.case) and (value := worth(each)) is not None:
            cases[each.env if each.env in envs else None, case].append((value, each))
    return cases


def _mean(repeats: list[tuple[float, Played]]) -> float:
    return repeats[0][0] if len(repeats) == 1 else fmean(value for value, _ in repeats)


def _pair(a: Played, b: Played) -> Pair:
    examples = (Example(each.id, each.outcome, each.reason, each.value) for each in (a, b))
    return Pair(str(b.seed), b.task, b.env, redact(json.loads(b.params)), *examples)
