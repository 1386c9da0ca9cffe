"""`rollreel judge`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from rollreel.backend import open_backend
from rollreel.cli.flags import Envs, Outcomes, Phases, Runs, Tasks
from rollreel.cli.output import say, show, show_table
from rollreel.cli.reading import Values, prepare_search
from rollreel.core.units import counted
from rollreel.errors import InputError

if TYPE_CHECKING:
    from rollreel.library.judging.previews import JudgingPreview


def judge(
    success: Annotated[
        str | None, Option(metavar="RULE", help="Such as 'return>=200', or rules.py:judge.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME=EXPR", help="Such as 'tilt=max(abs(angle))'.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Take back the latest rule or metric.")] = False,
    run: Runs = None,
    env: Envs = None,
    task: Tasks = None,
    phase: Phases = None,
    outcome: Outcomes = None,
    where: Annotated[Values, Option(help="A condition: 'checkpoint=600k'. Repeatable.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would change.")] = False,
) -> None:
    """Judge stored episodes by another rule, or give them a metric."""
    from rollreel.library.judging.orders import Order
    from rollreel.library.query import Query

    if (success is not None) + (metric is not None) + undo != 1:
        raise InputError("Give one of --success RULE, --metric NAME=EXPR and --undo.")
    order = Order() if undo else Order.of(success, metric)
    query = Query.of(run=run, env=env, task=task, phase=phase, outcome=outcome, where=where)
    has_begun = False

    def announce(preview: "JudgingPreview") -> None:
        nonlocal has_begun
        _print(preview, backend.address())
        has_begun = not dry_run

    with open_backend() as backend:
        try:
            prepare_search(backend, query)
            done = backend.judge(query, order, announce, dry_run=dry_run)
        except KeyboardInterrupt:
            rest = "Run it again to finish" + ("." if undo else ", or take it back with --undo.")
            say(f"Stopped, perhaps part of the way. {rest}" if has_begun else "Nothing changed.")
            raise
    if done.is_needed and dry_run:
        say("Nothing was changed. Without --dry-run, it is applied.", "dim")
    elif done.is_needed:
        changed = counted(done.changed, "outcome" if done.metric is None else "value")
        say(f"Undone: {changed} changed." if undo else f"{changed} changed. --undo takes it back.")


def _print(preview: "JudgingPreview", address: str) -> None:
    if preview.undoes:
        show(f"Undoing {preview.undoes.describe()}")
    flips = ", ".join(f"{each.episodes:,} from {each.was} to {each.now}" for each in preview.flips)
    show(f"{preview.headline[:-1]}: {flips}." if flips else preview.headline)
    for note in preview.notes:
        show(note)
    show("")
    measure = preview.metric or "success"
    rates = (
        (e.run, e.part, f"{e.after.episodes:,}", *map(preview.spell, (e.before, e.after)), note)
        for e in preview.rates
        for note in [e.after.note or ""]
    )
    show_table(("run", "part", "episodes>", f"{measure} before>", "after>", "left out"), rates)
    if preview.examples:
        show("")
    for each in preview.examples:  # not in a table, which would fold a link
        was, now = (preview.spell_value(value) for value in (each.was, each.now))
        show(f"{was} → {now}  {each.run}, {each.place}  {address}/e/{each.id}")
