"""How an import recognises what it has stored before.

An episode is known by its video's name and bytes, or else by what its source says about it. No
folder is part of that, so a moved folder adds nothing. Look-alikes are told apart by their order
within a run, and across runs by a second key that holds the run's name.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from rollreel.episodes.values import as_json
from rollreel.importers.found import Found
from rollreel.library.imports import Stored

_FACTS = [
    "entry",
    "created_at",
    "env",
    "seed",
    "checkpoint",
    "return_",
    "length",
    "outcome",
    "metrics",
    "params",
]


class Keys(NamedTuple):
    shared: str
    """Goes to the first of the look-alikes."""
    own: str


class Keyring:
    """Hands out the keys of one pass over a tree."""

    def __init__(self, chosen_run: str | None) -> None:
        self._chosen_run = chosen_run
        self._seen = Counter[str]()
        self._claimed: set[str] = set()

    def of_video(self, found: Found, digest: str) -> Keys:
        assert found.video
        return self._keys(found, found.video.name, digest)

    def of_facts(self, found: Found) -> Keys:
        return self._keys(found, found.source.name, [as_json(getattr(found, f)) for f in _FACTS])

    def is_in_doubt(self, found: Found, keys: Keys, stored: Mapping[str, Stored]) -> bool:
        """Its look-alike is in another run. It has moved, unless the look-alike turns up too."""
        twin = None if keys.own in stored else stored.get(keys.shared)
        return twin is not None and twin.run not in (found.run, self._chosen_run)

    def claim(self, found: Found, keys: Keys, stored: Mapping[str, Stored]) -> str:
        is_wanted_apart = self._chosen_run and self.is_in_doubt(found, keys, stored)
        if keys.own in stored or keys.shared in self._claimed or is_wanted_apart:
            return keys.own
        self._claimed.add(keys.shared)
        return keys.shared

    def _keys(self, found: Found, *identity: object) -> Keys:
        alike = _hash(identity, found.run)
        self._seen[alike] += 1
        shared = _hash(identity, self._seen[alike])
        return Keys(shared, _hash(shared, found.run, self._chosen_run))


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
