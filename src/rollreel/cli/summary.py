"""Showing a job's progress, and how it went."""

import contextlib
from collections.abc import Callable, Iterator

from rich import progress

from rollreel.analysis.rates import Counts, Spread
from rollreel.cli.output import number, plain, plural, say, show, stderr
from rollreel.library.address import address_of
from rollreel.library.episodes import find_page
from rollreel.library.jobs import Job, count_stored
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.scores import Score, list_warnings, score_checkpoints
from rollreel.library.totals import count_groups, count_outcomes

_INTERRUPTED = 130


@contextlib.contextmanager
def follow(library: Library, title: str) -> Iterator[Callable[[Job], None]]:
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=stderr, transient=True, disable=not stderr.is_terminal
    ) as bar:
        task = bar.add_task(plain(title[:40]).plain, total=None)
        yield lambda job: bar.update(task, total=job.total, completed=count_stored(library, job.id))


def summarise(library: Library, job: Job) -> int:
    """Print what the job stored and what went wrong. Returns the command's status."""
    query = Query().narrowed("job", job.id)
    scores = score_checkpoints(library, query)
    for score in scores:
        show(f"{job.run}: {_describe(score)}")
    if reasons := count_groups(library, query, "reason", limit=6):
        show("  reasons  " + ", ".join(f"{g.value or 'none'} {g.counts.total:,}" for g in reasons))
    if scores:
        show(f"  {address_of(library)}/?{Query(run=(job.run or '',))}")
        say("  The address works while `rollreel serve` runs.", style="dim")
    for warning in list_warnings(library, query):
        say(f"Warning: {warning}", style="yellow")
    faults = _report_faults(library, query)
    if job.state == "cancelled":
        say("Cancelled. The episodes that had finished are stored.")
        return _INTERRUPTED
    if job.error:
        say(f"Error: {job.error}", style="red")
    return 1 if faults or job.error else 0


def _describe(score: Score) -> str:
    return (
        f"{plural(score.counts.total, 'episode')}, {score.filmed:,} filmed\n"
        f"  success  {_rate(score.counts)}\n"
        f"  return   {_spread(score.returns)}\n"
        f"  length   {_spread(score.lengths)}"
    )


def _rate(counts: Counts) -> str:
    if counts.rate is None or counts.interval is None:
        return "unknown; say what counts with --success, such as --success 'return>=200'"
    low, high = counts.interval
    unknown = f"; {counts.unknown:,} unknown left out" if counts.unknown else ""
    return (
        f"{counts.rate:.0%} ({counts.success:,} of {counts.decided:,}; "
        f"95% interval {low:.0%} to {high:.0%}{unknown})"
    )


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
            say(f"\nError: {plural(count, 'episode')} {what} (seeds: {seeds}).", style="red")
            say(f"Seed {found[0].seed}: {found[0].error or found[0].video.cause}")
            faults += count
    return faults
