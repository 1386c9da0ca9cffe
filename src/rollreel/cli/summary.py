"""`rollreel summary`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rollreel.cli.episodes import Format
from rollreel.cli.output import say, show_table
from rollreel.episodes.numerals import number, percent

if TYPE_CHECKING:
    from rollreel.library.summaries import Summary

Values = list[str] | None


def summary(
    run: Annotated[Values, Option(help="Only this run. Repeatable.")] = None,
    env: Annotated[Values, Option(help="Only this environment. Repeatable.")] = None,
    task: Annotated[Values, Option(help="Only this task. Repeatable.")] = None,
    phase: Annotated[Values, Option(help="train or eval.")] = None,
    outcome: Annotated[Values, Option(help="success, failure or unknown.")] = None,
    where: Annotated[Values, Option(help="A condition: 'checkpoint=600k'. Repeatable.")] = None,
    by: Annotated[Values, Option(metavar="KEY", help="A field or parameter. Repeatable.")] = None,
    measure: Annotated[str, Option(help="success, return, length or a metric.")] = "success",
    format: Annotated[Format, Option(help="How to print it.")] = Format.table,
) -> None:
    """Give a success rate or a mean, with its interval, for each group of episodes."""
    import dataclasses

    from rollreel.library.export import as_csv_line
    from rollreel.library.query import Query
    from rollreel.remote.reader import open_reader

    query = Query.of(run=run, env=env, task=task, phase=phase, outcome=outcome, where=where)
    found = open_reader().summarise(query, by or (), measure)
    if format is Format.json:
        print(json.dumps(dataclasses.asdict(found), indent=1))
    elif format is Format.csv:
        sys.stdout.write(
            as_csv_line([*found.by, "episodes", "value", "low", "high", "measured", "note"])
        )
        for each in found.groups:
            numbers = each.episodes, each.value, *(each.interval or (None, None)), each.measured
            sys.stdout.write(as_csv_line([*each.key.values(), *numbers, each.note]))
    elif found.groups:
        _tabulate(found)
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
