"""Rows from JSON and JSON Lines. Objects are read one by one, so a broken one spoils no other."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rollreel import limits
from rollreel.importers.manifests.columns import bare, field_of, is_export
from rollreel.importers.manifests.table import Row, Table, gather

_BETWEEN = re.compile(r"(?:[\s,\[\]]++|(?://|#)[^\n]*+)*+")
_START = re.compile(r"(?:\s++|(?://|#(?!\{))[^\r\n]*+)*+(?:\{|\[\s*(?:[{\[\]/]|\Z))")
_LISTS = ("episodes", "rollouts", "videos", "clips", "results", "records", "rows", "items", "data")
_SHARED_FIELDS = ("run", "env", "checkpoint")
_TOO_DEEP = f"it is nested more than {limits.MAX_MANIFEST_DEPTH} levels deep."
_DECODER = json.JSONDecoder(strict=False)


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_objects(text: str) -> Table:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    rows = gather(lambda: _scan(text))
    return Table(list(dict.fromkeys(name for row in rows for name in row.cells)), rows)


def _scan(text: str) -> Iterator[Row]:
    line, start, end = 1, 0, 0
    while (following := _skip(text, end)) < len(text):
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            yield Row(f"Line {line}", problem=_explain(error))
            end = _next_object(text, start)
        else:
            yield from _rows(f"Line {line}", value)


def _skip(text: str, start: int) -> int:
    between = _BETWEEN.match(text, start)
    return between.end() if between else start


def _next_object(text: str, broken: int) -> int:
    """The next one that starts a line, indented as the broken one is."""
    indent = broken - text.rfind("\n", 0, broken) - 1
    found = re.compile(rf"\n[ \t]{{0,{indent}}}(?=\{{)").search(text, broken)
    return found.end() if found else len(text)


def _explain(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON. {error.msg}: line {error.lineno}, column {error.colno}."
    return _TOO_DEEP if isinstance(error, RecursionError) else "a number has too many digits."


def _rows(place: str, value: Any) -> Iterator[Row]:
    items = _unwrap(value) if isinstance(value, dict) else None
    if items is None:
        yield _row(place, value)
    for number, item in enumerate(items or (), 1):
        yield _row(f"{place}, episode {number}", item)


def _unwrap(value: dict[str, Any]) -> list[Any] | None:
    """The episodes of `{"episodes": [...]}`, or of an object of columns as pandas writes it."""
    single = (name for name, cell in value.items() if not isinstance(cell, dict | list))
    if any(field_of(name) in ("video", "return", "outcome") for name in single):
        return None
    for name, items in value.items():
        is_list = bare(name) in _LISTS and isinstance(items, list)
        if is_list and (not items or isinstance(items[0], dict)):
            shared = {k: v for k, v in value.items() if field_of(k) in _SHARED_FIELDS}
            return [shared | item if isinstance(item, dict) else item for item in items]
    columns = {name: _as_column(cells) for name, cells in value.items()}
    if not columns or not all(columns.values()):
        return None
    indexes = dict.fromkeys(index for cells in columns.values() for index in cells)
    return [{name: cells.get(index) for name, cells in columns.items()} for index in indexes]


def _as_column(cells: Any) -> dict[str, Any]:
    if isinstance(cells, list):
        return {str(index): cell for index, cell in enumerate(cells)}
    return cells if isinstance(cells, dict) and all(map(str.isdigit, cells)) else {}


def _row(place: str, value: Any) -> Row:
    if not isinstance(value, dict):
        return Row(place, problem='it is not an object such as {"video": "a.mp4", "return": 1}.')
    if _is_deeper(value, limits.MAX_MANIFEST_DEPTH):
        return Row(place, problem=_TOO_DEEP)
    return Row(place, value if is_export(value) else dict(_flatten(value)))


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


def _flatten(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        name = prefix + key
        if isinstance(item, dict) and field_of(name) not in ("metrics", "params"):
            yield from _flatten(item, name + ".")
        else:
            yield name, item
