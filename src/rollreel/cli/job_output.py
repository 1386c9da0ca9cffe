"""Showing jobs: while they run, how they went, and as `rollreel jobs` lists them."""

import contextlib
import textwrap
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

import yaml
from rich import progress

from rollreel.analysis.rates import Score, Spread, pool_scores
from rollreel.cli.output import number, plain, say, show, show_table, stderr, stdout
from rollreel.core.redaction import redact
from rollreel.core.units import counted, percent
from rollreel.errors import InputError
from rollreel.library.episodes import find_page
from rollreel.library.job_reports import (
    NO_WORKER,
    JobReport,
    count_jobs,
    count_replaced_in,
    list_errors,
    list_reports,
    report_on,
)
from rollreel.library.jobs import Job, count_done, get_job, list_alive
from rollreel.library.library import Library, address_of
from rollreel.library.query import Query
from rollreel.library.stats.summaries import score_groups
from rollreel.library.stats.totals import count_groups, count_outcomes, list_warnings
from rollreel.rollout.checkpoints import CheckpointFolder
from rollreel.rollout.spec import JobSpec

INTERRUPTED = 130
_SUCCESS_CURE = "say what counts with --success, such as --success 'return>=200'"

_LOOK_SECONDS = 1


def show_results(library: Library, job: Job, spec: JobSpec) -> int:
    """Print what the job stored and what went wrong. Returns the command's status."""
    own = Query().narrowed("job", job.id)
    show_scores(library, job, spec)
    for note in job.notes:
        say(note, style="yellow")
    for warning in list_warnings(library, own):
        say(f"Warning: {warning}", style="yellow")
    faults = _report_faults(library, own)
    if job.error:
        say(f"Error: {job.error}", style="red")
    if job.state == "cancelled" and not spec.watch:
        say("Cancelled. The episodes that had finished are stored.")
        return INTERRUPTED
    return 1 if faults or job.error else 0


def show_scores(library: Library, job: Job, spec: JobSpec) -> None:
    query = _select_evaluated(library, job, spec)
    if not (scores := score_checkpoints(library, query)):
        return
    if len(scores) > 1:
        _tabulate(spec.run, scores)
    else:
        [(checkpoint, score)] = scores.items()
        at = "" if checkpoint is None else f" at checkpoint {checkpoint:,}"
        show(f"{spec.run}{at}: {_describe(score)}")
    if reasons := count_groups(library, query, "reason", limit=6):
        show("  reasons  " + ", ".join(f"{g.value or 'none'} {g.counts.total:,}" for g in reasons))
    show(f"  {address_of(library)}/?{Query(run=(spec.run,))}")
    if not library.spool.onward:
        say("  The address works while `rollreel serve` runs.", style="dim")


def score_checkpoints(library: Library, query: Query) -> dict[int | None, Score]:
    groups = score_groups(library, query, ["checkpoint"])
    return {each.key["checkpoint"]: each.score for each in groups}


def describe_in_a_line(checkpoint: int | None, score: Score) -> str:
    rate = _rate(score) if score.interval else "unknown"
    return (
        f"checkpoint {checkpoint or 0:,}: success {rate}, "
        f"return {_spread(score.returns)}, length {_spread(score.lengths)}"
    )


def _select_evaluated(library: Library, job: Job, spec: JobSpec) -> Query:
    """With a folder, earlier jobs may have played the episodes that this one asked for."""
    own = Query().narrowed("job", job.id)
    if not spec.checkpoints:
        return own
    numbers = set(score_checkpoints(library, own))
    folder = CheckpointFolder(spec.checkpoints, job.runtime.folder, has_loader=bool(spec.load))
    with contextlib.suppress(OSError, InputError):  # the trainer may have removed it since
        numbers |= {each.number for each in folder.list_all()}
    named = tuple(str(each) for each in numbers if each is not None)
    return Query(run=(spec.run,), checkpoint=named) if named else own


def _tabulate(run: str, scores: dict[int | None, Score]) -> None:
    whole = pool_scores(list(scores.values()))
    episodes = counted(whole.counts.total, "episode")
    show(f"{run}: {len(scores):,} checkpoints, {episodes}, {whole.filmed:,} filmed")
    headers = "checkpoint>", "episodes>", "success>", "95% interval>", "return>", "length>"
    show_table(headers, (_score_row(*each) for each in scores.items()))
    if not whole.counts.decided:
        show(f"  success is unknown; {_SUCCESS_CURE}")
    elif whole.gaps:
        show(f"  the rates leave out {'; '.join(whole.gaps)}")


def _score_row(checkpoint: int | None, score: Score) -> tuple[str | None, ...]:
    ends = score.interval and " to ".join(map(percent, score.interval))
    return (
        None if checkpoint is None else f"{checkpoint:,}",
        f"{score.counts.total:,}",
        ends if score.rate is None else percent(score.rate),
        None if score.rate is None else ends,
        _spread(score.returns),
        _spread(score.lengths),
    )


