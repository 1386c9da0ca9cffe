"""Importing a path: find its episodes, leave out the known ones, convert the rest and send them."""

import contextlib
import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from rollreel import limits
from rollreel.backend import Backend, open_backend
from rollreel.core.episode import Episode, Footage, Run, View, new_id, write_missing_view
from rollreel.core.files import explain_lfs_pointer
from rollreel.core.values import (
    as_json,
    as_metrics,
    check_group,
    check_run_name,
    check_task,
    check_whole,
    clean_text,
    find_instruction,
    finite,
    read_task_facts,
)
from rollreel.errors import InputError, RollreelError, describe
from rollreel.importers import manifest
from rollreel.importers.cameras import Camera
from rollreel.importers.findings import (
    Finding,
    Found,
    ImportSummary,
    Layout,
    RefusedFile,
    Skipped,
    Tree,
    check_path,
    is_video,
    list_tree,
    one_line,
    phase_in,
    with_folder_outcome,
)
from rollreel.importers.layouts import gym, lerobot, lerobot_dataset, maniskill, sb3, wandb
from rollreel.importers.layouts.sources import run_name
from rollreel.importers.names import with_name_facts
from rollreel.importers.patterns import Pattern
from rollreel.importers.planning import Plan, Planner
from rollreel.recording.writer import SpoolWriter
from rollreel.settings import Settings
from rollreel.video.ffmpeg import find_ffmpeg
from rollreel.video.writer import Clip

NO_VIDEO = "Its source has no video of it."
_YEAR_3000 = 32_503_680_000
_STORE_SECONDS = 2
_AHEAD = 4  # plans in hand for each thread, so that one long video leaves no core idle
_RESULT_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".npz", ".h5")

Copies = dict[Camera, Future[Clip | None]]

# Those that say the most about a video come first.
LAYOUTS: dict[str, Layout] = {
    "manifest": manifest.find,
    "lerobot_dataset": lerobot_dataset.find,
    "lerobot": lerobot.find,
    "maniskill": maniskill.find,
    "gym_monitor": gym.find_monitors,
    "sb3_monitor": sb3.find_monitors,
    "sb3": sb3.find,
    "wandb": wandb.find,
    "record_video": gym.find_clips,
    "plain": lambda tree: (Found(source=path, video=path) for path in tree.files if is_video(path)),
    "lfs_pointer": lambda tree: (
        RefusedFile(path, cause)
        for path in tree.files
        if path.suffix.lower() in _RESULT_SUFFIXES and (cause := explain_lfs_pointer(path))
    ),
}


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    run: str | None = None
    group: str | None = None
    task: str | None = None
    pattern: Pattern | None = None
    dry_run: bool = False
    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.run is not None:
            check_run_name(self.run)
        check_task(self.task)
        check_group(self.group)


def import_path(
    path: Path,
    *,
    run: str | None = None,
    group: str | None = None,
    task: str | None = None,
    pattern: str | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
    settings: Settings | None = None,
) -> ImportSummary:
    """Import a folder, a video or a manifest."""
    settings = settings or Settings.from_env()
    parsed = None if pattern is None else Pattern(pattern)
    options = ImportOptions(
        run=run, group=group, task=task, pattern=parsed, dry_run=dry_run, jobs=jobs
    )
    path = check_path(path, settings.home)
    with open_backend(settings) as destination, destination.importing(dry_run=dry_run):
        return import_once(path, destination, options)


def import_once(
    path: Path,
    destination: Backend,
    options: ImportOptions,
    is_ready: Callable[[Finding], bool] | None = None,
    on_progress: Callable[[int, int, int], None] | None = None,
) -> ImportSummary:
    """One pass. After Ctrl-C, what was done is stored and the summary says so.

    `on_progress` is told the videos that are done, those in the tree, and the episodes done.
    """
    summary = ImportSummary()
    tree, unreadable = list_tree(path, destination.home)
    total, videos = sum(map(is_video, tree.files)), set[Path]()
    findings = filter(is_ready, itertools.chain(unreadable, _find_all(tree)))
    planner = Planner(destination, options.run, remember=not options.dry_run)
    try:
        with Sender(destination, summary, options) as sender:
            plans = planner.plan(_episodes(tree, findings, options, summary))
            for done, plan in enumerate(sender.send(plans, options.jobs), 1):
                videos.update(filter(is_video, (view.path for view in plan.found.views)))
                if on_progress:
                    on_progress(len(videos), max(len(videos), total), done)
    except KeyboardInterrupt:
        summary.is_interrupted = True
    return summary


