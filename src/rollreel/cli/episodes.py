"""`rollreel episodes`."""

import enum
import itertools
import sys
from typing import Annotated

from typer import Option

from rollreel.cli.output import outcome_text, say, show_table

_TABLE_ROWS = 50


class Format(enum.StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def episodes(
    run: Annotated[list[str] | None, Option(help="Only this run. Repeatable.")] = None,
    task: Annotated[list[str] | None, Option(help="Only this task. Repeatable.")] = None,
    phase: Annotated[list[str] | None, Option(help="train or eval.")] = None,
    outcome: Annotated[list[str] | None, Option(help="success, failure or unknown.")] = None,
    where: Annotated[
        list[str] | None, Option(help="A condition: 'return<100'. Repeatable.")
    ] = None,
    sort: Annotated[str, Option(help="A field or metric; -return is the highest first.")] = "-date",
    limit: Annotated[int | None, Option(min=0, help="By default all; 50 in a table.")] = None,
    format: Annotated[Format, Option(help="How to print them.")] = Format.table,
) -> None:
    """List episodes."""
    from rollreel.library.export import as_csv_text, as_json_text
    from rollreel.library.query import Query
    from rollreel.remote.reader import open_reader

    query = Query.of(run=run, task=task, phase=phase, outcome=outcome, where=where, sort=sort)
    reader = open_reader()
    survey = reader.survey(query)
    limit = _TABLE_ROWS if limit is None and format is Format.table else limit
    found = itertools.islice(reader.find_all(query), limit)
    if format is Format.json:
        sys.stdout.writelines(as_json_text(found))
    elif format is Format.csv:
        sys.stdout.writelines(as_csv_text(found, survey.value_names))
    else:
        shown = list(found)
        has_tasks = any(e.task != e.env for e in shown)
        rows = [
            (
                e.id,
                e.run,
                *[e.task] * has_tasks,
                e.checkpoint,
                e.seed,
                e.return_,
                e.length,
                outcome_text(e.outcome),
                e.reason,
            )
            for e in shown
        ]
        headers = (
            "id",
            "run",
            *["task"] * has_tasks,
            "checkpoint>",
            "seed>",
            "return>",
            "length>",
            "outcome",
            "reason",
        )
        show_table(headers, rows)
        say(f"{len(rows):,} of {survey.total:,} episodes", style="dim")