def _describe(score: Score) -> str:
    return (
        f"{counted(score.counts.total, 'episode')}, {score.filmed:,} filmed\n"
        f"  success  {_rate(score)}\n"
        f"  return   {_spread(score.returns)}\n"
        f"  length   {_spread(score.lengths)}"
    )


def _rate(score: Score) -> str:
    if score.interval is None:
        return f"unknown; {_SUCCESS_CURE}"
    counts, ends = score.counts, " to ".join(map(percent, score.interval))
    basis = f"{counts.success:,} of {counts.decided:,}"
    gaps = f"; left out: {', '.join(score.gaps)}" if score.gaps else ""
    if score.rate is None:
        return f"{ends} ({basis}{gaps})"
    return f"{percent(score.rate)} ({basis}; 95% interval {ends}{gaps})"


def _spread(spread: Spread | None) -> str:
    return f"{number(spread.mean)} ± {number(spread.std)}" if spread else "unknown"


def _report_faults(library: Library, query: Query) -> int:
    """Show the first of each kind; the gallery has the rest."""
    faults = 0
    for field, value, what in (
        ("ended", "error", "ended in an error"),
        ("video", "failed", "could not be filmed"),
    ):
        faulty = query.narrowed(field, value).replace(sort="seed", limit=10)
        if count := count_outcomes(library, faulty).total:
            found = find_page(library, faulty).episodes
            seeds = ", ".join(str(each.seed) for each in found) + (", ..." if count > 10 else "")
            say(f"\nError: {counted(count, 'episode')} {what} (seeds: {seeds}).", style="red")
            say(f"Seed {found[0].seed}: {found[0].error or found[0].video.cause}")
            faults += count
    return faults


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
    announcer = watched and _Announcer(library, watched.count_episodes())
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
    def __init__(self, library: Library, episodes_per_checkpoint: int) -> None:
        self._library, self._per_checkpoint = library, episodes_per_checkpoint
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
            is_finished = is_idle or (count >= self._per_checkpoint and checkpoint != [*scores][-1])
            if is_finished and self._told.get(checkpoint) != (count, line):
                self._told[checkpoint] = count, line
                show(line)


def show_jobs(library: Library, limit: int) -> None:
    reports, workers = list_reports(library, None, limit), list_alive(library)
    if reports:
        show_table(
            ("id", "kind", "run", "state", "done>", "errors>", "left>"), map(_list_row, reports)
        )
    say(f"{len(reports):,} of {counted(count_jobs(library, None), 'job')}", style="dim")
    for report in reports:
        if report.waiting_for not in (None, NO_WORKER):
            show(f"{report.job.id} waits: {report.waiting_for}")
        elif report.job.activity:
            show(f"{report.job.id}: {report.job.activity}")
    for each in workers:
        only = "" if each.takes_jobs else ", for its own job only"
        show(f"Worker on {each.host}, pid {each.pid}: {each.slots:,} at a time{only}")
    if not any(each.takes_jobs for each in workers):
        say(NO_WORKER, style="dim")


def show_job(library: Library, job_id: str) -> None:
    job = get_job(library, job_id)
    report = report_on(library, job)
    facts = {
        "job": f"{job.id} ({job.kind})",
        "state": job.state,
        "done": f"{report.done:,} of {counted(job.total, 'episode')}",
        "replaced": count_replaced_in(library, job),
        "left": _time_left(report),
        "now": report.waiting_for or job.activity,
        "created": f"{job.created_at.astimezone():%Y-%m-%d %H:%M}",
        "folder": job.runtime.folder,
        "python": job.runtime.python,
    }
    for name, value in [*facts.items(), *(("note", note) for note in job.notes)]:
        if value:
            show(f"{name:8} {value}")
    if job.kind == "record":
        spec = yaml.safe_dump(redact(job.spec), sort_keys=False, allow_unicode=True)
        show(f"\nspec\n{textwrap.indent(spec, '  ')}")
        show_scores(library, job, JobSpec.parse(job.spec | {"run": job.run}))
    if job.error:
        show(f"\nError: {job.error}")
    errors = list_errors(library, job)
    for each, cause in errors:
        at = "" if each.checkpoint is None else f", checkpoint {each.checkpoint:,}"
        show(f"\nEpisode {each.id} (seed {each.seed}{at}):\n{cause}")
    if report.errors > len(errors):
        show(f"\nAnd {counted(report.errors - len(errors), 'more error')}.")


def _list_row(report: JobReport) -> tuple[object, ...]:
    job, done = report.job, f"{report.done:,}/{report.job.total:,}"
    return job.id, job.kind, job.run, job.state, done, report.errors or None, _time_left(report)


def _time_left(report: JobReport) -> str | None:
    seconds = report.seconds_left
    return None if seconds is None else str(timedelta(seconds=round(seconds)))
