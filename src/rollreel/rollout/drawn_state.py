"""Which of an environment's attributes its picture depends on, found by watching it play."""

from collections import deque
from typing import Any

from rollreel.recording.fingerprint import Fingerprinter, list_differences
from rollreel.recording.tape import Env
from rollreel.rollout.graphics import uses_gl


class Watcher:
    """Notes what the environment reads and assigns. It stays changed, so it must be our own."""

    def __init__(self, env: Env) -> None:
        self._env, self._base = env, env.unwrapped
        self._fingerprinter = Fingerprinter(self._base, is_thorough=True)
        self._read: set[str] = set()
        self._updated: set[str] = set()
        self._drawn: set[str] = set()
        self._changed_by_drawing: set[str] = set()
        fields = vars(self._base).items()
        self._lengths = {name: len(each) for name, each in fields if isinstance(each, list | deque)}
        kind: Any = type(self._base)

        def read(own: Any, name: str) -> Any:
            self._read.add(name)
            return kind.__getattribute__(own, name)

        def assign(own: Any, name: str, value: Any) -> None:
            self._updated |= {name} & self._read
            kind.__setattr__(own, name, value)

        members = {"__getattribute__": read, "__setattr__": assign, "__module__": kind.__module__}
        self._base.__class__ = type(kind)(kind.__name__, (kind,), members | {"__slots__": ()})

    def draw(self) -> None:
        before, in_play = self._fingerprinter.take(), self._read
        self._read = set()
        self._env.render()
        self._drawn |= self._read
        self._read = in_play
        self._changed_by_drawing |= list_differences(self._fingerprinter.take(), before)

    def list_influential(self, names: set[str]) -> set[str]:
        """Those of the names that may show in the picture."""
        names = names - self._changed_by_drawing
        if not (uses_gl(self._env) or any(map(self._fingerprinter.is_opaque, self._drawn))):
            return names & self._drawn
        # It draws from a simulator that cannot be compared, and whatever it reads may get there.
        return {name for name in names if name in self._drawn or not self._is_bookkeeping(name)}

    def _is_bookkeeping(self, name: str) -> bool:
        """Unread, or a count or a history that the environment itself keeps up."""
        value = vars(self._base).get(name)
        if name not in self._read:
            return value is None or isinstance(value, int | float | str)
        is_history = isinstance(value, list | deque) and len(value) > self._lengths.get(name, 0)
        return name in self._updated or is_history