def _find_all(tree: Tree) -> Iterator[Finding]:
    """Each layout sees the files that no earlier finding has named."""
    for name, layout in LAYOUTS.items():
        named: set[Path] = set()
        try:
            for each in layout(tree):
                named.update(each.files if isinstance(each, Found) else [each.path])
                yield each
        except Exception as error:  # the other layouts' files are still worth having
            yield RefusedFile(tree.root, f"Reading it as {name} stopped early: {describe(error)}")
        tree = Tree(tree.root, [path for path in tree.files if path not in named])


def _episodes(
    tree: Tree, findings: Iterable[Finding], options: ImportOptions, summary: ImportSummary
) -> Iterator[Found]:
    for finding in findings:
        if isinstance(finding, Skipped):
            summary.skipped.append(finding)
        elif isinstance(finding, RefusedFile):
            reason = explain_lfs_pointer(finding.path) or finding.reason
            summary.refused.append(RefusedFile(finding.path, reason))
        else:
            try:
                yield _completed(tree, finding, options, summary)
            except InputError as error:
                summary.refused.append(RefusedFile(finding.source, str(error)))


def _completed(tree: Tree, found: Found, options: ImportOptions, summary: ImportSummary) -> Found:
    if options.pattern and found.video:
        filled = options.pattern.fill(found)
        summary.matched += filled is not None
        summary.unmatched += filled is None
        if filled and options.pattern.reads_outcome and filled.outcome == "unknown":
            summary.unread[filled.reason or ""] += 1
        found = filled or found
    found = with_name_facts(with_folder_outcome(found))
    _check_numbers(found)
    run = one_line(found.run or "") or run_name(tree, found.source.parent)
    # An export says which file each of its episodes came from, if any.
    file = found.file or (None if found.id else (found.video or found.source).name)
    return found.replace(run=run, file=file, **_task_facts(found, options.task))


def _task_facts(found: Found, chosen_task: str | None) -> dict[str, Any]:
    """Columns and fields of these names stay values too, as an episode's key is made of those."""
    params = found.params | found.labels
    named = read_task_facts(found.metrics | params)
    return {
        "task": check_task(chosen_task) or found.task or named.get("task"),
        "instruction": found.instruction or find_instruction(params),
        "phase": found.phase or phase_in(params.get("phase")),
    }


