"""Rows from CSV, TSV, JSON and JSON Lines, whichever program saved them."""

import csv
import io
import itertools
import json
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from rollreel import limits
from rollreel.core.files import decode
from rollreel.errors import InputError
from rollreel.library.records import unescape

_SIGNS_OF_EXPORT = {"id", "run", "outcome", "rule", "ended", "video"}

# Where a file has two names of one field, the earlier wins and the other is a metric or parameter.
USUAL_NAMES = {
    "video": "video video_path video_file video_filename video_url clip clip_path mp4 recording "
    "path file file_path filename url",
    "run": "run run_name experiment exp_name run_id",
    "env": "env env_id env_name environment",
    "seed": "seed episode_seed env_seed",
    "checkpoint": "checkpoint checkpoint_step ckpt global_step training_step train_step",
    "return": "return episode_return episodic_return ep_return total_reward episode_reward "
    "sum_reward ep_reward cumulative_reward returns reward ret score",
    "length": "length episode_length episodic_length ep_length ep_len episode_steps num_steps "
    "elapsed_steps steps len",
    "outcome": "outcome success is_success succeeded successful solved info.is_success "
    "info.success",
    "reason": "reason failure_reason",
    "tags": "tags tag",
    "created_at": "created_at timestamp date",
    "metrics": "metrics",
    "params": "params parameters",
}

VIDEO_SUFFIX = r"\.(?:mp4|m4v|mov|webm|mkv|avi|gif|ogv|mpe?g)"
_LONGEST_ADDRESS = 2000
_VIDEO_NAME = re.compile(rf"{VIDEO_SUFFIX}(?:\?\S*+)?\s*+\Z", re.IGNORECASE)

_HEAD_BYTES = 2**16
_REST_SECONDS = 1
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_SEPARATORS = ",;\t"
_LINES_ABOVE_HEADER = 50
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median|std)\s*:?", re.IGNORECASE)

_BETWEEN = re.compile(r"[\s,\[\]]*+")
_START = re.compile(r"\s*+(?:\{|\[\s*(?:[{\[\]]|\Z))")
_LISTS = ("episodes", "rollouts", "videos", "clips", "results", "records", "rows", "items", "data")
_SHARED_FIELDS = ("run", "env", "checkpoint")
_TOO_DEEP = f"it is nested more than {limits.MAX_MANIFEST_DEPTH} levels deep."
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Such as "Line 3"."""
    cells: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    """Why it has no cells."""


@dataclass(frozen=True)
class Rows:
    """Parsed anew for each pass, since they would take many times the memory of their text."""

    parse: Callable[[], Iterable[Row]]
    count: int

    def __iter__(self) -> Iterator[Row]:
        return itertools.islice(self.parse(), self.count)

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: Rows
    separator: str | None = None
    """None for JSON."""

    def decimal_mark(self, shown: str | None, value: object) -> str | None:
        """For one cell, given the mark that its column shows."""
        # Only the languages that separate cells by semicolons put a point between thousands.
        return shown or ("." if self.separator != ";" and "," not in str(value) else None)


def _gather(
    parse: Callable[[], Iterable[Row]],
    is_footer: Callable[[Row], bool] = lambda row: False,
    most_rows: int | None = None,
) -> Rows:
    """Check the limits, and leave out the footers at the end."""
    count, most_rows = 0, most_rows or limits.MAX_MANIFEST_ROWS
    broken: list[Row] = []
    for number, row in enumerate(parse(), 1):
        if number > most_rows:
            raise InputError(f"A manifest has at most {most_rows:,} rows. Split it.")
        if row.problem:
            broken.append(row)
        if len(broken) > limits.MAX_MANIFEST_BROKEN_ROWS:
            raise InputError(
                f"Over {limits.MAX_MANIFEST_BROKEN_ROWS:,} rows are broken. "
                f"{broken[0].place}: {broken[0].problem}"
            )
        if not is_footer(row):
            count = number
    return Rows(parse, count)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """The same for `is_success`, `Is Success?` and `isSuccess`."""
    return re.sub(r"[\s_?:#-]", "", unicodedata.normalize("NFKC", name).casefold())


FIELD_OF = {bare(name): field for field, names in USUAL_NAMES.items() for name in names.split()}


def field_of(name: str) -> str | None:
    return FIELD_OF.get(bare(name))


def is_export(names: Iterable[str]) -> bool:
    return set(map(bare, names)) >= _SIGNS_OF_EXPORT


def names_video(cell: object) -> bool:
    return isinstance(cell, str) and bool(_VIDEO_NAME.search(cell[-_LONGEST_ADDRESS:]))


def read_table(path: Path) -> Table:
    text = read_text(path)
    return _read_objects(text) if _START.match(text) else read_delimited(whole_lines(path, text))


def read_head(path: Path) -> str:
    """Enough of the start to tell what kind of file it is."""
    with path.open("rb") as file:
        return decode(file.read(_HEAD_BYTES), otherwise="replace")


def read_text(path: Path) -> str:
    if path.stat().st_size > limits.MAX_MANIFEST_BYTES:
        raise InputError(
            f"A manifest has at most {limits.MAX_MANIFEST_BYTES // 2**20} MB. Split it."
        )
    data = path.read_bytes()
    if data.startswith(_WORKBOOKS):
        raise InputError("It is a workbook or an archive, not text. Save it as CSV UTF-8.")
    text = decode(data, otherwise="windows-1252").replace("\ufeff", "")
    if not text.strip():
        raise InputError("It is empty.")
    return text


def whole_lines(path: Path, text: str) -> str:
    """The file's text, less a last line that is still being written. Its last number may be cut.

    Many programs end a finished file without a line end, so only a change can tell.
    """
    if text.endswith(("\n", "\r")):
        return text
    if (rest := path.stat().st_mtime + _REST_SECONDS - time.time()) > 0:
        time.sleep(min(rest, _REST_SECONDS))
    return text if read_text(path) == text else text[: text.rfind("\n") + 1]


@dataclass(frozen=True)
class _Header:
    index: int
    separator: str
    is_spaced: bool

    def reader(self, lines: Iterator[str], strict: bool = False) -> Any:
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.is_spaced, strict=strict
        )


def read_delimited(
    text: str, known: Callable[[str], str | None] = field_of, most_rows: int | None = None
) -> Table:
    """`known` gives the meaning of a column's title, by which the header is found."""
    lines = io.StringIO(text, newline="").readlines()
    header = _find_header(lines, known)
    _, _, titles = next(_split(lines, header))
    if isinstance(titles, csv.Error):
        raise InputError(f"Line {header.index + 1}: {_explain_csv(titles)}")
    names = _name_columns(titles)

    def parse() -> Iterator[Row]:
        for number, last_line, cells in itertools.islice(_split(lines, header), 1, None):
            if isinstance(cells, csv.Error) or (cells != titles and _holds_data(cells)):
                is_cut = not last_line.endswith(("\n", "\r"))
                yield _csv_row(f"Line {number}", cells, names, is_cut)

    return Table(names, _gather(parse, _is_summary, most_rows), header.separator)


