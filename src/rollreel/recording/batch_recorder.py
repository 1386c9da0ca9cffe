"""Recording a batch of environments: when its episodes begin and end, and which need a visit.

An ordinary step only adds a row to the `BatchLog`. Python visits an episode at a step if it ends
there or is being filmed, or if the vector itself steps its environments one by one.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rollreel.core.trace import Cut
from rollreel.core.values import INSTRUCTION_KEYS
from rollreel.recording.batch_camera import BatchCamera
from rollreel.recording.batch_log import BatchBuffer, BatchLog, Mask, RepeatedBuffer
from rollreel.recording.batches import (
    Indices,
    fetch,
    fetch_rows,
    is_batch,
    keep,
    map_parts,
    pick,
    pick_final,
    pick_info,
    repeat,
    spread,
)
from rollreel.recording.buffer import NO_LAST_FRAME, list_flags
from rollreel.recording.observation_log import flatten, is_small
from rollreel.recording.recorder import Recorder
from rollreel.recording.vector_stack import VectorStack

_UNBEGUN = "Steps are not recorded until the environments are reset."
_NOT_IN_SCENE = "One picture shows the whole batch, so only environment 0's episodes are filmed."
_IN_SCENE = "A video shows the whole batch of {:,} environments. The numbers are environment 0's."
# What gym.make adds takes no `env_ids`.
_CHECKERS = ("OrderEnforcing", "PassiveEnvChecker")


@dataclass
class _Step:
    number: int
    actions: Any
    result: Any = None
    own: Any = None
    """Copies of its rewards and flags, which wrappers change in place."""
    seen: Any = None
    """What the wrappers made of the result."""


@dataclass
class _Reset:
    indices: Indices
    seed: Any
    result: Any = None
    seen: Any = None


class BatchRecorder:
    """`step` and `reset` are called under the user's wrappers, and `file` above them."""

    def __init__(self, stack: VectorStack, recorder: Recorder, *, films: bool) -> None:
        self._stack, self._recorder, self._films = stack, recorder, films
        self._count = count = stack.count
        self._log, self._camera = BatchLog(count), BatchCamera(stack)
        self._log_wrappers = stack.insert_log_wrappers()
        self._flags = list_flags(recorder.rule)
        self._logs_observations = False
        """Whether episodes that are not visited at every step keep them all."""
        self._given: list[Any] = []
        """The agent's actions, while its step lasts."""
        self._unfiled: _Step | _Reset | None = None
        self._last: tuple[Any, Any] = None, None
        """The latest observations and infos."""
        self._is_last_kept = False
        self._resets_next = np.zeros(count, bool)
        self._counts = np.ones(count, int)
        """The simulator's own count of each episode's steps, as it was last seen."""
        self._runs_on = stack.is_reset_from_above
        """Whether only a reset ends an episode, as in ManiSkill, whose flags may be ignored."""
        self._told = np.zeros((2, count), bool)
        """If so, each episode's latest flags that were not ignored."""
        self._offered: tuple[Mask, Any] | None = None
        """The last step's flags, and the tensor in which `ignore_terminations` would clear some."""
        recorder.before_cut = self._conclude_all

    def note_actions(self, actions: Any) -> None:
        with self._recorder.boundary:
            self._given = [keep(actions)]

    def catch_up(self, values: Any) -> Any:
        """Fetch what a script says of the current episodes, which its own reset may have begun."""
        self.file()
        values, counter = fetch((values, self._stack.step_counter()))
        if self._recorder.open:
            self._notice_resets(counter)
        return values

    def annotate(self, signals: Mapping[str, Any]) -> None:
        for name, values in self.catch_up(signals).items():
            if values is not None:
                self._log.add_signal(name, values)

    def start_filming(self, start: Callable[[], None]) -> None:
        """`start` films every open episode that can be drawn."""
        self._look()
        for index, buffer in self._recorder.open.items():
            if index and self._camera.shows_scene:
                buffer.render = None
                buffer.amend(no_video_cause=_NOT_IN_SCENE)
        start()
        self._note_filmed(self._recorder.open)

    def step(self, actions: Any) -> Any:
        step = _Step(self._log.steps, None)
        with self._recorder.boundary:
            self._settle()
            step = _Step(self._log.steps, self._given[0] if self._given else keep(actions))
            self._notice_resets(fetch(self._stack.step_counter()))
        self._unfiled = step
        self._camera.forget()
        step.result = self._stack.base.step(actions)
        if self._stack.top is not self._stack.base:
            with self._recorder.boundary:
                step.own = keep(tuple(step.result[1:4]))
        return step.result

    def reset(self, given: dict[str, Any]) -> Any:
        reset = _Reset(np.arange(self._count), given.get("seed"))
        with self._recorder.boundary:
            self._settle()
            reset.indices = self._choose(given)
            self._conclude(reset.indices)
        env = self._stack.base
        while "env_ids" in given and type(env).__name__ in _CHECKERS:
            env = env.env
        self._unfiled = reset
        self._camera.forget()
        reset.result = env.reset(**given)
        return reset.result

    def file(self, seen: Any = None) -> None:
        """Record the latest step or reset. `seen` is the result that the agent gets, if any.

        What Ctrl-C cuts short is done again by the next call, before the environments move on."""
        with self._recorder.boundary:
            if seen is not None:
                self._given = []
            if (call := self._unfiled) is None or call.result is None:
                return
            try:
                if seen is not None and len(seen) == len(call.result):  # A step may end in a reset.
                    call.seen = seen
                if isinstance(call, _Step):
                    self._file_step(call)
                else:
                    info = _read_info(call.seen or call.result)
                    self._restart(call.indices, call.result[0], info, call.seed)
            except Exception:  # With a step missing, every return would be wrong.
                self._unfiled = None
                self._end(list(self._recorder.open), "close")
                raise
            self._unfiled = None

    def _settle(self) -> None:
        """Before the environments move on."""
        self.file()
        if self._offered:
            flags, terminated = self._offered
            flags[0] &= self._read_flags(fetch(terminated))
            np.copyto(self._told, flags, where=flags.any(axis=0))
            self._offered = None

    def _choose(self, given: Mapping[str, Any]) -> Indices:
        """The environments that a reset names, in Gymnasium's, ManiSkill's or Isaac Lab's way."""
        options, everyone = given.get("options") or {}, np.arange(self._count)
        names = options.get("reset_mask"), options.get("env_idx"), given.get("env_ids")
        chosen = fetch(next((each for each in names if each is not None), slice(None)))
        return np.unique(everyone[chosen]) if np.size(chosen) else everyone[:0]

    def _notice_resets(self, counter: Any) -> None:
        """Scripts also reset `env.unwrapped`, which shows only in the simulator's count."""
        if counter is None:
            return
        # RSL-RL's `learn` draws all the counts anew, and some come out as 0.
        changed = np.flatnonzero((self._counts > 0) & (counter != self._counts))
        if len(changed) and not counter[changed].any():
            self._settle()
            if self._is_last_kept:
                self._conclude(changed)
            self._camera.forget()
            self._restart(changed, None, {})

    def _file_step(self, step: _Step) -> None:
        log, mode, seen = self._log, self._stack.mode, step.seen or step.result
        info, counter = _read_info(seen), self._stack.step_counter()
        visits_all = self._stack.has_sub_envs or not isinstance(info, Mapping)
        visits_all |= self._logs_observations and _is_listed(step.result[0])
        watched = {} if visits_all else self._watch(info)
        small = self._drop_large(step.result[0] if self._logs_observations else None)
        # Without wrappers, the agent is told the environments' own flags.
        own, outer = (step.own, tuple(seen[2:4])) if step.own else (tuple(step.result[1:4]), None)
        batches = step.actions, own, outer, counter, watched, None if visits_all else small
        actions, own, outer, counter, watched, small = fetch(batches)
        flags = self._read_both(*own[1:])
        told = flags.copy() if outer is None else self._read_both(*outer)
        is_done = flags[0] | flags[1]
        if log.steps == step.number:
            log.add_step(self._read_actions(actions), self._read_rewards(own[0]), flags)
        if counter is not None:
            self._counts = counter.copy()
            if self._stack.counts_from_zero and mode != "NextStep" and is_done.any():
                self._runs_on = bool(self._counts[is_done].all())
        has_reset = is_done & (mode == "SameStep" and not self._runs_on)
        is_fresh = has_reset | self._resets_next
        if watched:
            self._add_info(watched, ~is_fresh)
        if small is not None and (flat := flatten(small, self._recorder.keeping, is_batch=True)):
            log.add_observations(flat, ~is_fresh)
        self._last, self._is_last_kept = (step.result[0], info), False
        if self._runs_on:
            self._offer_endings(told, seen[2])
            told = np.zeros_like(told)
        else:  # The vector goes by its own flags, even if a wrapper hides them.
            told = np.where(told[0] | told[1], told, flags)
        is_eventful = self._camera.is_filmed | told[0] | told[1]
        due = ((is_eventful | visits_all) & ~self._resets_next).nonzero()[0]
        if self._log_wrappers and not info:
            due = self._pass_by(due, is_eventful)
        self._visit(due, told, has_reset)
        if ends_any := bool(np.count_nonzero(is_done)):
            self._end_finished((is_done & ~has_reset & (not self._runs_on)).nonzero()[0])
        self._restart(is_fresh.nonzero()[0], step.result[0], info, is_own_step=mode == "NextStep")
        self._resets_next = is_done & (mode == "NextStep")
        if not (self._recorder.open or ends_any):
            self._recorder.boundary.warn_once("unbegun", _UNBEGUN)

    def _pass_by(self, due: Indices, is_eventful: Mask) -> Indices:
        """Sub-environments log their own steps. Returns those that still need a visit."""
        buffers = self._recorder.open
        left = [
            i for i in due.tolist() if is_eventful[i] or not (i in buffers and buffers[i].pass_by())
        ]
        return np.array(left, np.intp)

    def _read_actions(self, actions: Any) -> Any:
        """ManiSkill takes one environment's action for all."""
        space = getattr(self._stack.unwrapped, "single_action_space", None)
        is_single = isinstance(actions, np.ndarray) and actions.shape == getattr(space, "shape", 0)
        return repeat(actions, self._count) if is_single else spread(actions, self._count)

    def _read_rewards(self, rewards: Any) -> Any:
        """Where each environment has several agents, their sum."""
        if isinstance(rewards, Mapping):
            return sum(map(self._read_rewards, rewards.values()))
        numbers = np.asarray(rewards).reshape(self._count)
        return numbers if numbers.dtype.kind == "f" else numbers.astype(float)

    def _read_both(self, terminated: Any, truncated: Any) -> Mask:
        flags = np.empty((2, self._count), bool)
        flags[0], flags[1] = self._read_flags(terminated), self._read_flags(truncated)
        return flags

    def _read_flags(self, flags: Any) -> Mask:
        """Where each environment has several agents, all must have it."""
        if type(flags) is np.ndarray and flags.dtype == bool and flags.shape == (self._count,):
            return flags
        if isinstance(flags, Mapping):
            flags = np.all([*map(self._read_flags, flags.values())], axis=0)
        return np.full(self._count, np.ravel(flags), bool)

    def _watch(self, info: Mapping[str, Any]) -> dict[str, Any]:
        """The flags and signals of an info, with their masks."""
        signals = self._recorder.keeping.list_signals(info)
        keys = [
            key
            for key, value in info.items()
            if key in self._flags or key in signals or self._is_flag(key, value)
        ]
        return {key: (info[key], info.get(f"_{key}")) for key in keys}

    def _drop_large(self, observations: Any) -> Any:
        """So that no image is fetched."""

        def choose(part: Any) -> Any:
            is_kept = is_batch(part, self._count) and is_small(getattr(part, "shape", ())[1:])
            return part if is_kept else None

        return None if observations is None else map_parts(choose, observations)

    def _is_flag(self, key: str, value: Any) -> bool:
        is_one_each = getattr(value, "shape", None) == (self._count,)
        return is_one_each and _is_boolean(value.dtype) and not str(key).startswith("_")

    def _add_info(self, watched: Mapping[str, Any], where: Mask) -> None:
        signals = self._recorder.keeping.list_signals(watched)
        for key, (values, mask) in watched.items():
            with self._recorder.boundary:
                has_it = where if mask is None else where & mask
                is_named = key in self._flags and is_batch(values, self._count)
                if is_named or self._is_flag(key, values):
                    self._log.add_flag(key, values, has_it, is_verdict=is_named)
                if key in signals and values is not None:
                    self._log.add_signal(key, values, has_it)

    def _offer_endings(self, flags: Mask, terminated: Any) -> None:
        """Keep what these episodes would end with. Only the next call shows whether they do."""
        if flags.any():
            self._offered = flags, terminated
        elif not self._told.any():
            return
        self._last, self._is_last_kept = keep(self._last), True

    def _visit(self, indices: Indices, told: Mask, has_reset: Mask) -> None:
        if not (len(indices) and self._recorder.open):
            return
        observations, info = self._last
        wanted = None if has_reset[indices].all() else observations, info
        observations, info = self._fetch_rows(wanted, indices)
        for at, index in enumerate(indices.tolist()):
            with self._recorder.boundary:
                if not (buffer := self._recorder.open.get(index)):
                    continue
                if has_reset[index]:
                    observation, own_info = pick_final(info, at)
                else:
                    observation, own_info = pick(observations, at), pick_info(info, at)
                result = observation, 0.0, *told[:, index].tolist(), own_info
                buffer.visit(result, has_reset=bool(has_reset[index]))
                if video := buffer.video_recorder:
                    if buffer.step_log.is_replaced:
                        self._recorder.boundary.warn_once("last frame", NO_LAST_FRAME)
                    elif self._runs_on and buffer.step_log.ended_at:
                        video.offer(buffer.length, buffer.render)

    def _conclude_all(self) -> None:
        """An episode that ran on past its termination is whole only if the loop waited for all."""
        self._settle()
        is_new = self._log.ended_at[0] == self._log.steps - self._log.starts
        if not (is_new.any() and self._told.any(axis=0).all()):
            self._told[0] &= is_new | self._told[1]
        self._conclude(np.arange(self._count))

    def _conclude(self, indices: Indices) -> None:
        """Show episodes their last step, before a reset overwrites it."""
        has_stepped = (self._log.starts < self._log.steps) & ~self._resets_next
        indices = indices[has_stepped[indices]]
        nothing = np.zeros_like(self._told)
        self._visit(indices, nothing, nothing[0])
        for index in indices[self._told[:, indices].any(axis=0)].tolist():
            if buffer := self._recorder.open.get(index):
                buffer.terminated, buffer.truncated = self._told[:, index].tolist()

    def _end_finished(self, indices: Indices) -> None:
        """Under a life-loss wrapper, the game may yet go on."""
        buffers = self._recorder.open
        self._end([i for i in indices.tolist() if i in buffers and buffers[i].is_final])

    def _end(self, indices: Iterable[Any], cut: Cut | None = None) -> None:
        for index in indices:
            self._camera.is_filmed[index] = False
            with self._recorder.boundary:
                self._recorder.end(index, cut)

    def _restart(
        self,
        indices: Indices,
        observations: Any,
        info: Any,
        seed: Any = None,
        *,
        is_own_step: bool = False,
    ) -> None:
        """These environments have been reset. With `is_own_step`, that took the latest step."""
        if not len(indices):
            return
        new = np.array([i for i in indices.tolist() if not self._resume(i, is_own_step)], np.intp)
        self._end(new.tolist(), "reset")
        self._log.restart(new)
        self._told[:, indices] = self._counts[indices] = False
        if not is_own_step:
            self._resets_next[indices] = False
        self._begin(new, observations, info, seed)

    def _resume(self, index: int, is_own_step: bool) -> bool:
        """Whether the reset kept the game going."""
        if not (buffer := self._recorder.open.get(index)):
            return False
        if is_own_step and buffer.length:
            buffer.skip_step()
        is_same = self._log_wrappers and buffer.step_log is self._log_wrappers[index].replay_log
        if is_same:
            buffer.resume(None)
        return bool(is_same)

    def _begin(self, indices: Indices, observations: Any, info: Any, seed: Any) -> None:
        recorder = self._recorder
        if self._films:
            self._look()
        texts = [_find_instructions(batch, self._count) for batch in (observations, info)]
        if isinstance(info, Mapping):
            info = {key: value for key, value in info.items() if not str(key).startswith("final_")}
        batches = info, tuple(texts), self._drop_large(observations)
        info, texts, firsts = self._fetch_rows(batches, indices)
        infos, seed = {}, fetch(seed)
        for at, index in enumerate(indices.tolist()):
            with recorder.boundary:
                infos[index] = pick_info(info, at)
                buffer = self._open(index, infos[index], self._seed_of(index, seed))
                buffer.note_instruction(*pick(texts, at))
        self._note_filmed(infos)
        for at, index in enumerate(indices.tolist()):
            if index in infos:
                with recorder.boundary:
                    buffer = recorder.open[index]
                    buffer.start_with(pick(firsts, at), infos[index])
                    is_wanted = buffer.observation_log.keeps_all and not buffer.video_recorder
                    self._logs_observations |= is_wanted

    def _open(self, index: int, info: dict[str, Any], seed: int | None) -> BatchBuffer:
        recorder, stack = self._recorder, self._stack
        replay_log = self._log_wrappers[index].replay_log if self._log_wrappers else None
        facts = stack.facts | {
            "seed": replay_log.seed if replay_log else seed,
            "metrics": {"env_index": float(index)},
        }
        render = functools.partial(self._camera.render, index) if stack.can_render[index] else None
        if is_bystander := self._camera.shows_scene and index > 0:
            render, facts["no_video_cause"] = None, _NOT_IN_SCENE
        kind = RepeatedBuffer if stack.repeats_actions else BatchBuffer
        buffer = recorder.new_buffer(kind, render, (stack.top, info), **facts)
        buffer.join(self._log, index, replay_log, stack.time_limit)
        buffer.observation_log.is_wrapped = stack.wraps_observations
        recorder.begin(buffer, index, counts=not is_bystander)
        return buffer

    def _look(self) -> None:
        if self._recorder.can_film:
            self._camera.look()

    def _note_filmed(self, indices: Iterable[Any]) -> None:
        for index in indices:
            if (buffer := self._recorder.open.get(index)) and buffer.video_recorder:
                self._camera.is_filmed[index] = True
                if self._camera.shows_scene:
                    buffer.warn(_IN_SCENE.format(self._count))

    def _seed_of(self, index: int, seed: Any) -> int | None:
        if is_batch(seed, self._count):
            return None if seed[index] is None else int(seed[index])
        # Gymnasium's vectors count up from one seed; a truly batched one has none for an episode.
        counts_up = self._stack.has_sub_envs or self._count == 1
        return int(seed) + index if counts_up and seed is not None and not np.ndim(seed) else None

    def _fetch_rows(self, batch: Any, indices: Indices) -> Any:
        return fetch_rows(batch, indices, self._count)


@functools.cache
def _is_boolean(dtype: Any) -> bool:
    return "bool" in str(dtype)


def _is_listed(observations: Any) -> bool:
    """Whether each environment's is an object of its own, which no column takes."""
    return isinstance(observations, list) or getattr(observations, "dtype", None) == np.object_


def _read_info(result: Any) -> Any:
    """A mapping of batches, or a list of mappings."""
    return list(result[-1]) if isinstance(result[-1], tuple) else result[-1]


def _find_instructions(batch: Any, count: int) -> dict[str, Any]:
    """One text stands for all the environments."""
    found = (
        {key: batch[key] for key in INSTRUCTION_KEYS if key in batch}
        if isinstance(batch, Mapping)
        else {}
    )
    return {k: repeat(v, count) if isinstance(v, str | bytes) else v for k, v in found.items()}
