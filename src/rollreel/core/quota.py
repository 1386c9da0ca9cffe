"""How many episodes of each kind to film."""

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from typing_extensions import Self

from rollreel.core.episode import RESULTS, derive_id
from rollreel.errors import InputError, suggest


class Candidate(Protocol):
    @property
    def outcome(self) -> str: ...
    @property
    def ended(self) -> str | None: ...
    @property
    def length(self) -> int | None: ...
    @property
    def return_(self) -> float | None: ...


P = TypeVar("P", bound=Candidate)


@dataclass(frozen=True)
class Quota:
    success: int = 0
    failure: int = 0
    unknown: int = 0
    any: int = 0
    best: int = 0
    worst: int = 0
    min_length: int = 0
    max_length: int | None = None

    @classmethod
    def parse(cls, given: str | Mapping[str, Any]) -> Self:
        """`success=5,failure=20`, or the same as a mapping. Lengths alone ask for all between."""
        pairs = _read_pairs(given) if isinstance(given, str) else dict(given)
        names = [field.name for field in dataclasses.fields(cls)]
        for name, count in pairs.items():
            if name not in names:
                raise InputError(f"Cannot film {name!r}. {suggest(str(name), names)}")
            if isinstance(count, bool) or not isinstance(count, numbers.Integral) or int(count) < 0:
                raise InputError(f"To film {name}, give a whole number, 0 or more; got {count!r}.")
        if pairs and pairs.keys() <= {"min_length", "max_length"}:
            pairs["any"] = 2**62
        quota = cls(**{name: int(count) for name, count in pairs.items()})
        if quota.max_length is not None and quota.max_length < quota.min_length:
            raise InputError("Nothing can be filmed: max_length is less than min_length.")
        return quota

    @property
    def counts(self) -> dict[str, int]:
        """The quotas that an episode fills or not by itself, unlike `best` and `worst`."""
        return {kind: getattr(self, kind) for kind in (*RESULTS, "any") if getattr(self, kind)}

    def admits(self, episode: Candidate) -> bool:
        length = episode.length or 0
        is_short_enough = self.max_length is None or length <= self.max_length
        is_whole = episode.ended not in ("interrupted", "error")
        return is_whole and self.min_length <= length and is_short_enough

    def choose(self, episodes: Sequence[P]) -> list[P]:
        """The first of each outcome, and the extremes of return. Order decides every tie."""
        admitted = [each for each in episodes if self.admits(each)]
        chosen = admitted[: self.any]
        for result in RESULTS:
            chosen += [each for each in admitted if each.outcome == result][: getattr(self, result)]
        chosen += self.extremes(admitted)
        picked = set(map(id, chosen))
        return [each for each in admitted if id(each) in picked]

    def extremes(self, episodes: Sequence[P]) -> list[P]:
        ranked = [each for each in episodes if self.admits(each) and each.return_ is not None]
        worst = sorted(ranked, key=lambda each: each.return_ or 0)[: self.worst]
        best = sorted(ranked, key=lambda each: -(each.return_ or 0))[: self.best]
        picked = set(map(id, worst + best))
        return [each for each in ranked if id(each) in picked]

    def has_room(self, episodes: Sequence[Candidate]) -> bool:
        """Whether a further episode could still be chosen."""
        is_open = sum(map(self.admits, episodes)) < self.any
        return bool(is_open or self.best or self.worst or self.shortfall(episodes))

    def shortfall(self, episodes: Sequence[Candidate]) -> dict[str, int]:
        """How many more of each outcome it would take."""
        found = [each.outcome for each in episodes if self.admits(each)]
        missing = {result: getattr(self, result) - found.count(result) for result in RESULTS}
        return {result: count for result, count in missing.items() if count > 0}


def parse_film(film: object) -> Quota | Literal["all", "none"]:
    if film == "all" or film == "none":
        return "all" if film == "all" else "none"
    if isinstance(film, str | Mapping):
        return Quota.parse(film)
    raise InputError(f"film is {film!r}. Give 'all', 'none', or quotas such as {{'failure': 20}}.")


def _read_pairs(text: str) -> dict[str, Any]:
    pairs = {}
    for part in text.split(","):
        name, _, count = (piece.strip() for piece in part.partition("="))
        if not (count.isascii() and count.isdigit() and len(count) < 19):
            raise InputError(
                f"Cannot read {part.strip()[:60]!r} as what to film. "
                "Write all, none, or numbers such as success=5,failure=20."
            )
        pairs[name] = int(count)
    return pairs


def quota_folder(home: Path, name: str) -> Path:
    """Where this machine counts what a run or job has filmed."""
    return home / "quotas" / derive_id(name)
