"""What the values of a facet tell about a selection."""

from collections.abc import Sequence

import sqlalchemy as sa

from rollreel.analysis.rates import Score
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_names import find_ids
from rollreel.library.selection import Selection
from rollreel.library.summaries import Scored, score_groups, score_selection
from rollreel.library.tables import runs, tallies
from rollreel.library.totals import count_outcomes

Value = str | int | None


def list_needless_facets(library: Library, query: Query) -> set[str]:
    """Which of task and phase tell none of the episodes of the selection's runs apart."""
    kinds = sa.select(tallies.c.task.is_distinct_from(tallies.c.env), tallies.c.phase).distinct()
    with library.database.read() as connection:
        own = Selection(connection, Query(run=query.run)).tally_clause
        rows = connection.execute(kinds.where(own)).all()
    is_useful = {
        "task": any(has_task for has_task, _ in rows),
        "phase": len({phase for _, phase in rows}) > 1,
    }
    return {name for name, it_is in is_useful.items() if not (it_is or getattr(query, name))}


def list_missing_runs(library: Library, query: Query) -> list[str]:
    """The runs that a query asks for and the library lacks."""
    typed = [c.value for c in query.where if c.field == "run" and c.op == "=" and c.value]
    names = list(dict.fromkeys([*query.run, *typed]))
    with library.database.read() as connection:
        found = find_ids(connection, names)
    return [name for name in names if name not in found]


def count_archived(library: Library, query: Query) -> int:
    """The episodes that would be selected if their runs were not archived."""
    with library.database.read() as connection:
        names = tuple(connection.scalars(sa.select(runs.c.name).where(runs.c.archived)))
    return count_outcomes(library, query.replace(run=names)).total if names and not query.run else 0


def score_envs(library: Library, query: Query) -> list[Scored]:
    """The summary's score of each environment, the largest first."""
    with library.database.read() as connection:
        own = Selection(connection, Query(run=query.run, env=query.env), with_hidden=True)
        envs = list(connection.scalars(sa.select(tallies.c.env).where(own.tally_clause).distinct()))
    # Without a key, an index alone can answer many filters.
    found = score_groups(library, query, ["env"] if len(envs) > 1 else [], with_means=False)
    keyed = [Scored(each.key or {"env": next(iter(envs), None)}, each.score) for each in found]
    return sorted(keyed, key=lambda each: -each.score.counts.total)


def score_values(
    library: Library, query: Query, facet: str, values: Sequence[Value]
) -> dict[Value, Score]:
    """The summary's score of the selection's episodes with each of these values."""
    found: dict[Value, Score] = {}
    listed = tuple(str(value) for value in values if value is not None)
    if listed:
        # Asking only for these keeps a facet with very many values within the summary's limit.
        narrowed = query.replace(**{facet: listed})
        groups = score_groups(library, narrowed, [facet], with_means=False)
        found = {each.key[facet]: each.score for each in groups}
    if None in values:
        found[None] = score_selection(library, query.narrowed(facet, None))
    return {value: found.get(value, Score()) for value in values}
