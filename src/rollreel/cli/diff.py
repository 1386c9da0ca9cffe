"""`rollreel diff`."""

from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

from typer import Argument, Exit, Option

from rollreel.cli.output import number, say, show

if TYPE_CHECKING:
    from rollreel.library.pairs import Pair
    from rollreel.library.sides import Side

_LISTED_SEEDS = 200


def diff(
    before: Annotated[str, Argument(metavar="BEFORE", help="The baseline: RUN or RUN@CHECKPOINT.")],
    after: Annotated[
        str | None,
        Argument(
            metavar="AFTER", help="Without it: the run's latest regression, or its last step."
        ),
    ] = None,
    fail_on_regression: Annotated[
        bool, Option("--fail-on-regression", help="Exit with 3 on a significant loss (p < 0.05).")
    ] = False,
) -> None:
    """List the seeds that broke and were fixed. A test says whether that is chance."""
    from rollreel.remote.reader import open_reader

    reader = open_reader()
    found, address = reader.diff(before, after), reader.address()
    show(f"Before: {_describe(found.a)}")
    show(f"After:  {_describe(found.b)}")
    if found.pairs:
        worse, better = ("broke", "fixed") if found.by_outcome else ("lost return", "gained return")
        show(f"Pairs:  {len(found.pairs):,}")
        show(_list(worse, found.worse))
        show(_list(better, found.better))
    for note in found.notes:
        show(note)
    show(f"{found.headline}: {found.evidence}")
    say(f"Watch them at {address}/diff?{urlencode({'a': found.a.name, 'b': found.b.name})}", "dim")
    if fail_on_regression and found.is_regression:
        raise Exit(3)


def _describe(side: "Side") -> str:
    counts, returns = side.score.counts, side.score.returns
    facts = [
        counts.decided and f"{counts.success:,} of {counts.decided:,} succeeded",
        counts.unknown and f"{counts.unknown:,} unknown",
        returns and f"mean return {number(returns.mean)}",
    ]
    return f"{side.name} ({', '.join(fact for fact in facts if isinstance(fact, str))})"


def _list(change: str, pairs: "list[Pair]") -> str:
    seeds = ", ".join(pair.seed for pair in pairs[:_LISTED_SEEDS])
    if (more := len(pairs) - _LISTED_SEEDS) > 0:
        seeds += f" and {more:,} more"
    return f"{len(pairs):,} {change}" + (seeds and f": {seeds}")