class Sender:
    """Converts videos in threads, and sends the episodes to the spool in the order of the plans."""

    def __init__(self, destination: Backend, summary: ImportSummary, options: ImportOptions):
        self._destination, self._summary, self._chosen_run = destination, summary, options.run
        self._spool_writer = None if options.dry_run else SpoolWriter(destination.home)
        self._group = check_group(options.group)
        self._grouped: set[str] = set()
        self._refused: set[RefusedFile] = set()
        self._next_store = 0.0

    def __enter__(self) -> Self:
        self._store()  # what a killed import left must be known before any key is looked up
        return self

    def __exit__(self, *_: object) -> None:
        if self._spool_writer:
            self._spool_writer.close()
            self._destination.store_spool()

    def send(self, plans: Iterable[Plan], jobs: int | None) -> Iterator[Plan]:
        """Yields each plan when it is done."""
        jobs = jobs or os.cpu_count() or 1
        waiting: deque[tuple[Plan, Copies]] = deque()
        pool = ThreadPoolExecutor(jobs, "rollreel-import")
        try:
            for plan in plans:
                if views := plan.missing_views:
                    find_ffmpeg()  # without one, every file would be blamed
                waiting.append((plan, {view: pool.submit(self._copy, view) for view in views}))
                if len(waiting) > _AHEAD * jobs:
                    yield self._finish(*waiting.popleft())
            while waiting:
                yield self._finish(*waiting.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    def _copy(self, view: Camera) -> Clip | None:
        writer = self._spool_writer
        return view.copy(writer.workspace.new_path(".mp4") if writer else None)

    def _finish(self, plan: Plan, copies: Copies) -> Plan:
        errors = {view: error for view, copy in copies.items() if (error := copy.exception())}
        causes = {view.name: self._refuse(plan, view, error) for view, error in errors.items()}
        clips = {view.name: copy.result() for view, copy in copies.items() if view not in errors}
        if plan.stored:
            self._join_group(plan.stored.run)
        if plan.stored and not (clips or plan.new_facts):
            self._summary.known[plan.stored.run] += 1
        elif plan.stored:
            self._send(plan, clips, causes)
            self._summary.completed += 1
        elif not errors or _has_facts(plan):
            self._summary.count_new(self._send(plan, clips, causes))
        if time.monotonic() > self._next_store:
            self._store()
        return plan

    def _refuse(self, plan: Plan, view: Camera, error: BaseException) -> str:
        if self._spool_writer:
            self._spool_writer.check_space()  # a full disk is not this file's fault
        cause = explain_lfs_pointer(view.path) or _explain(error)
        kept = " Its episode is kept without it." if _has_facts(plan) else ""
        refusal = RefusedFile(view.path, cause + kept)
        if not (plan.found.cameras and refusal in self._refused):  # a dataset's episodes share it
            self._refused.add(refusal)
            self._summary.refused.append(refusal)
        return cause

    def _send(self, plan: Plan, clips: dict[str, Clip | None], causes: dict[str, str]) -> Episode:
        """`causes` says why the other views have no clip. A dry run's clips are None."""
        found = plan.found
        key = plan.video_key if plan.video_key and (clips or found.identity) else plan.facts_key
        cause = None if clips else next(iter(causes.values()), NO_VIDEO)
        stays = plan.stored if plan.new_facts <= {"file"} else None  # a name is no cause to move
        run = stays.run if stays else self._chosen_run or plan.run
        episode = _as_episode(found, run, key, cause)
        if plan.stored:
            episode.id = plan.stored.id
        else:
            self._join_group(episode.run)
        if self._spool_writer:
            # Footage goes first: if this process dies between the two, no key lacks its video.
            if made := {name: clip for name, clip in clips.items() if clip}:
                blobs = [blob for clip in made.values() for blob in (clip.path, clip.poster)]
                self._spool_writer.send(_as_footage(found, episode.id, made, causes), blobs)
                for clip in made.values():
                    clip.path.unlink()
            if found.trace:
                self._spool_writer.send_episode(episode, found.trace)
            else:
                self._spool_writer.send(episode)
        return episode

    def _join_group(self, run: str) -> None:
        if self._spool_writer and self._group and run not in self._grouped:
            self._spool_writer.send(Run(run, group=self._group))
            self._grouped.add(run)

    def _store(self) -> None:
        if self._spool_writer:
            self._spool_writer.commit()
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


def _check_numbers(found: Found) -> None:
    """Raise an InputError for a number that no library can store."""
    bounds = {"seed": limits.MAX_SEED, "checkpoint": 2**63 - 1, "length": 2**31 - 1}
    for name, greatest in bounds.items():
        if (value := getattr(found, name)) is not None:
            check_whole(f"The {name}", value, 0, greatest)


def _as_episode(found: Found, run: str, key: str, no_video_cause: str | None) -> Episode:
    judged = not found.is_window
    metrics = {name: n for name, n in found.metrics.items() if name not in found.labels}
    return Episode(
        id=found.id or new_id(),
        key=key,
        file=_text(found.file),
        run=run,
        origin="import",
        created_at=_created_at(found),
        is_window=found.is_window,
        env=_text(found.env),
        task=_text(found.task),
        instruction=found.instruction and clean_text(found.instruction, limits.MAX_INSTRUCTION),
        phase=found.phase,
        is_extra=found.is_extra,
        seed=found.seed,
        checkpoint=found.checkpoint,
        return_=finite(found.return_) if judged else None,
        length=found.length if judged else None,
        outcome=found.outcome if judged else "unknown",
        reason=_text(found.reason) if judged else None,
        rule=_text(found.rule) if judged else None,
        ended=found.ended,
        metrics=as_metrics({name: np.nan if n is None else n for name, n in metrics.items()}),
        params=as_json(dict(list((found.params | found.labels).items())[: limits.MAX_METRICS])),
        tags=tuple(clean_text(tag, limits.MAX_TAG_LENGTH) for tag in found.tags),
        warnings=tuple(map(clean_text, found.warnings)),
        no_video_cause=no_video_cause,
    )


def _as_footage(
    found: Found, episode_id: str, clips: dict[str, Clip], causes: dict[str, str]
) -> Footage:
    """Frame k stands for step k, since no source says more."""
    views = tuple(
        View(
            name=name,
            fps=clip.fps,
            frames=clip.frames,
            width=clip.width,
            height=clip.height,
            last_step=clip.frames - 1,
        )
        for name, clip in clips.items()
    )
    warnings = [write_missing_view(name, cause) for name, cause in causes.items()]
    warnings += [warning for clip in clips.values() for warning in clip.warnings]
    if found.length is not None and views[0].frames - found.length not in (0, 1):
        warnings.append(
            f"The video has {views[0].frames:,} frames for {found.length:,} steps, "
            "so the player counts frames."
        )
    return Footage(episode=episode_id, views=views, warnings=tuple(warnings))


def _created_at(found: Found) -> float:
    moment = found.created_at
    if moment is None or not 0 <= moment < _YEAR_3000:
        with contextlib.suppress(OSError, ValueError):
            path = found.video or found.files[-1]
            return min(max(path.stat().st_mtime, 0), time.time())
        return time.time()
    return moment


def _text(text: str | None) -> str | None:
    return clean_text(text) if text else None
