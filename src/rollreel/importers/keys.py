"""How an import recognises what it has stored before.

An episode is known by its video's name and bytes, or else by what its source says about it. No
folder is part of that, so a moved folder adds nothing. Look-alikes are told apart by their order
within a folder, and across folders by a second key that holds the folder's name.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from rollreel.episodes.values import as_json
from rollreel.importers.found import Found
from rollreel.importers.names import name_folder


class Keys(NamedTuple):
    shared: str
    """Goes to the first of the look-alikes."""
    own: str

    def within(self, task: str | None) -> "Keys":
        """For a look-alike of another task's episode."""
        return Keys(_hash(self.shared, task), _hash(self.own, task))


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
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
