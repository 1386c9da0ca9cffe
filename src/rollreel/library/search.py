"""Expressions over many episodes. DuckDB reduces the cached steps to each episode's aggregates,
with the meaning that core/steps.py gives them, and that module does the rest.

The SQL holds only our own words and column numbers. Numbers and paths are parameters.
"""

import contextlib
import glob
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa

from rollreel import limits
from rollreel.core.expressions import AGGREGATES, OF_CONDITIONS, Node
from rollreel.core.parsing import OPERATORS
from rollreel.core.steps import Values, evaluate, find_series, truth_of
from rollreel.errors import InputError, StorageError
from rollreel.library import parquet
from rollreel.library.step_cache import (
    Progress,
    StepCache,
    StepFile,
    read_revisions,
)

if TYPE_CHECKING:
    import duckdb

T = TypeVar("T")
Table = dict[str, Values]
"""Columns of equal length. Under NUMBERS are the episodes' numbers."""
NUMBERS = ""

_REMEMBERED = 16
_MOST_SPANS = 20
_AGGREGATES = {
    "ever": "count(*) FILTER ({0}) > 0",
    "always": "bool_and({0})",
    "count": "count(*) FILTER ({0})",
    "first": "min(c0) FILTER ({0})",
    "min": "min({0}) FILTER (isfinite({0}))",
    "max": "max({0}) FILTER (isfinite({0}))",
    "mean": "avg({0}) FILTER (isfinite({0}))",
    "sum": "sum({0}) FILTER (isfinite({0}))",
    "start": "min({0}) FILTER (c0 = 0 AND isfinite({0}))",
    "last": "arg_max({0}, c0) FILTER (isfinite({0}))",
}


