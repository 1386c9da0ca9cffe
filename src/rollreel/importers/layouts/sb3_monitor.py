"""Stable-Baselines3's `monitor.csv`, as it wrote it or as a spreadsheet saved it again."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rollreel import limits
from rollreel.core.values import as_json, as_metrics
from rollreel.errors import InputError
from rollreel.importers.findings import Finding, Found, RefusedFile, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.manifests.cells import Cell, find_decimal_marks
from rollreel.importers.manifests.reading import read_delimited, read_head, read_text, whole_lines
from rollreel.importers.manifests.table import Row, bare

SUCCESS_RULE = "info['is_success'] at the last step"
_OWN = ("r", "l", "t")
_FLAG = bare("is_success")
_HEADER = re.compile(r'(?:^|\r)[\ufeff,;\t" ]*r[" ]*([,;\t])[" ]*l[" ]*\1[" ]*t\b', re.I | re.M)
# A spreadsheet cuts the first line's JSON at its commas, and doubles its quotes.
_START = re.compile(r'#\s*\{.{0,2000}?t_start"+:\s*([0-9]+(?:\.[0-9]+)?)')
_ENV = re.compile(r'#\s*\{.{0,2000}?env_id"+:\s*"+([^"\r\n]+)')
_SHORTEST_ROW = len("0,1,0\n")


def find(tree: Tree) -> Iterator[Finding]:
    for path in tree.files:
        if is_monitor(path):
            yield from sources.refusing_errors(path, _episodes(tree, path))


def is_monitor(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    try:
        head = read_head(path)
    except OSError:
        return path.name.endswith("monitor.csv")
    # With override_existing=False, SB3 starts a new file without its first two lines.
    is_headless = path.name.endswith("monitor.csv") and re.match(r"-?[0-9.]+,[0-9]+,[0-9]", head)
    return bool(_START.search(head) or _HEADER.search(head) or is_headless)


def _episodes(tree: Tree, path: Path) -> Iterator[Finding]:
    sources.check_size(path.stat().st_size)
    text = whole_lines(path, read_text(path))
    table = read_delimited(text, _own_name, limits.MAX_SOURCE_BYTES // _SHORTEST_ROW)
    own = {key: name for name in table.names if (key := _own_name(name))}
    if not own.keys() >= set(_OWN):
        raise InputError("It has no header with r, l and t. Add the line `r,l,t` above its rows.")
    head = read_head(path)
    start = sources.moment(float(match[1])) if (match := _START.search(head)) else None
    env = sources.env_name(match[1]) if (match := _ENV.search(head)) else None
    # `0.monitor.csv` and `1.monitor.csv` are one run's environments; `eval.monitor.csv` is not.
    label = path.stem.removesuffix("monitor").strip("._-")
    run = sources.run_name(tree, path.parent, "" if label.isdigit() else label)

    marks = find_decimal_marks(table, table.names)
    problems = []
    for index, row in enumerate(table.rows):
        cells = {
            name: Cell(value, table.decimal_mark(marks[name], value))
            for name, value in row.cells.items()
        }
        try:
            facts = _read_row(row, cells, own, start)
        except InputError as error:
            problems.append(f"{row.place}: {error}")
        else:
            yield Found(source=path, entry=f"{start}/{index}", run=run, env=env, **facts)
    if problems:
        yield RefusedFile(path, f"{problems[0]} Rows left out: {len(problems):,}.")


def _own_name(title: str) -> str | None:
    return name if (name := bare(title)) in (*_OWN, _FLAG) else None


def _read_row(
    row: Row, cells: dict[str, Cell], own: dict[str, str], start: float | None
) -> dict[str, Any]:
    if row.problem or any(own[key] not in cells for key in _OWN) or cells[own["l"]].is_blank():
        raise InputError(row.problem or "it lacks r, l or t.")
    values: dict[str, Any] = {}
    for name, cell in cells.items():
        try:
            values[name] = _read_cell(name, cell)
        except InputError as error:
            raise InputError(f"{name[:60]} {cell.value[:60]!r} {error}.") from None
    return_, length, seconds = (values.pop(own[key]) for key in _OWN)
    return {
        "created_at": sources.moment(start + seconds) if start and seconds is not None else None,
        "return_": return_,
        "length": length,
        **sources.verdict(values.pop(own.get(_FLAG, ""), None), SUCCESS_RULE),
        "metrics": as_metrics(values),
        "params": as_json({name: text for name, text in values.items() if isinstance(text, str)}),
    }


def _read_cell(name: str, cell: Cell) -> Any:
    if (own := _own_name(name)) in _OWN:
        return cell.whole() if own == "l" else cell.number()
    if own == _FLAG:
        with contextlib.suppress(InputError):
            return {"success": True, "failure": False}.get(cell.outcome())
        return None  # such as a share of the agents; the row still counts
    if cell.word in ("true", "false", "none"):
        return {"true": True, "false": False}.get(cell.word)
    is_metric, value = cell.metric_or_parameter()
    return (float("nan") if value is None else value) if is_metric else cell.text()
