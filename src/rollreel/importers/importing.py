"""Importing a path: find its episodes, leave out the known ones, and send the rest."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rollreel.episodes.tasks import check_task, find_instruction, read_task_facts
from rollreel.episodes.values import check_run_name
from rollreel.errors import InputError
from rollreel.importers.conversion import check_numbers
from rollreel.importers.destination import Destination, open_destination
from rollreel.importers.found import Finding, Found, Refused, Skipped, Tree
from rollreel.importers.layouts import find_all
from rollreel.importers.layouts.sources import run_name
from rollreel.importers.names import is_video, one_line, phase_in, with_folder_outcome
from rollreel.importers.patterns import Pattern
from rollreel.importers.planning import Planner
from rollreel.importers.sending import Sender
from rollreel.importers.summary import Summary
from rollreel.importers.trees import check_path, list_tree
from rollreel.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Options:
    run: str | None = None
    task: str | None = None
    pattern: Pattern | None = None
    dry_run: bool = False
    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.run is not None:
            check_run_name(self.run)
        check_task(self.task)


def import_path(
    path: Path,
    *,
    run: str | None = None,
    task: str | None = None,
    pattern: str | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
    settings: Settings | None = None,
) -> Summary:
    """Import a folder, a video or a manifest."""
    settings = settings or Settings.from_env()
    parsed = None if pattern is None else Pattern(pattern)
    options = Options(run=run, task=task, pattern=parsed, dry_run=dry_run, jobs=jobs)
    path = check_path(path, settings.home)
    with open_destination(settings, create=not dry_run) as destination:
        return import_once(path, destination, options)


def import_once(
    path: Path,
    destination: Destination,
    options: Options,
    is_ready: Callable[[Finding], bool] | None = None,
    on_progress: Callable[[int, int, int], None] | None = None,
) -> Summary:
    """One pass. After Ctrl-C, what was done is stored and the summary says so.

    `on_progress` is told the videos that are done, those in the tree, and the episodes done.
    """
    summary = Summary()
    tree, unreadable = list_tree(path, destination.home)
    total, videos = sum(map(is_video, tree.files)), 0
    findings = filter(is_ready, itertools.chain(unreadable, find_all(tree)))
    planner = Planner(destination, options.run, remember=not options.dry_run)
    try:
        with Sender(destination, summary, options.run, dry_run=options.dry_run) as sender:
            plans = planner.plan(_episodes(tree, findings, options, summary))
            for done, plan in enumerate(sender.send(plans, options.jobs), 1):
                videos += plan.found.video is not None
                if on_progress:
                    on_progress(videos, max(videos, total), done)
    except KeyboardInterrupt:
        summary.is_interrupted = True
    return summary


def _episodes(
    tree: Tree, findings: Iterable[Finding], options: Options, summary: Summary
) -> Iterator[Found]:
    for finding in findings:
        if isinstance(finding, Skipped):
            summary.skipped.append(finding)
        elif isinstance(finding, Refused):
            summary.refused.append(finding)
        else:
            try:
                yield _completed(tree, finding, options, summary)
            except InputError as error:
                summary.refused.append(Refused(finding.source, str(error)))


def _completed(tree: Tree, found: Found, options: Options, summary: Summary) -> Found:
    if options.pattern and found.video:
        filled = options.pattern.fill(found)
        summary.unmatched += filled is None
        found = filled or found
    check_numbers(found)
    run = one_line(found.run or "") or run_name(tree, found.source.parent)
    return replace(with_folder_outcome(found), run=run, **_task_facts(found, options.task))


def _task_facts(found: Found, chosen_task: str | None) -> dict[str, Any]:
    """Columns and fields of these names stay values too, as an episode's key is made of those."""
    params = found.params | found.labels
    named = read_task_facts(found.metrics | params)
    return {
        "task": check_task(chosen_task) or found.task or named.get("task"),
        "instruction": found.instruction or find_instruction(params),
        "phase": found.phase or phase_in(params.get("phase")),
    }