class EpisodeNumbers:
    """Of episodes."""

    def __init__(self, numbers: Values) -> None:
        self._numbers = np.sort(numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    @cached_property
    def spans(self) -> list[tuple[int, int]] | None:
        """The first and last of each unbroken run, if those are few."""
        breaks = np.flatnonzero(np.diff(self._numbers) > 1) + 1
        if len(breaks) >= _MOST_SPANS:
            return None
        return [(int(run[0]), int(run[-1])) for run in np.split(self._numbers, breaks) if len(run)]

    @cached_property
    def text(self) -> str:
        return ",".join(map(str, self._numbers.tolist()))


class SearchResult(NamedTuple):
    true: EpisodeNumbers
    false: EpisodeNumbers
    searched: EpisodeNumbers
    """Those that have all that the expression names."""


class Searcher:
    """One search runs at a time, which bounds the memory. The latest answers are kept until an
    episode of their runs changes, since a page asks a dozen times."""

    def __init__(self, folder: Path) -> None:
        self._cache = StepCache(folder)
        self._lock = threading.RLock()
        self._answers: dict[Any, Any] = {}

    @staticmethod
    def of(connection: sa.Connection) -> "Searcher":
        searcher: Searcher = connection.get_execution_options()["searcher"]
        return searcher

    def prepare(
        self, connection: sa.Connection, run_ids: Collection[str], seconds: float
    ) -> Progress:
        """Fill the cache for about so long. A search would do all of it first, unseen."""
        with self._lock:
            blocks = self._cache.list_blocks(connection, read_revisions(connection), run_ids)
            return self._cache.fill(connection, blocks, seconds)

    def list_names(self, connection: sa.Connection, run_ids: Collection[str]) -> frozenset[str]:
        """Those of the series that these runs' episodes, or their neighbours, have."""

        def collect(parts: Callable[[], list[StepFile]]) -> frozenset[str]:
            return frozenset(name for part in parts() for name in part.names)

        return self._answer(connection, run_ids, None, collect)

    def search(
        self,
        connection: sa.Connection,
        run_ids: Collection[str],
        tree: Node,
        read_facts: Callable[[], Table],
    ) -> SearchResult:
        """`read_facts` gives a column for each fact that the tree names."""

        def compute(parts: Callable[[], list[StepFile]]) -> SearchResult:
            facts = read_facts() if tree.find("fact") or not tree.find(*AGGREGATES) else {}
            aggregates = tree.find(*AGGREGATES)
            table = _reduce(aggregates, parts(), facts) if aggregates else facts
            return _decide(tree, table, facts)

        return self._answer(connection, run_ids, tree, compute)

    def clear(self) -> None:
        with self._lock:
            self._cache.clear()

    def _answer(
        self,
        connection: sa.Connection,
        run_ids: Collection[str],
        question: Node | None,
        compute: Callable[[Callable[[], list[StepFile]]], T],
    ) -> T:
        revisions = read_revisions(connection)
        key = question, frozenset((id, revisions.get(id)) for id in run_ids)

        def read_parts() -> list[StepFile]:
            blocks = self._cache.list_blocks(connection, revisions, run_ids)
            self._cache.fill(connection, blocks)
            return self._cache.read_parts(blocks)

        with self._lock:
            if key not in self._answers:
                self._answers[key] = self._persist(lambda: compute(read_parts))
                self._answers = dict(list(self._answers.items())[-_REMEMBERED:])
            answer: T = self._answers[key]
        return answer

    def _persist(self, work: Callable[[], T]) -> T:
        """Another process may replace a block meanwhile, or a file may be damaged."""
        for cure in None, self._cache.clear, None:
            try:
                return work()
            except InputError:
                raise
            except (OSError, ValueError, parquet.duckdb_error()) as error:
                fault = error
                if cure:
                    cure()
        raise StorageError(f"Cannot search the steps in {self._cache.folder}: {fault}")


def _reduce(aggregates: list[Node], parts: list[StepFile], facts: Table) -> Table:
    """A column for each aggregate, by its place, over the episodes that have what they name."""
    needs = [(each, series.name) for each in aggregates for series in each.find("series")]
    alike = defaultdict(list)
    for part in parts:
        served = [find_series(each, name, part.columns) or "" for each, name in needs]
        if all(served):
            alike[tuple(map(part.columns.get, served))].append(glob.escape(str(part.path)))
    joined = {each.name for aggregate in aggregates for each in aggregate.find("fact")}
    places = {name: f"f{place}" for place, name in enumerate(joined)}
    pieces = []
    with parquet.connect(memory_limit="512MB") as duck, _limited(duck):
        if joined:
            own = {places[name]: facts[name] for name in joined}
            duck.register("facts", own | {"episode": facts[NUMBERS]})
        for columns, paths in alike.items():
            sql = _Sql(dict(zip(needs, columns, strict=True)), places)
            chosen = ", ".join(f'{sql.aggregate(e)} AS "{at}"' for at, e in enumerate(aggregates))
            source = "read_parquet($paths, hive_partitioning = false)"
            source += " JOIN facts USING (episode)" * bool(joined)
            statement = f"SELECT episode, {chosen} FROM {source} GROUP BY episode"
            pieces.append(duck.execute(statement, sql.numbers | {"paths": paths}).fetchnumpy())
    table = {
        name: np.concatenate([[], *(np.ma.filled(e[name].astype(float), np.nan) for e in pieces)])
        for name in ["episode", *map(str, range(len(aggregates)))]
    }
    return table | {NUMBERS: table["episode"]}


def _decide(tree: Node, table: Table, facts: Table) -> SearchResult:
    numbers = table[NUMBERS].astype(int)
    own: Any = slice(None)
    if facts:
        numbers, own, theirs = np.intersect1d(numbers, facts[NUMBERS], True, True)
    columns = {each: table[str(at)][own] for at, each in enumerate(tree.find(*AGGREGATES))}
    is_searched = np.ones(len(numbers), bool)
    for each in tree.find("fact"):
        columns[each] = facts[each.name][theirs]
        is_searched &= ~np.isnan(columns[each])
    truth = truth_of(evaluate(tree, columns.__getitem__))
    chosen = (is_searched & (truth == 1), is_searched & (truth == 0), is_searched)
    return SearchResult(*(EpisodeNumbers(numbers[each]) for each in chosen))


@contextlib.contextmanager
def _limited(duck: "duckdb.DuckDBPyConnection") -> Iterator[None]:
    import duckdb

    def stop_when_late() -> None:
        seconds: float = limits.MAX_SEARCH_SECONDS
        while not ended.wait(seconds):
            duck.interrupt()
            seconds = 0.01  # again, as it may have come between two statements

    ended = threading.Event()
    (watcher := threading.Thread(target=stop_when_late, daemon=True)).start()
    try:
        yield
    except (duckdb.InterruptException, duckdb.OutOfMemoryException):
        raise InputError(
            f"The search takes over {limits.MAX_SEARCH_SECONDS} seconds, or too much memory. "
            "Choose a run, or shorten the expression."
        ) from None
    finally:
        ended.set()
        watcher.join()


class _Sql:
    def __init__(self, series: Mapping[tuple[Node, str], Any], facts: Mapping[str, str]) -> None:
        self._series, self._facts = series, facts
        self.numbers: dict[str, Any] = {}

    def aggregate(self, node: Node) -> str:
        self._within = node
        write = self._condition if node.kind in OF_CONDITIONS else self._number
        return _AGGREGATES[node.kind].format(write(node.parts[0]))

    def _condition(self, node: Node) -> str:
        if node.kind in OPERATORS:
            return f"({f' {node.kind} '.join(map(self._comparable, node.parts))})"
        if node.kind == "not":
            return f"(NOT {self._condition(node.parts[0])})"
        if node.is_condition:
            return f"({f' {node.kind} '.join(map(self._condition, node.parts))})"
        return f"({self._comparable(node)} != 0)"

    def _comparable(self, node: Node) -> str:
        """To DuckDB, NaN is above all numbers. Only arithmetic can make one."""
        number = self._number(node)
        return f"nullif({number}, 'nan'::DOUBLE)" if node.parts else number

    def _number(self, node: Node) -> str:
        if node.kind == "number":
            self.numbers[name := f"n{len(self.numbers)}"] = node.number
            return f"${name}::DOUBLE"
        if node.kind == "series":
            return f"c{self._series[self._within, node.name]}"
        if node.kind == "fact":
            return self._facts[node.name]
        if node.is_condition:
            return f"{self._condition(node)}::DOUBLE"
        parts = list(map(self._number, node.parts))
        return f"abs({parts[0]})" if node.kind == "abs" else f"({f' {node.kind} '.join(parts)})"
