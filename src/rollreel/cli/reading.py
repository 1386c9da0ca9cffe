"""`rollreel episodes`, `summary` and `diff`."""

import contextlib
import dataclasses
import enum
import itertools
import json
import re
import sys
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

from typer import Argument, Exit, Option

from rollreel.backend import Backend, open_backend
from rollreel.cli.flags import Envs, Outcomes, Phases, Runs, Tasks
from rollreel.cli.output import outcome_text, say, show, show_table, stderr
from rollreel.core.units import number, percent
from rollreel.errors import InputError

if TYPE_CHECKING:
    from rollreel.library.query import Query
    from rollreel.library.records import EpisodeRecord
    from rollreel.library.stats.diffs import Diff
    from rollreel.library.stats.sides import Side
    from rollreel.library.stats.summaries import Summary


Values = list[str] | None

_TABLE_ROWS = 50
_STATUSES = {"regression": 3, "cannot_tell": 4}
_LISTED_SEEDS, _COMMENTED_SEEDS, _COMMENTED_TASKS = 200, 30, 50
_HEADERS = ("task", "before>", "after>", "change>", "95% interval>", "verdict")


class TableFormat(enum.StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def prepare_search(backend: Backend, query: "Query") -> None:
    """Tell how far a long first search has come. One that is quick says nothing."""
    from rollreel.library.matches import reads_steps

    with contextlib.ExitStack() as shown:
        status = None
        while query.like or any(map(reads_steps, query.where)):
            done, total = backend.prepare_search(query)
            if done == total:
                return
            text = f"Reading the steps for a first search: {done:,} of {total:,} episodes"
            if stderr.is_terminal:
                status = status or shown.enter_context(stderr.status(text))
                status.update(text)
            else:
                say(text)


def episodes(
    run: Runs = None,
    task: Tasks = None,
    phase: Phases = None,
    outcome: Outcomes = None,
    where: Annotated[Values, Option(help="A condition: 'return<100'. Repeatable.")] = None,
    sort: Annotated[str, Option(help="A field or metric; -return is the highest first.")] = "-date",
    like: Annotated[
        str | None, Option(metavar="ID", help="Sort by likeness to this episode instead.")
    ] = None,
    limit: Annotated[int | None, Option(min=0, help="By default all; 50 in a table.")] = None,
    format: Annotated[TableFormat, Option(help="How to print them.")] = TableFormat.table,
) -> None:
    """List episodes."""
    from rollreel.library.query import Query
    from rollreel.library.records import as_csv_text, as_json_text

    query = Query.of(
        run=run, task=task, phase=phase, outcome=outcome, where=where, sort=sort, like=like
    )
    backend = open_backend(keeps_connections=False)
    prepare_search(backend, query)
    counts = backend.count_selection(query)
    limit = _TABLE_ROWS if limit is None and format is TableFormat.table else limit
    found = itertools.islice(backend.find_all(query), limit)
    if format is TableFormat.json:
        sys.stdout.writelines(as_json_text(found))
    elif format is TableFormat.csv:
        sys.stdout.writelines(as_csv_text(found, counts.value_names))
    else:
        _tabulate_episodes(shown := list(found))
        say(f"{len(shown):,} of {counts.total:,} episodes", style="dim")
    for remark in counts.remarks:
        say(remark, style="yellow")


def _tabulate_episodes(found: "list[EpisodeRecord]") -> None:
    has_tasks = any(e.task != e.env for e in found)
    rows = []
    for e in found:
        numbers = e.checkpoint, e.seed, e.return_, e.length
        rows.append(
            (e.id, e.run, *[e.task] * has_tasks, *numbers, outcome_text(e.outcome), e.reason)
        )
    numbered = "checkpoint>", "seed>", "return>", "length>"
    show_table(("id", "run", *["task"] * has_tasks, *numbered, "outcome", "reason"), rows)


def summary(
    run: Runs = None,
    env: Envs = None,
    task: Tasks = None,
    phase: Phases = None,
    outcome: Outcomes = None,
    where: Annotated[Values, Option(help="A condition: 'checkpoint=600k'. Repeatable.")] = None,
    by: Annotated[
        Values, Option(metavar="KEY", help="A field, parameter or config.KEY. Repeatable.")
    ] = None,
    measure: Annotated[str, Option(help="success, return, length or a metric.")] = "success",
    format: Annotated[TableFormat, Option(help="How to print it.")] = TableFormat.table,
) -> None:
    """Give a success rate or a mean, with its interval, for each group of episodes."""
    from rollreel.library.query import Query
    from rollreel.library.records import as_csv_line, spell_mixed_runs

    query = Query.of(run=run, env=env, task=task, phase=phase, outcome=outcome, where=where)
    with open_backend() as backend:
        prepare_search(backend, query)
        found = backend.summarise(query, by or (), measure)
    if format is TableFormat.json:
        print(json.dumps(dataclasses.asdict(found), indent=1))
    elif format is TableFormat.csv:
        sys.stdout.write(
            as_csv_line([*found.by, "episodes", "value", "low", "high", "measured", "note"])
        )
        for each in found.groups:
            numbers = each.episodes, each.value, *(each.interval or (None, None)), each.measured
            sys.stdout.write(as_csv_line([*each.key.values(), *numbers, each.note]))
    elif found.groups:
        _tabulate(found)
    if found.mixed_runs:
        say(spell_mixed_runs(found.mixed_runs), style="yellow")
    if not found.groups:
        say("No episode matches. To see the names in use, add --by task or --by env and no filter.")


def _tabulate(found: "Summary") -> None:
    spell = percent if found.measure == "success" else number
    rows = [
        (
            *(None if value is None else str(value) for value in each.key.values()),
            f"{each.episodes:,}",
            None if each.value is None else spell(each.value),
            each.interval
            and ("between " if each.value is None else "")
            + (" and " if each.value is None else " to ").join(map(spell, each.interval)),
            each.note or "",
        )
        for each in found.groups
    ]
    has_notes = any(each.note for each in found.groups)
    headers = [*found.by, "episodes>", f"{found.measure}>", "95% interval>", "left out"]
    show_table(
        headers[: None if has_notes else -1],
        (row[: len(headers) - (not has_notes)] for row in rows),
    )


class DiffFormat(enum.StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


def diff(
    before: Annotated[
        str, Argument(metavar="BEFORE", help="RUN, RUN@CHECKPOINT, group=NAME or config.KEY=VALUE.")
    ],
    after: Annotated[
        str | None,
        Argument(metavar="AFTER", help="Without it: a fall anywhere in the run, or its last step."),
    ] = None,
    where: Annotated[
        Values, Option(help="A condition for both sides: 'task=lift'. Repeatable.")
    ] = None,
    measure: Annotated[
        str, Option(help="success, return, length or a metric; -NAME where less is better.")
    ] = "success",
    format: Annotated[DiffFormat, Option(help="markdown suits a pull request.")] = DiffFormat.text,
    fail_on_regression: Annotated[
        bool,
        Option("--fail-on-regression", help="Exit with 3 on a regression, 4 if it cannot tell."),
    ] = False,
) -> None:
    """Say whether a policy got worse, in which tasks, and on which seeds."""
    from rollreel.library.stats.sides import select_side
    from rollreel.library.stats.verdicts import DiffResult

    with open_backend() as backend:
        with contextlib.suppress(InputError):  # the diff explains it better
            for side in filter(None, (before, after)):
                prepare_search(backend, select_side(side, where or ()))
        found = backend.diff(before, after, where or (), measure)
        link = f"{backend.address()}/diff?{urlencode(found.parameters)}"
    if format is DiffFormat.json:
        print(json.dumps(DiffResult.of(found).to_json(), indent=1))
    elif format is DiffFormat.markdown:
        show(_write_comment(found, link))
    else:
        _print(found)
        say(f"Watch them at {link}", "dim")
    if fail_on_regression and found.verdict in _STATUSES:
        raise Exit(_STATUSES[found.verdict])


def _print(found: "Diff") -> None:
    from rollreel.library.stats import verdicts

    show(f"Before: {_describe(found, found.a)}")
    show(f"After:  {_describe(found, found.b)}")
    if len(found.tasks) > 1:
        show("")
        show_table(_HEADERS, verdicts.tabulate_tasks(found)[1:])
        show("")
    if found.shared:
        show(f"Pairs:  {found.shared:,}")
    for line in [*_list_changes(found, _LISTED_SEEDS), *found.notes]:
        show(line)
    first, *rest = verdicts.explain(found)
    show(f"{verdicts.headline(found)}: {first}")
    for line in rest:
        show(line)


def _write_comment(found: "Diff", link: str) -> str:
    from rollreel.app.reports.markup import escape
    from rollreel.library.stats import verdicts

    def text(words: str) -> str:
        # A forge would notify the user or link the issue that follows one of these.
        return re.sub(r"(&#(?:64|35);)", r"\1<!---->", escape(words))

    headings, *rows = verdicts.tabulate_tasks(found)
    table = [
        headings,
        ["---:" if header.endswith(">") else "---" for header in _HEADERS],
        *(list(map(text, row)) for row in rows[:_COMMENTED_TASKS]),
    ]
    more = [f"{len(rows) - _COMMENTED_TASKS:,} more tasks are not listed."]
    facts = [
        *more * (len(rows) > _COMMENTED_TASKS),
        *_list_changes(found, _COMMENTED_SEEDS),
        *found.notes,
    ]
    blocks = [
        f"### {text(verdicts.headline(found, named=True))}",
        "\n".join(f"- {text(line)}" for line in verdicts.explain(found)),
        "\n".join(f"| {' | '.join(row)} |" for row in table),
        *map(text, facts),
        f"[Watch the episodes](<{link}>)",
    ]
    return "\n\n".join(blocks)


def _list_changes(found: "Diff", most: int) -> list[str]:
    from rollreel.library.stats import verdicts

    changes = zip(verdicts.name_changes(found), (found.worse, found.better), strict=True)
    return [
        f"{len(pairs):,} {change}"
        + (f": {verdicts.list_seeds(found, pairs, most)}" if pairs else "")
        for change, pairs in changes
        if found.shared
    ]


def _describe(found: "Diff", side: "Side") -> str:
    from rollreel.library.stats import verdicts

    if found.is_of_groups:
        return f"{side.name}: {verdicts.spell_group(found, side)}"
    score = side.score
    counts = score.counts
    facts = [
        side.checkpoints and side.name == side.run and f"at {side.place}",
        counts.decided and f"{counts.success:,} of {counts.decided:,} succeeded",
        *score.gaps,
        score.is_range and f"so the rate is {score.spell_rate()}",
        score.returns and f"mean return {number(score.returns.mean)}",
    ]
    return f"{side.name} ({', '.join(fact for fact in facts if isinstance(fact, str))})"
