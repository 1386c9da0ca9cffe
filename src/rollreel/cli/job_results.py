"""Showing how a job went."""

import contextlib

from rollreel.analysis.rates import Score, Spread, pool_scores
from rollreel.cli.output import number, say, show, show_table
from rollreel.episodes.numerals import counted, percent
from rollreel.errors import InputError
from rollreel.library.address import address_of
from rollreel.library.episodes import find_page
from rollreel.library.jobs import Job
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.summaries import score_groups
from rollreel.library.totals import count_groups, count_outcomes, list_warnings
from rollreel.rollout.checkpoints import CheckpointFolder
from rollreel.rollout.spec import JobSpec

INTERRUPTED = 130
_SUCCESS_CURE = "say what counts with --success, such as --success 'return>=200'"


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
    folder = CheckpointFolder(spec.checkpoints, job.site.folder, has_loader=bool(spec.load))
    with contextlib.suppress(OSError, InputError):  # the trainer may have removed it since
        numbers |= {each.number for each in folder.list_all()}
    named = tuple(str(each) for each in numbers if each is not None)
    return Query(run=(spec.run,), checkpoint=named) if named else own


def _tabulate(run: str, scores: dict[int | None, Score]) -> None:
    whole = pool_scores(list(scores.values()))
    episodes = counted(whole.counts.total, "episode")
    show(f"{run}: {len(scores):,} checkpoints, {episodes}, {whole.filmed:,} filmed")
    headers = "checkpoint>", "episodes>", "success>", "95% interval>", "return>", "length>"
    show_table(headers, (_row(*each) for each in scores.items()))
    if not whole.counts.decided:
        show(f"  success is unknown; {_SUCCESS_CURE}")
    elif whole.gaps:
        show(f"  the rates leave out {'; '.join(whole.gaps)}")


def _row(checkpoint: int | None, score: Score) -> tuple[str | None, ...]:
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
