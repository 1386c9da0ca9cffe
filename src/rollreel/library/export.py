"""A selection as CSV or JSON, in pieces, so that its size does not matter."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from rollreel.library.records import EpisodeRecord

_COLUMNS = (
    *("id", "run", "env", "seed", "checkpoint", "return", "length"),
    *("outcome", "reason", "rule", "ended", "tags", "starred", "reviewed_by", "created_at"),
)


def as_json_text(records: Iterable[EpisodeRecord]) -> Iterator[str]:
    yield "["
    for index, record in enumerate(records):
        yield ("," if index else "") + "\n" + json.dumps(record.to_json(), ensure_ascii=False)
    yield "\n]\n"


def as_csv_text(records: Iterable[EpisodeRecord], value_names: list[str]) -> Iterator[str]:
    """One column for each field, then one for each of the metrics and parameters named."""
    taken = (*_COLUMNS, "video")
    yield _line([*taken, *(f"metrics.{name}" if name in taken else name for name in value_names)])
    for record in records:
        fields = record.to_json() | {"tags": ", ".join(record.tags)}
        values = record.params | record.metrics
        yield _line([*map(fields.get, _COLUMNS), record.video.state, *map(values.get, value_names)])


def _line(cells: list[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, cells))
    return line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run such text as a formula; the apostrophe keeps it text.
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return value
