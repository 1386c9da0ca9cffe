"""A selection as CSV or JSON, in pieces, so that its size does not matter."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from rollreel.library.records import EpisodeRecord

TASK_COLUMNS = ("task", "instruction", "phase", "left_out")
COLUMNS = (
    *("id", "run", "env", "seed", "checkpoint", "return", "length"),
    *("outcome", "reason", "rule", "ended", "tags", "starred", "reviewed_by", "created_at"),
    *("video", "is_window", "params"),
    *TASK_COLUMNS,
)
METRIC_PREFIX = "metrics."


def as_json_text(records: Iterable[EpisodeRecord]) -> Iterator[str]:
    yield "["
    for index, record in enumerate(records):
        yield ("," if index else "") + "\n" + json.dumps(record.to_json(), ensure_ascii=False)
    yield "\n]\n"


def as_csv_text(records: Iterable[EpisodeRecord], value_names: list[str]) -> Iterator[str]:
    """One column for each field, then one for each of the metrics and parameters named.

    `params` repeats the parameters as JSON, so that an import knows them and their types.
    """
    yield as_csv_line([*COLUMNS, *map(_title, value_names)])
    for record in records:
        fields = record.to_json()
        fields |= {"tags": _tags(record.tags), "video": record.video.state}
        fields["params"] = record.params or None
        metrics = {name: "NaN" if n is None else n for name, n in record.metrics.items()}
        values = record.params | metrics
        yield as_csv_line([*map(fields.get, COLUMNS), *map(values.get, value_names)])


def unescape(cell: str) -> str:
    """A cell's text without the apostrophe that the export put in front."""
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell) else cell


def _title(name: str) -> str:
    is_taken = name in COLUMNS or name.startswith(METRIC_PREFIX)
    return METRIC_PREFIX + name if is_taken else name


def _tags(tags: list[str]) -> str | list[str]:
    is_plain = not any("," in tag or tag.startswith("[") for tag in tags)
    return ", ".join(tags) if is_plain else tags


def as_csv_line(cells: list[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, cells))
    return line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "'" + value if isinstance(value, str) and _needs_apostrophe(value) else value


def _needs_apostrophe(text: str) -> bool:
    """A spreadsheet would run it as a formula, or it looks like such text after escaping."""
    return text.lstrip("' ").startswith(("=", "+", "-", "@", "\t", "\r"))
