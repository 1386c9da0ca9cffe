"""Deciding what each finding still needs, by the keys and digests of what is stored.

An episode is known by its video's name and bytes, or else by what its source says about it. A
dataset's has an `Identity` in their place. No folder is part of that, so a moved folder adds
nothing. Look-alikes are told apart by their order within a folder, and across folders by a second
key that holds the folder's name.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from rollreel.backend import Backend
from rollreel.core.episode import derive_id
from rollreel.core.files import atomic_write, stamp_of
from rollreel.core.values import as_json, finite
from rollreel.importers.cameras import Camera
from rollreel.importers.findings import Found, name_folder
from rollreel.library.imports import Stored

_BATCH = 200
_encode = json.JSONEncoder(sort_keys=True).encode


class Digests:
    """One small file per folder of videos. Losing them only costs time."""

    def __init__(self, home: Path) -> None:
        self._cache = home / "digests"
        self._folders: dict[Path, dict[str, list[int | str]]] = {}
        self._changed: set[Path] = set()

    def of(self, video: Path) -> str | None:
        """A video that is gone keeps its last digest, so that its episode is still recognised."""
        known = self._load(video.parent)
        with contextlib.suppress(OSError, ValueError):
            stamp: list[int | str] = [*stamp_of(video)]
            if video.is_file() and known.get(video.name, [])[:-1] != stamp:
                with video.open("rb") as file:
                    known[video.name] = [*stamp, hashlib.file_digest(file, "sha256").hexdigest()]
                self._changed.add(video.parent)
        return str(known[video.name][-1]) if video.name in known else None

    def save(self) -> None:
        with contextlib.suppress(OSError):
            for folder in self._changed:
                self._cache.mkdir(exist_ok=True)
                with atomic_write(self._path(folder)) as draft:
                    draft.write_text(json.dumps(self._folders[folder]), "utf-8")
        self._changed.clear()
        self._folders.clear()

    def _load(self, folder: Path) -> dict[str, list[int | str]]:
        if folder not in self._folders:
            self._folders[folder] = {}
            with contextlib.suppress(OSError, ValueError):
                self._folders[folder] = json.loads(self._path(folder).read_bytes())
        return self._folders[folder]

    def _path(self, folder: Path) -> Path:
        return self._cache / f"{derive_id(os.fspath(folder))}.json"


class Keys(NamedTuple):
    shared: str
    """Goes to the first of the look-alikes."""
    own: str

    def within(self, task: str | None) -> "Keys":
        """For a look-alike of another task's episode."""
        return Keys(_hash(self.shared, task), _hash(self.own, task))


class KeyMaker:
    """Hands out the keys of one pass over a tree."""

    def __init__(self, chosen_run: str | None) -> None:
        self._chosen_run = chosen_run
        self._seen = Counter[str]()
        self._claimed: set[str] = set()

    def of_video(self, found: Found, digest: str) -> Keys:
        assert found.video
        return self._keys(found, found.video.name, digest)

    def of_digest(self, found: Found, digest: str) -> Keys:
        return self._keys(found, digest)

    def of_facts(self, found: Found) -> Keys:
        which = [found.entry, found.created_at, found.env, found.seed, found.checkpoint]
        how = [found.return_, found.length, found.outcome, found.metrics, found.params]
        return self._keys(found, found.source.name, as_json(which + how))

    def claim(self, keys: Keys, stored: Container[str], *, apart: bool) -> str:
        """`apart` says that a stored look-alike is another episode."""
        is_taken = keys.shared in self._claimed or (apart and keys.shared in stored)
        if is_taken or keys.own in stored:
            return keys.own
        self._claimed.add(keys.shared)
        return keys.shared

    def _keys(self, found: Found, *identity: object) -> Keys:
        folder = name_folder(found.source.parent)
        alike = _hash(identity, folder)
        self._seen[alike] += 1
        shared = _hash(identity, self._seen[alike])
        return Keys(shared, _hash(shared, folder, self._chosen_run))


def _hash(*parts: object) -> str:
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Plan:
    found: Found
    video_key: str | None
    """Its key if its video, or a dataset's steps, can be read."""
    facts_key: str
    """Its key otherwise."""
    stored: Stored | None

    @property
    def missing_views(self) -> tuple[Camera, ...]:
        if not (self.stored and self.stored.is_filmed):
            return self.found.views
        return tuple(each for each in self.found.cameras if each.name in self.stored.missing_views)

    @property
    def new_facts(self) -> set[str]:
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
            "trace": found.trace,
        }
        told = ({} if found.is_window else told) | {"file": found.file}
        unknown = self.stored.unknown if self.stored else ()
        return {fact for fact in unknown if told.get(fact) is not None}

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
    earlier: Keys | None = None

    @property
    def all(self) -> Iterator[Keys]:
        return filter(None, (self.video, self.facts, self.earlier))


class Planner:
    def __init__(self, destination: Backend, chosen_run: str | None, *, remember: bool) -> None:
        self._destination = destination
        self._chosen_run = chosen_run
        self._digests = Digests(destination.home)
        self._keys = KeyMaker(chosen_run)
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
        if found.identity:
            content, earlier = (
                self._keys.of_digest(found, digest) if digest else None
                for digest in (found.identity.content, found.identity.earlier)
            )
            listing = self._keys.of_digest(found, found.identity.listing)
            return _Keyed(found, content, listing, earlier)
        digest = self._digests.of(found.video) if found.video else None
        video = self._keys.of_video(found, digest) if digest else None
        return _Keyed(found, video, self._keys.of_facts(found))

    def _look_up(self, keyed: Iterator[_Keyed]) -> Iterator[tuple[_Keyed, dict[str, Stored]]]:
        while batch := list(itertools.islice(keyed, _BATCH)):
            if self._remember:
                self._digests.save()
            keys = {key for each in batch for pair in each.all for key in pair}
            keys |= {each.found.id for each in batch if each.found.id}
            stored = self._destination.look_up(keys)
            batch = [_apart_from_other_task(each, stored) for each in batch]
            if more := {key for each in batch for key in each.facts} - keys:
                stored |= self._destination.look_up(more)
            yield from ((each, stored) for each in batch)

    def _other_run(self, each: _Keyed, stored: dict[str, Stored]) -> str | None:
        for keys in each.all:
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
        video_key = self._keys.claim(each.video, stored, apart=apart) if each.video else None
        facts_key = self._keys.claim(each.facts, stored, apart=apart)
        known = stored.get(video_key or facts_key) or stored.get(facts_key)
        if each.earlier:
            known = known or stored.get(self._keys.claim(each.earlier, stored, apart=apart))
        if exported := stored.get(each.found.id or ""):
            known = exported._replace(unknown=())
        return Plan(each.found, video_key, facts_key, known)


def _apart_from_other_task(each: _Keyed, stored: dict[str, Stored]) -> _Keyed:
    """Two tasks' results often have equal rows, such as seed 0 and a success."""
    twin, task = stored.get(each.facts.own) or stored.get(each.facts.shared), each.found.task
    is_other = twin and task and twin.task not in (None, task) and not each.found.identity
    return replace(each, facts=each.facts.within(task)) if is_other else each


def _is_one_run(one: str, other: str | None) -> bool:
    """An import from further up puts more folders in front of a run's name."""
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")
