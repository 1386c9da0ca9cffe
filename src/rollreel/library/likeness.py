"""A selection in the order of likeness to one episode, its example.

An episode's distance does not depend on the filters, so narrowing a list never reorders it.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from rollreel import limits
from rollreel.analysis.likeness import Likeness
from rollreel.errors import InputError
from rollreel.library.database import in_chunks
from rollreel.library.description_cache import BLOCK
from rollreel.library.descriptions import Describer, OutOfTime, read_version
from rollreel.library.history import read_snapshot
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.selection import Selection
from rollreel.library.step_cache import Progress
from rollreel.library.tables import episodes

_CLOSE_PEERS, _ANY_PEERS = 250, 50


@dataclass(frozen=True)
class Comparability:
    """What a list was sorted by, and how many of its episodes come last, uncompared."""

    by_pictures: bool
    other_env: int
    nothing_shared: int


@dataclass
class _Measures:
    likeness: Likeness
    by_pictures: bool
    distances: dict[int, float] = field(default_factory=dict)
    """By number, of those that were asked for so far."""


class Ranking:
    """`numbers` has the example, then the others from the most alike. Those that cannot be
    compared come last, the newest first. `also` is ranked though it may not be selected."""

    def __init__(
        self,
        library: Library,
        connection: sa.Connection,
        query: Query,
        also: int | None = None,
        describer: Describer | None = None,
    ) -> None:
        selection, describer = Selection(connection, query), describer or Describer(library)
        example = selection.example
        is_kin = episodes.c.env.is_not_distinct_from(example.env)
        check_size(connection, selection)
        chosen = sa.select(episodes.c.number, is_kin).order_by(episodes.c.number)
        clauses = [selection.clause, *[episodes.c.number == also] * (also is not None)]
        rows = {n: kin for each in clauses for n, kin in connection.execute(chosen.where(each))}
        snapshot = query.as_of or read_snapshot(connection)
        measures = library.descriptions.recall(
            (example.id, snapshot),
            read_version(connection, snapshot),
            lambda: _fit(connection, selection, describer),
        )
        describer.pictures = "all" if measures.by_pictures else "none"
        known = measures.distances
        describer.done = set(known) & rows.keys()
        missing = [number for number, kin in rows.items() if kin and number not in known]
        for some in in_chunks(missing, BLOCK):
            found = measures.likeness.measure(describer.describe(some))
            known.update(zip(some, found.tolist(), strict=True))
        numbers = np.array(list(rows), int)
        distances = np.array([known.get(number, math.nan) for number in rows])  # NaN sorts last
        self.numbers: list[int] = numbers[np.lexsort((-numbers, distances))].tolist()
        uncompared = (int(test(distances).sum()) for test in (np.isnan, np.isposinf))
        self.comparability = Comparability(measures.by_pictures, *uncompared)


def check_size(connection: sa.Connection, selection: Selection) -> None:
    chosen = sa.select(episodes.c.number).where(selection.clause)
    if connection.scalar(chosen.offset(limits.MAX_LIKENED_EPISODES).limit(1)) is not None:
        raise InputError(
            f"At most {limits.MAX_LIKENED_EPISODES:,} episodes can be sorted by likeness. "
            "Choose a run, an outcome or some checkpoints."
        )


def find_comparability(library: Library, query: Query) -> Comparability:
    with library.database.read() as connection:
        return Ranking(library, connection, query).comparability


def prepare_likeness(library: Library, query: Query, seconds: float) -> Progress:
    """Describe the episodes that the query compares, for about so long."""
    describer = Describer(library, seconds)
    with library.database.read() as connection:
        try:
            Ranking(library, connection, query, describer=describer)
        except OutOfTime:
            selection = Selection(connection, query)
            is_kin = episodes.c.env.is_not_distinct_from(selection.example.env)
            count = sa.select(sa.func.count()).select_from(episodes).where(selection.clause, is_kin)
            done = len(describer.done)
            return Progress(done, max(connection.scalar(count) or 0, done + 1))
    return Progress(0, 0)


def _fit(connection: sa.Connection, selection: Selection, describer: Describer) -> _Measures:
    example = selection.example
    (own,) = describer.describe([example.number])
    by_pictures = any(each.kind == "pictures" for part in own for each in part.subjects)
    describer.pictures = "all" if by_pictures else "none"
    likeness = Likeness(own, describer.describe(_choose_peers(connection, selection, example)))
    return _Measures(likeness, by_pictures, {example.number: -1})


def _choose_peers(
    connection: sa.Connection, selection: Selection, example: sa.Row[Any]
) -> list[int]:
    """Mostly of its run and outcome, as it is those that must be told apart. Ids are random."""
    outcome = selection.column("outcome")
    own = connection.scalar(sa.select(outcome).where(episodes.c.number == example.number))
    others = sa.select(episodes.c.number).order_by(episodes.c.id)
    others = others.where(
        episodes.c.env.is_not_distinct_from(example.env),
        episodes.c.number != example.number,
        selection.history.existed,
    )
    close = others.where(episodes.c.run_id == example.run_id, outcome == own)
    samples = close.limit(_CLOSE_PEERS), others.limit(_ANY_PEERS)
    return list(dict.fromkeys(number for each in samples for number in connection.scalars(each)))
