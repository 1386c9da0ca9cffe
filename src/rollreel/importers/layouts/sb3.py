"""Stable-Baselines3's clips, `evaluations.npz` and `monitor.csv`. Nothing ties a row to a clip."""

import contextlib
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollreel import limits
from rollreel.core.values import as_json, as_metrics
from rollreel.errors import InputError
from rollreel.importers.cells import Cell, find_decimal_marks
from rollreel.importers.findings import Finding, Found, RefusedFile, Tree
from rollreel.importers.layouts import sources
from rollreel.importers.layouts.sources import item
from rollreel.importers.tables import Row, bare, read_delimited, read_head, read_text, whole_lines

_CLIP = r"(.*)-step-(\d{1,18})-to-step-(\d{1,18})\.mp4"
_SUCCESS_RULE = "info['is_success'] at the last step"
_OWN = ("r", "l", "t")
_FLAG = bare("is_success")
_HEADER = re.compile(r'(?:^|\r)[\ufeff,;\t" ]*r[" ]*([,;\t])[" ]*l[" ]*\1[" ]*t\b', re.I | re.M)
# A spreadsheet cuts the first line's JSON at its commas, and doubles its quotes.
_START = re.compile(r'#\s*\{.{0,2000}?t_start"+:\s*([0-9]+(?:\.[0-9]+)?)')
_ENV = re.compile(r'#\s*\{.{0,2000}?env_id"+:\s*"+([^"\r\n]+)')
_SHORTEST_ROW = len("0,1,0\n")


def find(tree: Tree) -> Iterator[Finding]:
    for path, match in sources.named(tree, _CLIP):
        yield Found(
            source=path,
            video=path,
            is_window=True,
            run=sources.run_name(tree, path.parent),
            metrics={"first_step": int(match[2]), "last_step": int(match[3])},
            params={} if match[1] == "rl-video" else {"prefix": as_json(match[1])},
        )
    for path in tree.files:
        if path.suffix == ".npz" and _holds_evaluations(path):
            yield from sources.refusing_errors(path, _evaluations(tree, path))


def _holds_evaluations(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"timesteps.npy", "results.npy", "ep_lengths.npy"} <= set(archive.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return path.name == "evaluations.npz"


def _evaluations(tree: Tree, path: Path) -> Iterator[Found]:
    timesteps, results, lengths, successes = _read_tables(path)
    if timesteps.ndim != 1 or results.ndim != 2 or len(results) != len(timesteps):
        raise InputError("Its results are not one row for each of its timesteps.")
    # SB3 leaves out the flags that are absent, and the rest then match no episode.
    flags = successes.tolist() if successes.shape == results.shape else []
    steps = lengths.tolist()
    run = sources.run_name(tree, path.parent, path.stem)
    for row, (timestep, returns) in enumerate(zip(timesteps.tolist(), results, strict=True)):
        for column, return_ in enumerate(returns.tolist()):
            yield Found(
                source=path,
                entry=f"{row}/{column}",
                run=run,
                phase="eval",
                checkpoint=sources.whole(timestep),
                return_=sources.number(return_),
                length=sources.whole(item(item(steps, row), column)),
                **sources.verdict(item(item(flags, row), column), _SUCCESS_RULE),
            )


def _read_tables(path: Path) -> list[NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            sources.check_size(sum(member.file_size for member in archive.infolist()))
            tables = [_table(archive, name) for name in ("timesteps", "results", "ep_lengths")]
            with contextlib.suppress(KeyError, InputError):
                return [*tables, _table(archive, "successes")]
            return [*tables, np.empty(0)]
    except zipfile.BadZipFile:
        raise InputError("It is damaged or still being written.") from None


def _table(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Its header is checked first, because NumPy would allocate any shape that it claims."""
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "biuf":
            raise InputError(f"Its {name} are not plain numbers, and nothing is unpickled.")
        if np.prod(np.maximum(shape, 1), dtype=float) > limits.MAX_EPISODES_PER_JOB:
            raise InputError(f"It holds more than {limits.MAX_EPISODES_PER_JOB:,} episodes.")
        file.seek(0)
        table = np.lib.format.read_array(file, allow_pickle=False)
    # Older callbacks kept each return as the array that their one environment gave.
    return table[..., 0] if table.shape[2:] == (1,) else table


def find_monitors(tree: Tree) -> Iterator[Finding]:
    """As SB3 wrote them, or as a spreadsheet saved them again."""
    for path in tree.files:
        if is_monitor(path):
            yield from sources.refusing_errors(path, _monitor_episodes(tree, path))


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


def _monitor_episodes(tree: Tree, path: Path) -> Iterator[Finding]:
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
        **sources.verdict(values.pop(own.get(_FLAG, ""), None), _SUCCESS_RULE),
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
