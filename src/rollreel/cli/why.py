"""`rollreel why`."""

import dataclasses
import enum
import json
import shlex
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

from typer import Argument, Option

from rollreel.backend import open_backend
from rollreel.cli.output import say, show, show_table

if TYPE_CHECKING:
    from rollreel.library.stats.why import Why

_LISTED_SEEDS = 20


class WhyFormat(enum.StrEnum):
    text = "text"
    json = "json"


def why(
    before: Annotated[str, Argument(metavar="SIDE", help="RUN or RUN@CHECKPOINT.")],
    after: Annotated[
        str | None, Argument(metavar="AFTER", help="The side to explain, against the first.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(help="A condition for both sides: 'task=lift'. Repeatable.")
    ] = None,
    format: Annotated[WhyFormat, Option(help="How to print it.")] = WhyFormat.text,
) -> None:
    """Say under which conditions a policy fails, and where it parts from an earlier one."""
    with open_backend() as backend:
        found = backend.explain(before, after, where or ())
        asked = {"a": before, "b": after or (), "where": where or ()}
        link = f"{backend.address()}/why?{urlencode(asked, doseq=True)}"
    if format is WhyFormat.json:
        print(json.dumps(dataclasses.asdict(found), indent=1))
    else:
        _print(found)
        say(f"Watch them at {link}", "dim")


def _print(found: "Why") -> None:
    show(found.title)
    for finding in found.fails_when:
        show(str(finding))
        show(f"  rollreel episodes --where {shlex.quote(', '.join(finding.where))}")
    for line in [found.spell_nothing()] * (not found.fails_when) + found.notes:
        show(line)
    if found.a:
        show("")
    for line in found.spell_partings():
        show(line)
    if listed := found.partings[:_LISTED_SEEDS]:
        seeds = zip(listed, found.spell_seeds(), strict=False)
        rows = ((each.task, seed, each.moment, each.a, each.b) for each, seed in seeds)
        show_table(("task", "seed>", "step>", "before", "after"), rows)
    if more := len(found.partings) - len(listed):
        show(f"{more:,} more are in the JSON.")
