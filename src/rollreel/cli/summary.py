"""Showing how a job went."""

import contextlib

from rollreel.analysis.rates import Counts, Spread
from rollreel.cli.output import number, say, show, show_table
from rollreel.episodes.numerals import counted
from rollreel.errors import InputError
from rollreel.library.address import address_of
from rollreel.library.episodes import find_page
from rollreel.library.jobs import Job
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.scores import Score, list_warnings, score_checkpoints
from rollreel.library.totals import count_groups, count_outcomes
from rollreel.rollout.checkpoints import CheckpointFolder
from rollreel.rollout.spec import JobSpec

INTERRUPTED = 130
_SUCCESS_CURE = "say what counts with --success, such as --success 'return>=200'"


def summarise(library: Library, job: Job, spec: JobSpec) -> int:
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
        at = "" if scores[0].checkpoint is None else f" at checkpoint {scores[0].checkpoint:,}"
        show(f"{spec.run}{at}: {_describe(scores[0])}")
    if reasons := count_groups(library, query, "reason", limit=6):
        show("  reasons  " + ", ".join(f"{g.value or 'none'} {g.counts.total:,}" for g in reasons))
    show(f"  {address_of(library)}/?{Query(run=(spec.run,))}")
    if not library.spool.onward:
        say("  The address works while `rollreel serve` runs.", style="dim")


def describe_in_a_line(score: Score) -> str:
    rate = _rate(score.counts) if score.counts.decided else "unknown"
    return (
        f"checkpoint {score.checkpoint or 0:,}: success {rate}, "
        f"return {_spread(score.returns)}, length {_spread(score.lengths)}"
    )


def _select_evaluated(library: Library, job: Job, spec: JobSpec) -> Query:
    """With a folder, earlier jobs may have played the episodes that this one asked for."""
    own = Query().narrowed("job", job.id)
    if not spec.checkpoints:
        return own
    numbers = {score.checkpoint for score in score_checkpoints(library, own)}
    folder = CheckpointFolder(spec.checkpoints, job.site.folder, has_loader=bool(spec.load))
    with contextlib.suppress(OSError, InputError):  # the trainer may have removed it since
        numbers |= {each.number for each in folder.list_all()}
    named = tuple(str(each) for each in numbers if each is not None)
    return Query(run=(spec.run,), checkpoint=named) if named else own


def _tabulate(run: str, scores: list[Score]) -> None:
    total, filmed = sum(s.counts.total for s in scores), sum(s.filmed for s in scores)
    show(f"{run}: {len(scores):,} checkpoints, {counted(total, 'episode')}, {filmed:,} filmed")
    headers = "checkpoint>", "episodes>", "success>", "95% interval>", "return>", "length>"
    show_table(headers, map(_row, scores))
    if not any(score.counts.decided for score in scores):
        show(f"  success is unknown; {_SUCCESS_CURE}")
    elif unknown := sum(score.counts.unknown for score in scores):
        show(f"  the rates leave out {counted(unknown, 'episode')} of unknown outcome")


def _row(score: Score) -> tuple[str | None, ...]:
    rate, interval = score.counts.rate, score.counts.interval
    return (
        None if score.checkpoint is None else f"{score.checkpoint:,}",
        f"{score.counts.total:,}",
        None if rate is None else f"{rate:.0%}",
        interval and f"{interval[0]:.0%} to {interval[1]:.0%}",
        _spread(score.returns),
        _spread(score.lengths),
    )


def _describe(score: Score) -> str:
    return (
        f"{counted(score.counts.total, 'episode')}, {score.filmed:,} filmed\n"
        f"  success  {_rate(score.counts)}\n"
        f"  return   {_spread(score.returns)}\n"
        f"  length   {_spread(score.lengths)}"
    )


def _rate(counts: Counts) -> str:
    if counts.rate is None or counts.interval is None:
        return f"unknown; {_SUCCESS_CURE}"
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
            say(f"\nError: {counted(count, 'episode')} {what} (seeds: {seeds}).", style="red")
            say(f"Seed {found[0].seed}: {found[0].error or found[0].video.cause}")
            faults += count
    return faults
