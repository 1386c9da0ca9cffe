"""Deciding what each finding still needs: a new episode, footage for a stored one, or nothing."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rollreel.importers.destination import Destination
from rollreel.importers.digests import Digests
from rollreel.importers.found import Found
from rollreel.importers.keys import Keyring, Keys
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


@dataclass(frozen=True)
class _Keyed:
    found: Found
    video: Keys | None
    facts: Keys


class Planner:
    def __init__(self, destination: Destination, chosen_run: str | None, *, remember: bool) -> None:
        self._destination = destination
        self._digests = Digests(destination.home)
        self._keyring = Keyring(chosen_run)
        self._remember = remember

    def plan(self, episodes: Iterable[Found]) -> Iterator[Plan]:
        doubtful: list[_Keyed] = []
        for each, stored in self._look_up(map(self._with_keys, episodes)):
            if self._keyring.is_in_doubt(each.found, each.video or each.facts, stored):
                doubtful.append(each)
            else:
                yield self._decide(each, stored)
        for each, stored in self._look_up(iter(doubtful)):
            yield self._decide(each, stored)

    def _with_keys(self, found: Found) -> _Keyed:
        digest = found.video and self._digests.of(found.video)
        video = self._keyring.of_video(found, digest) if digest else None
        return _Keyed(found, video, self._keyring.of_facts(found))

    def _look_up(self, keyed: Iterator[_Keyed]) -> Iterator[tuple[_Keyed, dict[str, Stored]]]:
        while batch := list(itertools.islice(keyed, _BATCH)):
            if self._remember:
                self._digests.save()
            keys = {key for each in batch for key in (*each.facts, *(each.video or ()))}
            stored = self._destination.look_up(keys)
            yield from ((each, stored) for each in batch)

    def _decide(self, each: _Keyed, stored: dict[str, Stored]) -> Plan:
        video_key = each.video and self._keyring.claim(each.found, each.video, stored)
        facts_key = self._keyring.claim(each.found, each.facts, stored)
        known = stored.get(video_key or facts_key) or stored.get(facts_key)
        return Plan(each.found, video_key, facts_key, known)