def _find_header(lines: list[str], known: Callable[[str], str | None]) -> _Header:
    """The line, and the separator, that give the most known names."""

    def known_fields(header: _Header) -> int:
        try:
            titles: list[str] = next(header.reader(iter([lines[header.index]])), [])
        except csv.Error:
            return 0
        return len(set(filter(None, map(known, titles))))

    candidates = [
        _Header(index, separator, separator + " " in line)
        for index, line in enumerate(lines[: _LINES_ABOVE_HEADER + 1])
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True)
        if line.strip()
    ]
    return max(candidates, key=known_fields, default=_Header(0, ",", False))


def _split(lines: list[str], header: _Header) -> Iterator[tuple[int, str, list[str] | csv.Error]]:
    """Each record's line number, last line and cells. A stray quote spoils only its own line."""
    start = header.index
    while (first := start) < len(lines):
        reader = header.reader(map(lines.__getitem__, range(first, len(lines))), strict=True)
        try:
            for cells in reader:
                end = first + reader.line_num
                yield start + 1, lines[end - 1], cells
                start = end
        except csv.Error as error:
            yield start + 1, lines[start], error
            start += 1


def _explain_csv(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a quote is not closed, or a cell has over {csv.field_size_limit():,} characters."
    return "a quote is not closed, or text follows a closing quote."


def _name_columns(titles: list[str]) -> list[str]:
    names = [unescape(title) if is_export(titles) else title.strip() for title in titles]
    while names and not names[-1]:
        names.pop()
    names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name[:60]!r}. Rename all but one.")
    return names


def _holds_data(cells: list[str]) -> bool:
    """A comment or a code fence would pass for a row that has only its first cell."""
    filled = list(filter(str.strip, cells))
    is_remark = len(filled) == 1 and cells[0].startswith(("#", "```")) and not names_video(cells[0])
    return bool(filled) and not is_remark


def _csv_row(place: str, cells: list[str] | csv.Error, names: list[str], is_cut: bool) -> Row:
    if isinstance(cells, csv.Error):
        return Row(place, problem=_explain_csv(cells))
    if len(cells) != len(names):
        sizes = f"it has {len(cells)} cells, and the header has {len(names)}."
        if any(cell.strip() for cell in cells[len(names) :]):
            return Row(place, problem=f"{sizes} Put quotes around cells that hold the separator.")
        if is_cut and len(cells) < len(names):
            return Row(place, problem=f"{sizes} The file seems to be cut off.")
    return Row(place, {n: unescape(cell) for n, cell in zip(names, cells, strict=False) if cell})


def _is_summary(row: Row) -> bool:
    cells = list(row.cells.values())
    return bool(cells and _SUMMARY.fullmatch(cells[0].strip())) and not any(map(names_video, cells))


def _read_objects(text: str) -> Table:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    rows = _gather(lambda: _scan(text))
    return Table(list(dict.fromkeys(name for row in rows for name in row.cells)), rows)


def _scan(text: str) -> Iterator[Row]:
    line, start, end = 1, 0, 0
    while (following := _skip(text, end)) < len(text):
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            yield Row(f"Line {line}", problem=_explain_json(error))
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


def _explain_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON. {error.msg}: line {error.lineno}, column {error.colno}."
    return _TOO_DEEP if isinstance(error, RecursionError) else "a number has too many digits."


def _rows(place: str, value: Any) -> Iterator[Row]:
    items = _unwrap(value) if isinstance(value, dict) else None
    if items is None:
        yield _json_row(place, value)
    for number, item in enumerate(items or (), 1):
        yield _json_row(f"{place}, episode {number}", item)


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


def _json_row(place: str, value: Any) -> Row:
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
