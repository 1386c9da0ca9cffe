"""The steps at which episodes meet a query, and the episodes that it could not search."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from rollreel.core.expressions import AGGREGATES, Node, parse
from rollreel.core.parsing import Condition, parse_number
from rollreel.core.steps import StepSeries, Stretch, as_facts
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.library.database import has_id
from rollreel.library.expressions import list_offered
from rollreel.library.library import Library
from rollreel.library.likeness import prepare_likeness
from rollreel.library.query import Query
from rollreel.library.run_selection import list_archived, list_searched_runs
from rollreel.library.selection import Selection, mentions, parse_extreme
from rollreel.library.step_cache import Progress
from rollreel.library.tables import (
    episodes,
    notes,
    signal_extremes,
    signal_names,
    tallies,
    traces,
)

_CONSTANTS = "return", "length", "checkpoint"
_SAMPLED = 30
_SMALL = 4 * 2**20


def count_unsearched(library: Library, query: Query) -> int:
    """The episodes that the other conditions select, and that lack what an expression names."""
    if not query.where:
        return 0
    with library.database.read() as connection:
        if not Selection(connection, query, reads_few=True).searches:
            return 0
        count = sa.select(sa.func.count()).select_from(episodes)
        return connection.scalar(count.where(Selection(connection, query).unsearched)) or 0


def prepare_search(library: Library, query: Query, seconds: float = 1.5) -> Progress:
    """Cache the steps that the query may read, for about so long. Call it again until all is done,
    to show progress. Otherwise the first search does it all."""
    progress = _prepare_steps(library, query, seconds)
    is_ready = progress.done == progress.total
    return prepare_likeness(library, query, seconds) if query.like and is_ready else progress


def _prepare_steps(library: Library, query: Query, seconds: float) -> Progress:
    if not (searches := list(filter(reads_steps, query.where))):
        return Progress(0, 0)
    with library.database.read() as connection:
        archived = list_archived(connection)
        run_ids = list_searched_runs(connection, query, () if query.run else archived)
        if all(_is_indexed(connection, each, run_ids) for each in searches):
            return Progress(0, 0)
        return library.searcher.prepare(connection, run_ids, seconds)


def reads_steps(condition: Condition) -> bool:
    try:
        return bool(parse(str(condition)).find(*AGGREGATES))
    except InputError:
        return parse_extreme(condition.field) is not None


def _is_indexed(connection: sa.Connection, condition: Condition, run_ids: list[str]) -> bool:
    """Whether the signals' stored extremes answer it, with no cache."""
    extreme = parse_extreme(condition.field)
    if not (extreme and condition.op) or parse_number(condition.value or "0") is None:
        return False
    having = sa.select(signal_names.c.run_id).where(signal_names.c.name == extreme[1])
    return set(run_ids) <= set(connection.scalars(having))


def sample_step_names(library: Library, query: Query) -> list[str]:
    """What the latest episodes of the selection's runs can be searched for. It needs no cache."""
    kinds = sa.select(tallies.c.run_id, latest := sa.func.max(tallies.c.latest))
    kinds = kinds.group_by(*tallies.c["run_id", "env", "phase"]).order_by(latest.desc())
    small = sa.select(traces.c.data).join(episodes).where(sa.func.length(traces.c.data) < _SMALL)
    names: set[str] = set()
    with library.database.read() as connection:
        own = Selection(connection, Query(run=query.run, env=query.env)).tally_clause
        for run_id, at in connection.execute(kinds.where(own).limit(_SAMPLED)).all():
            last = small.where(episodes.c.run_id == run_id, episodes.c.created_at == at)
            if data := connection.scalar(last.limit(1)):
                names |= StepSeries(Trace.from_bytes(data)).names
    return list_offered(names)


def find_stretches(library: Library, query: Query, episode_id: str) -> list[Stretch]:
    """Every run of steps at which the episode meets the query's expressions. Empty if none
    decides, as for a mean."""
    if not query.where:
        return []
    with library.database.read() as connection:
        rows = connection.execute(sa.select(episodes).where(has_id(episodes, episode_id))).all()
        found = read_stretches(connection, Selection(connection, query, reads_few=True), rows)
    return found.get(episode_id, [])


def read_stretches(
    connection: sa.Connection, selection: Selection, rows: Sequence[sa.Row[Any]]
) -> dict[str, list[Stretch]]:
    """By id, for rows of `episodes`. Empty unless the selection searches steps."""
    if not (parts := tuple(e.tree for e in selection.searches if e.tree.find(*AGGREGATES))):
        return {}
    tree, by_number = Node("and", parts), {row.number: row for row in rows}
    own = sa.select(traces).where(traces.c.episode.in_(by_number)).execution_options(yield_per=16)
    return {
        row.id: StepSeries(Trace.from_bytes(data)).find_stretches(tree, _read_facts(row))
        for number, data in connection.execute(own)
        for row in [by_number[number]]
    }


def _read_facts(row: sa.Row[Any]) -> dict[str, float]:
    values = row.params | row.metrics
    own = {name: getattr(row, name) for name in _CONSTANTS} | {"seed": row.seed and int(row.seed)}
    return as_facts(own | {"metrics": values, "params": values})


def find_moment(library: Library, query: Query, episode_id: str) -> int | None:
    """The step at which an episode opens: its first match, or else the note that the query looks
    for, or else the extreme that it sorts by."""
    if stretches := find_stretches(library, query, episode_id):
        return stretches[0][0]
    own = has_id(episodes, episode_id)
    if text := next((c.value for c in query.where if (c.field, c.op) == ("note", "=")), None):
        first = sa.select(sa.func.min(notes.c.first_step)).join(episodes).where(own, mentions(text))
    elif not query.like and (extreme := parse_extreme(query.sort.removeprefix("-"))):
        first = sa.select(signal_extremes.c[f"{extreme[0]}_step"]).join(episodes)
        first = first.where(own, signal_extremes.c.name == extreme[1])
    else:
        return None
    with library.database.read() as connection:
        step: int | None = connection.scalar(first)
    return step
