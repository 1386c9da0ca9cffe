"""`rollreel diff`."""

import enum
import json
import re
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

from typer import Argument, Exit, Option

from rollreel.cli.output import say, show, show_table
from rollreel.episodes.numerals import number

if TYPE_CHECKING:
    from rollreel.library.diffs import Diff
    from rollreel.library.sides import Side

_STATUSES = {"regression": 3, "cannot_tell": 4}
_LISTED_SEEDS, _COMMENTED_SEEDS, _COMMENTED_TASKS = 200, 30, 50
_HEADERS = ("task", "before>", "after>", "change>", "95% interval>", "verdict")


class Format(enum.StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


def diff(
    before: Annotated[str, Argument(metavar="BEFORE", help="The baseline: RUN or RUN@CHECKPOINT.")],
    after: Annotated[
        str | None,
        Argument(metavar="AFTER", help="Without it: a fall anywhere in the run, or its last step."),
    ] = None,
    where: Annotated[
        list[str] | None, Option(help="A condition for both sides: 'task=lift'. Repeatable.")
    ] = None,
    measure: Annotated[
        str, Option(help="success, return, length or a metric; -NAME where less is better.")
    ] = "success",
    format: Annotated[Format, Option(help="markdown suits a pull request.")] = Format.text,
    fail_on_regression: Annotated[
        bool,
        Option("--fail-on-regression", help="Exit with 3 on a regression, 4 if it cannot tell."),
    ] = False,
) -> None:
    """Say whether a policy got worse, in which tasks, and on which seeds."""
    from rollreel.library.diff_results import DiffResult
    from rollreel.remote.reader import open_reader

    reader = open_reader()
    found = reader.diff(before, after, where or (), measure)
    link = f"{reader.address()}/diff?{urlencode(found.parameters)}"
    if format is Format.json:
        print(json.dumps(DiffResult.of(found).to_json(), indent=1))
    elif format is Format.markdown:
        show(_write_comment(found, link))
    else:
        _print(found)
        say(f"Watch them at {link}", "dim")
    if fail_on_regression and found.verdict in _STATUSES:
        raise Exit(_STATUSES[found.verdict])


def _print(found: "Diff") -> None:
    from rollreel.library import verdicts

    show(f"Before: {_describe(found.a)}")
    show(f"After:  {_describe(found.b)}")
    if len(found.tasks) > 1:
        show("")
        show_table(_HEADERS, _list_rows(found))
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
    from rollreel.app.reports.portable import escape
    from rollreel.library import verdicts

    def text(words: str) -> str:
        # A forge would notify the user or link the issue that follows one of these.
        return re.sub(r"(&#(?:64|35);)", r"\1<!---->", escape(words))

    rows = _list_rows(found)
    table = [
        [header.removesuffix(">").capitalize() for header in _HEADERS],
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


def _list_rows(found: "Diff") -> list[list[str]]:
    from rollreel.library import verdicts

    return [
        [
            each.result.task or "no task",
            *(verdicts.spell_level(found, each, score) for score in (each.a, each.b)),
            *verdicts.spell_change(found, each.result.lead),
            verdicts.spell_verdict(found, each),
        ]
        for each in found.tasks
    ]


def _list_changes(found: "Diff", most: int) -> list[str]:
    from rollreel.library import verdicts

    changes = zip(verdicts.name_changes(found), (found.worse, found.better), strict=True)
    return [
        f"{len(pairs):,} {change}"
        + (f": {verdicts.list_seeds(found, pairs, most)}" if pairs else "")
        for change, pairs in changes
        if found.shared
    ]


def _describe(side: "Side") -> str:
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
