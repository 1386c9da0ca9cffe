"""A selection's episodes, as comparisons read them."""

import functools
import json
import zlib
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import sqlalchemy as sa

from rollreel.episodes.episode import Ended, Result
from rollreel.episodes.packing import pack
from rollreel.episodes.trace import Trace
from rollreel.library.library import Library
from rollreel.library.measures import Measure
from rollreel.library.query import Query
from rollreel.library.selection import Clause, Selection
from rollreel.library.tables import episodes, traces
from rollreel.library.tallies import in_chunks

Case = tuple[str, str]
"""A seed, and parameters as JSON."""


class Played(NamedTuple):
    number: int
    id: str
    checkpoint: int | None
    task: str | None
    env: str | None
    seed: str | None
    params: str
    outcome: Result
    reason: str | None
    rule: str | None
    ended: Ended | None
    length: int | None
    value: float | None

    @property
    def case(self) -> Case | None:
        return None if self.seed is None else (self.seed, _canonical(self.params))


def read_played(
    library: Library, query: Query, measure: Measure, only: Clause | None = None
) -> tuple[list[Played], int]:
    """Those that count, the oldest first, and how many were dropped as the same episode again."""
    column = episodes.c
    facts = sa.select(
        *column["number", "id", "checkpoint", "task", "env", "seed"],
        sa.cast(column.params, sa.Text),
        *column["outcome", "reason", "rule", "ended", "length"],
        measure.value,
    )
    with library.database.read() as connection:
        select = facts.where(Selection(connection, query).counted)
        select = select if only is None else select.where(only)
        played = sorted(map(Played._make, connection.execute(select).all()))
        copies = _find_copies(connection, played)
    return [each for each in played if each.number not in copies] if copies else played, len(copies)


def _find_copies(connection: sa.Connection, played: list[Played]) -> set[int]:
    """A seed that is played again with the same actions and rewards is no new evidence."""
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for each in played:
        if each.seed is not None:
            alike[each[2:8], each.length, each.value].append(each.number)
    suspects = {n: key for key, numbers in alike.items() if len(numbers) > 1 for n in numbers}
    copies: set[int] = set()
    seen: set[Hashable] = set()
    for numbers in in_chunks(sorted(suspects)):
        stored = sa.select(traces).where(traces.c.episode.in_(numbers)).order_by(traces.c.episode)
        for number, data in connection.execute(stored.execution_options(yield_per=20)):
            if (steps := _checksum_steps(Trace.from_bytes(data))) is not None:
                if (suspects[number], steps) in seen:
                    copies.add(number)
                seen.add((suspects[number], steps))
    return copies


def _checksum_steps(trace: Trace) -> int | None:
    """None without actions, as nothing then shows that two episodes went alike."""
    if isinstance(trace.actions, list) and all(action is None for action in trace.actions):
        return None
    return zlib.crc32(pack([trace.actions, trace.rewards]))


@functools.lru_cache(maxsize=4096)
def _canonical(params: str) -> str:
    """The same text whatever the order of the keys, and for 2 as for 2.0."""
    return json.dumps(json.loads(params, parse_float=_whole_if_exact), sort_keys=True)


def _whole_if_exact(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number
