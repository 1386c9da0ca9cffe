"""Showing a job while it runs."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich import progress

from rollreel.cli.job_results import describe_in_a_line, score_checkpoints
from rollreel.cli.output import plain, say, show, stderr, stdout
from rollreel.library.jobs import Job, count_done
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.rollout.spec import JobSpec

_LOOK_SECONDS = 1


@contextlib.contextmanager
def follow(
    library: Library, title: str, watched: JobSpec | None = None
) -> Iterator[Callable[[Job], None]]:
    """Draws a bar on a terminal, and prints the checkpoints of a watched spec as they finish."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    announcer = watched and _Announcer(library, watched.count_trials())
    with progress.Progress(
        *columns,
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
        redirect_stdout=stdout.is_terminal,
    ) as bar:
        task = bar.add_task(_label(title), total=None)

        def on_progress(job: Job) -> None:
            if not bar.disable:
                done, label = count_done(library, job), _label(title, job.activity)
                bar.update(task, total=job.total, completed=done, description=label)
            if announcer:
                announcer.look(job)

        yield on_progress


def _label(title: str, activity: str | None = None) -> str:
    return plain(title[:30] + (f": {activity[:50]}" if activity else "")).plain


class _Announcer:
    def __init__(self, library: Library, trials: int) -> None:
        self._library, self._trials = library, trials
        self._told: dict[int | None, tuple[int, str]] = {}
        self._noted: set[str] = set()
        self._next_look = 0.0

    def look(self, job: Job) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        for note in job.notes:
            if note not in self._noted:
                self._noted.add(note)
                say(note, style="yellow")
        scores = score_checkpoints(self._library, Query().narrowed("job", job.id))
        is_idle = count_done(self._library, job) >= job.total
        for checkpoint, score in scores.items():
            count, line = score.counts.total, describe_in_a_line(checkpoint, score)
            is_finished = is_idle or (count >= self._trials and checkpoint != [*scores][-1])
            if is_finished and self._told.get(checkpoint) != (count, line):
                self._told[checkpoint] = count, line
                show(line)
