"""At which steps to let another policy take over, and what the tries say.

A later takeover can succeed where an earlier one failed, so bisection alone finds a wrong step.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from rollreel import limits
from rollreel.core.episode import Result
from rollreel.core.units import counted

_COARSE_TRIES = 12
_TRIES_AFTER_LAST = 3
_SHORT_EPISODE = 30


@dataclass(frozen=True)
class Tried:
    """Every step that was tried, in rising order."""

    rescued: list[int]
    lost: list[int]
    undecided: list[int]
    """The branch raised an error, or its rule gave no answer."""

    @property
    def last_rescue(self) -> int | None:
        return max(self.rescued, default=None)

    @property
    def first_loss(self) -> int | None:
        """The first after the last rescue."""
        return next((step for step in self.lost if step > max(self.rescued, default=-1)), None)

    @property
    def turning_steps(self) -> list[int]:
        return [step for step in (self.last_rescue, self.first_loss) if step is not None]

    def describe(self, policy: str) -> str:
        count = len(self.rescued) + len(self.lost) + len(self.undecided)
        tries = f"{counted(count, 'step')} tried"
        tries += f", {len(self.undecided):,} without an outcome" if self.undecided else ""
        if (last := self.last_rescue) is None:
            if self.undecided:
                return f"{policy} loses it wherever there is an outcome ({tries})."
            return f"{policy} saves it from none of the {tries}."
        if self.first_loss is None:
            found = f"{policy} still saves it from step {last}"
        else:
            found = f"{policy} last saves it from step {last}, and loses it from {self.first_loss}"
        earlier = sum(step < last for step in self.lost)
        also = f" It also loses it from {counted(earlier, 'earlier step')}." if earlier else ""
        return f"{found} ({tries}).{also}"


def scan(length: int, take_over: Callable[[int], Result]) -> Tried:
    """Evenly over the episode, then between neighbours that differ, the latest first."""
    count = length if length <= _SHORT_EPISODE else _COARSE_TRIES
    coarse = (round(at * (length - 1) / max(count - 1, 1)) for at in range(count))
    results = {step: take_over(step) for step in coarse}
    while len(results) < limits.MAX_RESCUE_TRIES and (step := _refine(results, length)):
        results[step] = take_over(step)
    kinds = "success", "failure", "unknown"
    return Tried(*(sorted(step for step in results if results[step] == kind) for kind in kinds))


def _refine(results: dict[int, Result], length: int) -> int | None:
    saved = {step for step, result in results.items() if result == "success"}
    gaps = [(a, b) for a, b in itertools.pairwise(sorted(results)) if b - a > 1]
    open_ = [(a + b) // 2 for a, b in gaps if (a in saved) != (b in saved)]
    # Outcomes flicker most around the point of no return.
    last = max(saved, default=length)
    if last + 1 in results:
        after = range(last + 1, min(last + 1 + _TRIES_AFTER_LAST, length))
        open_ += [step for step in after if step not in results]
    return max(open_, default=None)
