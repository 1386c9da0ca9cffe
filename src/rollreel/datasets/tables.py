"""Parquet files of any length, whose columns are known only at the end.

Rows wait on disk under columns named `c0`, `c1` and so on, and DuckDB streams them into the file.
"""

import glob
import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rollreel import limits
from rollreel.core.episode import new_id
from rollreel.datasets.series import Columns, Values
from rollreel.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_HELD_VALUES = 2_000_000
_LEAST_ROWS = 2048  # DuckDB writes no smaller groups


class Scratch:
    """A connection, and a folder for what waits."""

    def __init__(self, duck: "DuckDBPyConnection", folder: Path) -> None:
        self.duck, self.folder = duck, folder

    def new_path(self) -> Path:
        return self.folder / new_id()

    def copy(
        self, select: str, width: int, path: Path, metadata: Mapping[str, str] | None = None
    ) -> None:
        """Write a query of `width` columns."""
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = max(_HELD_VALUES // width, _LEAST_ROWS)
        options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {rows}"
        if metadata:
            pairs = (f"{_quote(key)}: {_spell(value)}" for key, value in metadata.items())
            options += f", KV_METADATA {{{', '.join(pairs)}}}"
        self.duck.execute(f"COPY ({select}) TO {_spell(str(path))} ({options})")


class StepTable:
    """Takes an episode's columns at a time. NaN becomes null."""

    def __init__(self, scratch: Scratch) -> None:
        self.rows = 0
        self._scratch, self._folder = scratch, scratch.new_path()
        self._folder.mkdir()
        self._places: dict[tuple[str, bool], str] = {}
        """By the name, and whether it is for that column's text or for its numbers."""
        self._types: dict[str, np.dtype[Any]] = {}
        self._held: list[tuple[int, Columns]] = []
        self._held_rows = self._parts = 0

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._places))

    def add(self, rows: int, columns: Columns) -> None:
        """A shorter column ends in gaps."""
        placed = {}
        for name, values in columns.items():
            dtype = values.dtype
            place = self._places.setdefault((name, dtype.hasobject), f"c{len(self._places)}")
            self._types[place] = np.promote_types(self._types.get(place, dtype), dtype)
            placed[place] = values
        _check_width(len(self._types))
        if (self._held_rows + rows) * len(self._places) > _HELD_VALUES:
            self._flush()
        self._held.append((rows, placed))
        self._held_rows, self.rows = self._held_rows + rows, self.rows + rows

    def column(self, name: str) -> str:
        """Its SQL, in the narrowest type that holds all its values."""
        numbers, text = (self._places.get((name, is_text)) for is_text in (False, True))
        typed = numbers and f"{numbers}::{sql_type(self._types[numbers])}"
        return f"coalesce({text}, {typed}::VARCHAR)" if text and typed else str(text or typed)

    def source(self) -> str:
        self._flush()
        return read_parquet(glob.escape(str(self._folder)) + "/*", is_pattern=True)

    def write(self, path: Path, columns: Mapping[str, str]) -> None:
        """`columns` gives the SQL for each title."""
        self._scratch.copy(select(columns, self.source()), len(self._types), path)
        shutil.rmtree(self._folder)

    def _flush(self) -> None:
        part: Columns = {}
        start = 0
        for rows, placed in self._held:
            for place, values in placed.items():
                if place not in part:
                    gap = None if values.dtype.hasobject else np.nan
                    part[place] = np.full(self._held_rows, gap)
                part[place][start : start + len(values)] = values
            start += rows
        if part:
            self._scratch.duck.register("part", part)
            typed = {place: f"{place}::{sql_type(each.dtype)}" for place, each in part.items()}
            path = self._folder / f"{self._parts:09d}"
            self._scratch.copy(select(typed, "part"), len(part), path)
            self._scratch.duck.unregister("part")
        self._held, self._held_rows, self._parts = [], 0, self._parts + 1


class RowTable:
    """Takes a row of JSON values at a time."""

    def __init__(self, scratch: Scratch, types: Mapping[str, str]) -> None:
        self._scratch, self._path = scratch, scratch.new_path()
        self._path.touch()
        self._fixed: set[str] = set()
        self._types: dict[str, str | None] = {}
        self._places: dict[str, str] = {}
        self._longest = 0
        for name, kind in types.items():
            self.declare(name, kind)

    def declare(self, name: str, kind: str) -> None:
        """Other columns take their type from their values."""
        self._fixed.add(name)
        self._types[name] = kind
        self._places.setdefault(name, f"c{len(self._places)}")

    def add(self, row: Mapping[str, Any]) -> None:
        for name, value in row.items():
            if name not in self._fixed:
                self._places.setdefault(name, f"c{len(self._places)}")
                self._types[name] = _widen(self._types.get(name), value)
        _check_width(len(self._types))
        line = json.dumps({self._places[name]: value for name, value in row.items()}) + "\n"
        self._longest = max(self._longest, len(line))
        with self._path.open("a", encoding="ascii") as file:
            file.write(line)

    def write(self, path: Path, metadata: Mapping[str, str] | None = None) -> None:
        types = (f"{self._places[n]}: '{kind or 'DOUBLE'}'" for n, kind in self._types.items())
        source = (
            f"read_json({_spell(glob.escape(str(self._path)))}, format = 'newline_delimited', "
            f"hive_partitioning = false, maximum_object_size = {self._longest + 2**20}, "
            f"columns = {{{', '.join(types)}}})"
        )
        # A row of text weighs more than one of numbers.
        self._scratch.copy(select(self._places, source), 20 * len(self._places), path, metadata)


def select(columns: Mapping[str, str], source: str) -> str:
    titled = zip(columns.values(), _tell_apart(list(columns)), strict=True)
    return f"SELECT {', '.join(f'{sql} AS {_quote(title)}' for sql, title in titled)} FROM {source}"


def read_parquet(path: Path | str, *, is_pattern: bool = False) -> str:
    name = _spell(str(path) if is_pattern else glob.escape(str(path)))
    return f"read_parquet({name}, hive_partitioning = false, union_by_name = true)"


def sql_type(dtype: np.dtype[Any]) -> str:
    kinds = {"b": "BOOLEAN", "i": "BIGINT", "u": "BIGINT", "O": "VARCHAR"}
    return kinds.get(dtype.kind, "FLOAT" if dtype.itemsize <= 4 else "DOUBLE")


def repeat(value: Any, rows: int) -> Values:
    return np.broadcast_to(np.array(value, object if isinstance(value, str) else None), rows)


def _widen(kind: str | None, value: Any) -> str | None:
    """Values of several kinds, lists and mappings become text."""
    own = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE"}.get(type(value), "VARCHAR")
    own = "VARCHAR" if own == "BIGINT" and abs(value) >= 2**63 else own
    if value is None or kind in (None, own):
        return kind if value is None else own
    return "DOUBLE" if {kind, own} == {"BIGINT", "DOUBLE"} else "VARCHAR"


def _tell_apart(titles: Sequence[str]) -> list[str]:
    """DuckDB takes `q` and `Q` for one name."""
    taken: dict[str, str] = {}
    for title in titles:
        while title.lower() in taken:
            title += "_"
        taken[title.lower()] = title
    return list(taken.values())


def _check_width(columns: int) -> None:
    if columns > limits.MAX_SERIES:
        raise InputError(
            f"A table would have more than {limits.MAX_SERIES:,} columns. Narrow the selection."
        )


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "\ufffd") + '"'


def _spell(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
