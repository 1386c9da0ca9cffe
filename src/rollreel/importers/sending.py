"""Making playable copies on all cores, and handing episodes to the spool in the order found."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from rollreel.episodes.episode import Episode
from rollreel.errors import InputError, RollreelError
from rollreel.importers.conversion import NO_VIDEO, as_episode, as_footage, as_trace
from rollreel.importers.destination import Destination
from rollreel.importers.found import Refused
from rollreel.importers.planning import Plan
from rollreel.importers.summary import Summary
from rollreel.recording.outbox import Outbox
from rollreel.video import Clip, find_ffmpeg
from rollreel.video.probe import probe
from rollreel.video.remux import playable_copy

_STORE_SECONDS = 2
_AHEAD = 4  # plans in hand for each thread, so that one long video leaves no core idle


class Sender:
    def __init__(
        self, destination: Destination, summary: Summary, chosen_run: str | None, *, dry_run: bool
    ) -> None:
        self._destination, self._summary, self._chosen_run = destination, summary, chosen_run
        self._outbox = None if dry_run else Outbox(destination.home)
        self._next_store = 0.0

    def __enter__(self) -> Self:
        self._store()  # what a killed import left must be known before any key is looked up
        return self

    def __exit__(self, *_: object) -> None:
        if self._outbox:
            self._outbox.close()
            self._destination.store_spool()

    def send(self, plans: Iterable[Plan], jobs: int | None) -> Iterator[Plan]:
        """Yields each plan when it is done."""
        jobs = jobs or os.cpu_count() or 1
        waiting: deque[tuple[Plan, Future[Clip | None] | None]] = deque()
        pool = ThreadPoolExecutor(jobs, "rollreel-import")
        try:
            for plan in plans:
                video = plan.found.video if plan.needs_footage else None
                if video:
                    find_ffmpeg()  # without one, every file would be blamed
                copying = pool.submit(self._copy, video, plan.found.frames) if video else None
                waiting.append((plan, copying))
                if len(waiting) > _AHEAD * jobs:
                    yield self._finish(*waiting.popleft())
            while waiting:
                yield self._finish(*waiting.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    def _copy(self, video: Path, frames: int | None) -> Clip | None:
        if not video.is_file():
            raise FileNotFoundError
        video.open("rb").close()
        found = probe(video)
        if frames not in (None, found.frames):
            raise InputError(
                f"The video has {found.frames:,} frames and not {frames:,}, "
                "so it does not show this episode."
            )
        if self._outbox:
            return playable_copy(video, found, self._outbox.workspace.new_path(".mp4"))
        return None

    def _finish(self, plan: Plan, copying: Future[Clip | None] | None) -> Plan:
        error = copying.exception() if copying else None
        cause = self._refuse(plan, error) if error else None if copying else NO_VIDEO
        clip = copying.result() if copying and not cause else None
        if plan.stored and cause and not plan.has_new_facts:
            self._summary.known[plan.stored.run] += 1
        elif plan.stored:
            self._send(plan, clip, cause)
            self._summary.completed += 1
        elif not error or _has_facts(plan):
            self._summary.count_new(self._send(plan, clip, cause))
        if time.monotonic() > self._next_store:
            self._store()
        return plan

    def _refuse(self, plan: Plan, error: BaseException) -> str:
        if self._outbox:
            self._outbox.check_space()  # a full disk is not this file's fault
        cause = _explain(error)
        kept = " Its episode is kept without it." if _has_facts(plan) else ""
        self._summary.refused.append(Refused(plan.found.video or plan.found.source, cause + kept))
        return cause

    def _send(self, plan: Plan, clip: Clip | None, cause: str | None) -> Episode:
        key = plan.video_key if plan.video_key and not cause else plan.facts_key
        episode = as_episode(plan.found, self._chosen_run or plan.run, key, cause)
        if plan.stored:
            episode.id = plan.stored.id
        if self._outbox:
            # Footage goes first: if this process dies between the two, no key lacks its video.
            if clip:
                footage = as_footage(plan.found, episode.id, clip)
                self._outbox.send(footage, [clip.path, clip.poster])
                clip.path.unlink()
            self._outbox.send(episode, [trace] if (trace := as_trace(plan.found)) else [])
        return episode

    def _store(self) -> None:
        if self._outbox:
            self._outbox.hand_in()
            self._destination.store_spool()
        self._next_store = time.monotonic() + _STORE_SECONDS


def _has_facts(plan: Plan) -> bool:
    """Whether there is an episode to count when the video is of no use."""
    found = plan.found
    has_result = found.outcome != "unknown" or (found.return_, found.length) != (None, None)
    return (
        found.source != found.video
        and not found.is_window
        and (has_result or found.seed is not None or bool(found.metrics))
    )


def _explain(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        return "The video is missing."
    if isinstance(error, OSError):
        return f"The video cannot be read: {error.strerror}."
    return str(error) if isinstance(error, RollreelError) else "The video cannot be decoded."
