"""Rows from CSV and TSV, with whatever a spreadsheet left around them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rollreel.errors import InputError
from rollreel.importers.manifests.columns import field_of, is_export
from rollreel.importers.manifests.table import Row, Table, gather
from rollreel.importers.manifests.videos import names_video
from rollreel.library.export import unescape

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median|std)\s*:?", re.IGNORECASE)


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
        raise InputError(f"Line {header.index + 1}: {_explain(titles)}")
    names = _name_columns(titles)

    def parse() -> Iterator[Row]:
        for number, last_line, cells in itertools.islice(_split(lines, header), 1, None):
            if isinstance(cells, csv.Error) or (cells != titles and _holds_data(cells)):
                is_cut = not last_line.endswith(("\n", "\r"))
                yield _row(f"Line {number}", cells, names, is_cut)

    return Table(names, gather(parse, _is_summary, most_rows), header.separator)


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
    while start < len(lines):
        reader = header.reader(map(lines.__getitem__, range(start, len(lines))), strict=True)
        try:
            cells, taken = next(reader), reader.line_num
        except csv.Error as error:
            cells, taken = error, 1
        yield start + 1, lines[start + taken - 1], cells
        start += taken


def _explain(error: csv.Error) -> str:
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
    filled = [cell for cell in cells if cell.strip()]
    is_comment = len(filled) == 1 and cells[0].startswith("#") and not names_video(cells[0])
    return bool(filled) and not is_comment


def _row(place: str, cells: list[str] | csv.Error, names: list[str], is_cut: bool) -> Row:
    if isinstance(cells, csv.Error):
        return Row(place, problem=_explain(cells))
    sizes = f"it has {len(cells)} cells, and the header has {len(names)}."
    if any(cell.strip() for cell in cells[len(names) :]):
        return Row(place, problem=f"{sizes} Put quotes around cells that hold the separator.")
    if is_cut and len(cells) < len(names):
        return Row(place, problem=f"{sizes} The file seems to be cut off.")
    return Row(place, {n: unescape(cell) for n, cell in zip(names, cells, strict=False) if cell})


def _is_summary(row: Row) -> bool:
    cells = list(row.cells.values())
    return bool(cells and _SUMMARY.fullmatch(cells[0].strip())) and not any(map(names_video, cells))
