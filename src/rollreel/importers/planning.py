"""Deciding what each finding still needs: a new episode, more for a stored one, or nothing."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rollreel.episodes.values import finite
from rollreel.importers.destination import Destination
from rollreel.importers.digests import Digests
from rollreel.importers.found import Found
from rollreel.importers.keys import Keyring, Keys
from rollreel.importers.names import name_folder
from rollreel.library.imports import Stored

_BATCH = 200


@dataclass(frozen=True)
class Plan:
    found: Found
    video_key: str | None
    """Its key if its video can be read."""
    facts_key: str
    """Its key otherwise."""
    stored: Stored | None

    @property
    def needs_footage(self) -> bool:
        return self.found.video is not None and not (self.stored and self.stored.is_filmed)

    @property
    def has_new_facts(self) -> bool:
        found = self.found
        told = {
            "env": found.env or None,
            "task": None if found.task == found.env else found.task,
            "instruction": found.instruction,
            "phase": found.phase,
            "seed": found.seed,
            "checkpoint": found.checkpoint,
            "return": finite(found.return_),
            "length": found.length,
            "outcome": None if found.outcome == "unknown" else found.outcome,
        }
        unknown = self.stored.unknown if self.stored and not found.is_window else ()
        return any(told[fact] is not None for fact in unknown)

    @property
    def run(self) -> str:
        """A stored episode leaves its run only if that was a guess from its video's folder."""
        found, stored = self.found, self.stored
        if stored and not (
            found.video and _is_one_run(stored.run, name_folder(found.video.parent))
        ):
            return stored.run
        return found.run or ""


@dataclass(frozen=True)
class _Keyed:
    found: Found
    video: Keys | None
    facts: Keys


class Planner:
    def __init__(self, destination: Destination, chosen_run: str | None, *, remember: bool) -> None:
        self._destination = destination
        self._chosen_run = chosen_run
        self._digests = Digests(destination.home)
        self._keyring = Keyring(chosen_run)
        self._remember = remember

    def plan(self, episodes: Iterable[Found]) -> Iterator[Plan]:
        """Those with a look-alike in another run wait until their own run has been seen whole."""
        doubtful: list[_Keyed] = []
        overlap = Counter[tuple[str | None, str | None]]()
        for each, stored in self._look_up(map(self._with_keys, episodes)):
            other = self._other_run(each, stored)
            overlap[each.found.run, other] += 1
            if other:
                doubtful.append(each)
            else:
                yield self._decide(each, stored, apart=False)

        @functools.cache
        def is_copy(run: str | None, other: str) -> bool:
            """It has nothing of its own, or it has all of the other and has only grown."""
            has_own = overlap[run, None] > 0
            return not has_own or overlap[run, other] >= self._destination.count_episodes(other)

        for each, stored in self._look_up(iter(doubtful)):
            other = self._other_run(each, stored)
            is_same = not other or (not self._chosen_run and is_copy(each.found.run, other))
            yield self._decide(each, stored, apart=not is_same)

    def _with_keys(self, found: Found) -> _Keyed:
        digest = self._digests.of(found.video) if found.video else None
        video = self._keyring.of_video(found, digest) if digest else None
        return _Keyed(found, video, self._keyring.of_facts(found))

    def _look_up(self, keyed: Iterator[_Keyed]) -> Iterator[tuple[_Keyed, dict[str, Stored]]]:
        while batch := list(itertools.islice(keyed, _BATCH)):
            if self._remember:
                self._digests.save()
            keys = {key for each in batch for key in (*each.facts, *(each.video or ()))}
            keys |= {each.found.id for each in batch if each.found.id}
            stored = self._destination.look_up(keys)
            batch = [_apart_from_other_task(each, stored) for each in batch]
            if more := {key for each in batch for key in each.facts} - keys:
                stored |= self._destination.look_up(more)
            yield from ((each, stored) for each in batch)

    def _other_run(self, each: _Keyed, stored: dict[str, Stored]) -> str | None:
        for keys in filter(None, (each.video, each.facts)):
            if keys.own in stored:
                return None
            if twin := stored.get(keys.shared):
                is_here = any(
                    name == self._chosen_run or _is_one_run(name, each.found.run)
                    for name in (twin.run, *twin.former_runs)
                )
                return None if is_here else twin.run
        return None

    def _decide(self, each: _Keyed, stored: dict[str, Stored], *, apart: bool) -> Plan:
        video_key = self._keyring.claim(each.video, stored, apart=apart) if each.video else None
        facts_key = self._keyring.claim(each.facts, stored, apart=apart)
        known = stored.get(video_key or facts_key) or stored.get(facts_key)
        if exported := stored.get(each.found.id or ""):
            known = exported._replace(unknown=())
        return Plan(each.found, video_key, facts_key, known)


def _apart_from_other_task(each: _Keyed, stored: dict[str, Stored]) -> _Keyed:
    """Two tasks' results often have equal rows, such as seed 0 and a success."""
    twin, task = stored.get(each.facts.own) or stored.get(each.facts.shared), each.found.task
    is_other = twin and task and twin.task not in (None, task)
    return replace(each, facts=each.facts.within(task)) if is_other else each


def _is_one_run(one: str, other: str | None) -> bool:
    """An import from further up puts more folders in front of a run's name."""
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")
