"""Naming the attempt that an episode belongs to; library/attempts.py finds resumptions by it."""

import os
from typing import NamedTuple

from rollreel.episodes.ids import new_id


class _Position(NamedTuple):
    attempt: str
    checkpoint: int
    process: int

    def leads_to(self, checkpoint: int) -> bool:
        return self.checkpoint <= checkpoint and self.process == os.getpid()


_latest: dict[tuple[str, str | None], _Position] = {}
"""By run and phase, so that a loop of `evaluate` calls is one attempt."""


class Attempts:
    """One recorder's. Another in the same process may lag behind without starting an attempt."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._own: dict[str | None, _Position] = {}

    def at(self, checkpoint: int | None, phase: str | None) -> str | None:
        if checkpoint is None:
            return None
        known = self._own.get(phase), _latest.get((self._run, phase))
        going = (each.attempt for each in known if each and each.leads_to(checkpoint))
        position = _Position(next(going, None) or new_id(), checkpoint, os.getpid())
        self._own[phase] = _latest[self._run, phase] = position
        return position.attempt
