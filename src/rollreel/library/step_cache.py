"""The traces as Parquet files, for searching. They are made on demand, and safe to delete.

Episodes lie in blocks by their number. A block's folder is named after the traces in it, so one
that is out of date is never read. It has a file for each set of series that its episodes have, and
an index of those.
"""

import contextlib
import json
import shutil
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from rollreel.core.episode import derive_id, new_id
from rollreel.core.steps import StepSeries, Values
from rollreel.core.trace import Trace
from rollreel.errors import disk_errors
from rollreel.library import parquet
from rollreel.library.tables import episodes, tallies, traces

if TYPE_CHECKING:
    import duckdb

_FORMAT = 3
"""It rises when the same trace would give other series."""
_BLOCK = 512
_PART_VALUES = 8_000_000
_INDEX = "index.json"
_DRAFT_SECONDS = 3600


class Progress(NamedTuple):
    """In episodes that have a trace."""

    done: int
    total: int


class EpisodeBlock(NamedTuple):
    number: int
    name: str
    episodes: int


class StepFile(NamedTuple):
    path: Path
    columns: dict[str, int]
    """By the name of a series, the number after its column's `c`."""
    names: list[str]
    """Also those that have a label and no value."""


@dataclass
class _Draft:
    """Episodes with the same series."""

    numbers: list[int] = field(default_factory=list)
    rows: list[list[Values]] = field(default_factory=list)


def read_revisions(connection: sa.Connection) -> dict[str, int]:
    """By a run's id. It rises with every change to the run's episodes."""
    sums = sa.select(tallies.c.run_id, sa.func.sum(tallies.c.revision)).group_by(tallies.c.run_id)
    return {id: int(revision) for id, revision in connection.execute(sums)}


