"""Frames of a batch, which is drawn once for all of its environments."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from rollreel.core.episode import SCENE_VIEW
from rollreel.errors import InputError
from rollreel.recording.batches import fetch_rows, is_batch, pick
from rollreel.recording.vector_stack import VectorStack


class BatchCamera:
    def __init__(self, stack: VectorStack) -> None:
        self.is_filmed = np.zeros(stack.count, bool)
        """Whose frames to fetch together."""
        self.shows_scene = False
        """Whether one picture shows the whole batch."""
        self._stack = stack
        self._has_looked = stack.has_sub_envs or stack.count == 1
        self.forget()

    def forget(self) -> None:
        """The environments have moved on."""
        self._drawn: list[Any] = []
        self._frames: dict[int, Any] = {}

    def look(self) -> None:
        """Find out whether it shows the scene. A broken renderer is reported once it films."""
        if not self._has_looked:
            self._has_looked = True
            with contextlib.suppress(Exception):
                self._draw()

    def render(self, index: int) -> Any:
        base, count = self._stack.base, self._stack.count
        if isinstance(base, SyncVectorEnv):
            return base.envs[index].render()
        if isinstance(base, AsyncVectorEnv) and not all(self._stack.can_render):
            return _render_one(base, index)
        drawn = self._draw()
        if self.shows_scene:
            return {SCENE_VIEW: drawn[0] if isinstance(drawn, list | tuple) else drawn}
        if drawn is None or (count == 1 and _is_one_picture(drawn)):
            return drawn
        if not isinstance(drawn, Mapping) and not is_batch(drawn, count):
            raise InputError(f"render() must give one picture, or one for each of {count}.")
        if isinstance(drawn, list | tuple):
            return drawn[index]
        if index not in self._frames:
            indices = np.union1d(np.flatnonzero(self.is_filmed), [index])
            rows = fetch_rows(drawn, indices, count)
            self._frames = {each: pick(rows, at) for at, each in enumerate(indices.tolist())}
        return self._frames[index]

    def _draw(self) -> Any:
        if not self._drawn:
            stack = self._stack
            is_remote = isinstance(stack.base, AsyncVectorEnv)  # before 1.0, it has no `render`
            self._drawn = [drawn := stack.base.call("render") if is_remote else stack.top.render()]
            if stack.count > 1 and (_is_one_picture(drawn) or is_batch(drawn, 1)):
                self.shows_scene = True
        return self._drawn[0]


def _render_one(envs: Any, index: int) -> Any:
    """`call` would ask them all, and one that raises for want of a render mode ends its process."""
    envs.parent_pipes[index].send(("_call", ("render", (), {})))
    return envs.parent_pipes[index].recv()[0]


def _is_one_picture(drawn: Any) -> bool:
    is_several = drawn is None or isinstance(drawn, Mapping | list | tuple)
    return not is_several and getattr(drawn, "ndim", 0) < 4