class StepCache:
    """For one thread at a time. Processes may share its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._revisions: dict[str, int] = {}
        self._numbers: dict[str, set[int]] = {}
        """By a run's id, the blocks that hold its episodes."""
        self._blocks: dict[int, EpisodeBlock | None] = {}
        self._parts: dict[EpisodeBlock, list[StepFile]] = {}

    def list_blocks(
        self, connection: sa.Connection, revisions: dict[str, int], run_ids: Collection[str]
    ) -> list[EpisodeBlock]:
        """Those of these runs, as they are at these revisions."""
        changed = {id for id, _ in revisions.items() ^ self._revisions.items()}
        for number in (n for id in changed for n in self._numbers.pop(id, ())):
            self._blocks.pop(number, None)
        self._revisions = revisions
        if unknown := set(run_ids) - self._numbers.keys():
            self._find_numbers(connection, unknown)
        numbers = sorted({number for id in run_ids for number in self._numbers[id]})
        for number in numbers:
            if number not in self._blocks:
                self._blocks[number] = _describe(connection, number)
        return [block for number in numbers if (block := self._blocks[number])]

    def fill(
        self, connection: sa.Connection, blocks: list[EpisodeBlock], seconds: float = float("inf")
    ) -> Progress:
        """Write those that are missing, for about so long."""
        end = time.monotonic() + seconds
        missing = [each for each in blocks if not (self.folder / each.name / _INDEX).exists()]
        if missing:
            with disk_errors(self.folder), parquet.connect() as duck:
                self.folder.mkdir(exist_ok=True)
                while missing:
                    # The newest last: while a trainer keeps changing it, the others get their turn.
                    self._write(connection, duck, missing.pop(0).number)
                    if time.monotonic() > end:
                        break
        total = sum(each.episodes for each in blocks)
        return Progress(total - sum(each.episodes for each in missing), total)

    def read_parts(self, blocks: list[EpisodeBlock]) -> list[StepFile]:
        """After `fill`, which may have given them other names."""
        blocks = [block for each in blocks if (block := self._blocks[each.number])]
        for block in blocks:
            if block not in self._parts:
                folder = self.folder / block.name
                listed = json.loads((folder / _INDEX).read_bytes())
                self._parts[block] = [StepFile(folder / file, *rest) for file, *rest in listed]
        return [part for block in blocks for part in self._parts[block]]

    def clear(self) -> None:
        self._parts = {}
        shutil.rmtree(self.folder, ignore_errors=True)

    def _find_numbers(self, connection: sa.Connection, run_ids: set[str]) -> None:
        pairs = sa.select(episodes.c.run_id, episodes.c.number // _BLOCK).distinct()
        self._numbers |= {id: set() for id in run_ids}
        few = episodes.c.run_id.in_(run_ids) if len(run_ids) < _BLOCK else sa.true()
        for id, number in connection.execute(pairs.where(few)):
            if id in run_ids:
                self._numbers[id].add(number)
                self._blocks.pop(number, None)

    def _write(
        self, connection: sa.Connection, duck: "duckdb.DuckDBPyConnection", number: int
    ) -> None:
        # Named anew: a reader of a later state may have listed it, with traces that this one lacks.
        block = self._blocks[number] = _describe(connection, number)
        if block is None:
            return
        draft = self.folder / f"draft-{new_id()}"
        draft.mkdir()
        try:
            index: list[tuple[str, dict[str, int], list[str]]] = []
            for (columns, names), part in _gather(connection, number):
                index.append((f"{len(index)}.parquet", dict(columns), sorted(names)))
                _write_parquet(duck, part, draft / index[-1][0])
            (draft / _INDEX).write_text(json.dumps(index), "ascii")
            self._sweep(block)
            with contextlib.suppress(OSError):  # another process was quicker
                draft.rename(self.folder / block.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _sweep(self, block: EpisodeBlock) -> None:
        """Its earlier versions, and what killed processes left."""
        self._parts = {b: parts for b, parts in self._parts.items() if b.number != block.number}
        for folder in self.folder.iterdir():
            with contextlib.suppress(OSError):
                kind = folder.name.partition("-")[0]
                is_left = kind == "draft" and time.time() - folder.stat().st_mtime > _DRAFT_SECONDS
                is_whole = folder.name == block.name and (folder / _INDEX).exists()
                if is_left or (kind == str(block.number) and not is_whole):
                    shutil.rmtree(folder)


def _in_block(number: int) -> sa.ColumnElement[bool]:
    return traces.c.episode.between(number * _BLOCK, (number + 1) * _BLOCK - 1)


def _describe(connection: sa.Connection, number: int) -> EpisodeBlock | None:
    """A trace changes only by gaining observations, so its size tells its version. SQLite gives
    the numbers of deleted episodes to new ones, but only from the last on."""
    sizes = sa.func.sum(sa.func.length(traces.c.data) * (traces.c.episode % _BLOCK + 1))
    ends = sa.select(sa.func.count(), sizes, sa.func.max(traces.c.episode))
    count, size, last = connection.execute(ends.where(_in_block(number))).one()
    if not count:
        return None
    last_id = connection.scalar(sa.select(episodes.c.id).where(episodes.c.number == last))
    return EpisodeBlock(number, f"{number}-{derive_id(_FORMAT, count, int(size), last_id)}", count)


def _gather(connection: sa.Connection, number: int) -> Iterator[tuple[Any, _Draft]]:
    drafts: dict[Any, _Draft] = {}
    held = 0
    rows = sa.select(traces).where(_in_block(number)).execution_options(yield_per=16)
    for episode, data in connection.execute(rows):
        try:
            steps = StepSeries(Trace.from_bytes(data))
        except (ValueError, TypeError, KeyError, AttributeError):  # it counts as unsearched
            continue
        arrays = {id(values): values for values in steps.series.values()}  # some have two names
        places = {key: place for place, key in enumerate(arrays)}
        columns = tuple((name, places[id(values)]) for name, values in steps.series.items())
        draft = drafts.setdefault((columns, frozenset(steps.names)), _Draft())
        draft.numbers.append(episode)
        draft.rows.append(list(arrays.values()))
        if (held := held + steps.states * len(arrays)) > _PART_VALUES:
            yield from drafts.items()
            drafts, held = {}, 0
    yield from drafts.items()


def _write_parquet(duck: "duckdb.DuckDBPyConnection", draft: _Draft, path: Path) -> None:
    """`c0` is always the step. DuckDB stores NaN as null."""
    columns = enumerate(zip(*draft.rows, strict=True))
    table = {f"c{place}": np.concatenate(pieces, dtype=float) for place, pieces in columns}
    table["episode"] = np.repeat(draft.numbers, [len(row[0]) for row in draft.rows])
    duck.register("draft", table)
    try:
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2"
        duck.execute(f"COPY draft TO ? ({options})", [str(path)])
    except parquet.duckdb_error() as error:
        raise OSError(str(error)) from error
