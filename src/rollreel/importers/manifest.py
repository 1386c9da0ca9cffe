"""A manifest: a table with a row for each episode. Our exports are such."""

import functools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Final, TypeVar, get_args

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, Ended, LeftOut, Phase, derive_id
from rollreel.core.values import INSTRUCTION_KEYS, as_json, check_run_name, clean_text
from rollreel.errors import InputError
from rollreel.importers import tables
from rollreel.importers.cells import Cell, find_decimal_marks
from rollreel.importers.findings import Finding, Found, RefusedFile, Skipped, Tree, phase_in
from rollreel.importers.layouts.sb3 import is_monitor
from rollreel.importers.tables import FIELD_OF, VIDEO_SUFFIX, Row, Table, bare, names_video
from rollreel.library.records import COLUMNS, LATER_COLUMNS, METRIC_PREFIX

_T = TypeVar("_T")

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
_OTHER_TOOLS_NAMES = re.compile(r"openaigym\..*|.*\.meta\.json|wandb-.*")
_OTHER_TOOLS_CONTENT = re.compile(
    r'\s*\{(?s:.*)"(?:per_episode|per_task|codebase_version)"\s*:'  # LeRobot
    r'|\s*\{(?=(?s:.*)"env_info"\s*:)(?s:.*)"episodes"\s*:\s*\['  # ManiSkill
)
_WORTH_READING = re.compile(rf"video|clip|{VIDEO_SUFFIX}", re.IGNORECASE)
_VIDEO_COLUMN = re.compile(r'(?:^|[,;\t"])video(?:.?(?:path|file))?(?:"\s*:|"?[,;\t\r\n])', re.I)

_VAGUE_VIDEO_NAMES = ("path", "file", "filepath", "filename", "url")
# What a JSON export has besides. A CSV export would have a metric under such a name.
_ONLY_IN_JSON = (
    *("metrics", "agents", "pinned", "corrections", "overruled", "note_count"),
    *("warnings", "error", "origin", "job", "views", "policy", "is_replaced", "was_replayed"),
    *("parent", "taken_over_by"),
)
_TEXT_FIELDS = "video run env task instruction reason rule tags created_at file"
_LABELS = ("task", *INSTRUCTION_KEYS)
_FORMS: Final = ("NFC", "NFD")
_NO_CELL = Cell()
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    fields: dict[str, list[str]]
    """Each field's columns, the best first."""
    others: dict[str, str]
    """The name of the metric or parameter in each column that may hold one."""
    is_export: bool = False


def find(tree: Tree) -> Iterable[Finding]:
    for path in tree.files:
        if path.suffix.lower() in _SUFFIXES and not _OTHER_TOOLS_NAMES.fullmatch(path.name):
            yield from _read(path, is_alone=tree.files == [path])


def _read(path: Path, is_alone: bool) -> Iterable[Finding]:
    head = ""
    try:
        head = tables.read_head(path)
        if _OTHER_TOOLS_CONTENT.match(head) or not (is_alone or _WORTH_READING.search(head)):
            return []
        if is_monitor(path):
            return []
        table = tables.read_table(path)
        columns = _match_columns(table.names, is_json=table.separator is None)
        if not columns.fields:
            raise InputError(_explain_no_fields(table))
    except (InputError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else None
        is_meant = is_alone or (_VIDEO_COLUMN.search(head) and re.search(VIDEO_SUFFIX, head))
        return [RefusedFile(path, reason or str(error))] if is_meant else []
    if not (is_alone or columns.is_export or _lists_videos(table, columns)):
        return []
    return (
        _read_episodes(path, table, columns) if table.rows else [Skipped(path, "It has no rows.")]
    )


def _lists_videos(table: Table, columns: Columns) -> bool:
    """Listings of files and settings name videos too, so a weak sign needs a second field."""
    return any(
        len(columns.fields) > 1 or (len(table.rows) > 1 and bare(name) not in _VAGUE_VIDEO_NAMES)
        for name in columns.fields.get("video", ())
        if any(names_video(row.cells.get(name)) for row in table.rows)
    )


def _explain_no_fields(table: Table) -> str:
    if not table.names:
        broken = next((row for row in table.rows if row.problem), None)
        return f"{broken.place}: {broken.problem}" if broken else "It has no rows."
    names = ", ".join(repr(name[:40]) for name in table.names[:8])
    return (
        "No column is named video, run, seed, return, outcome, length or checkpoint. "
        f"Its columns start with {names}. Add a header, or rename them."
    )


def _match_columns(names: list[str], is_json: bool) -> Columns:
    if tables.is_export(names):
        # In an export from before these columns, one of their names is a metric or parameter.
        own = [each for each in COLUMNS if each not in LATER_COLUMNS or "left_out" in names]
        return _match_export(names, (*own, *(_ONLY_IN_JSON if is_json else ())))
    rank = {name: index for index, name in enumerate(FIELD_OF)}
    fields: dict[str, list[str]] = {}
    for name in sorted(filter(tables.field_of, names), key=lambda name: rank[bare(name)]):
        fields.setdefault(FIELD_OF[bare(name)], []).append(name)
    plain = {name: _plain(name) for name in names}
    uses = Counter(plain.values())
    return Columns(
        fields, {name: new if uses[new] == 1 else clean_text(name) for name, new in plain.items()}
    )


def _match_export(names: list[str], own: tuple[str, ...]) -> Columns:
    """No usual names here: in an export, `reward` or `success` is a metric."""
    first = {bare(name): name for name in reversed(names)}
    fields = {
        field: [field if field in names else first[bare(field)]]
        for field in own
        if bare(field) in first
    }
    others = {name: clean_text(name.removeprefix(METRIC_PREFIX)) for name in names}
    return Columns(fields, others, is_export=True)


def _plain(name: str) -> str:
    return clean_text("_".join(unicodedata.normalize("NFC", name).lower().split()))


def _read_episodes(path: Path, table: Table, columns: Columns) -> Iterator[Finding]:
    texts = {name for field in _TEXT_FIELDS.split() for name in columns.fields.get(field, ())}
    marks = find_decimal_marks(table, (name for name in table.names if name not in texts))
    repeats: Counter[str] = Counter()
    warned: list[str] = []
    for row in table.rows:
        try:
            found = _RowReader(row, columns, marks, table).episode(path)
        except InputError as error:
            yield RefusedFile(path, f"{row.place}: {error}")
            continue
        identity = _identify(found)
        repeats[identity] += 1
        yield found.replace(entry=f"{identity}-{repeats[identity]}")
        if found.warnings:
            warned.append(f"{row.place}: {' '.join(found.warnings)}")
    if warned:
        yield Skipped(path, f"{warned[0]} Rows with a warning: {len(warned):,}.")


def _identify(found: Found) -> str:
    """By what the row says and not where it stands, since people sort and insert rows."""
    facts = found.video.name if found.video else [found.return_, found.length, found.outcome]
    return found.id or derive_id(found.run, found.env, found.checkpoint, found.seed, facts)


def _show(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 120 else f"{text[:60]}...{text[-57:]}")


class _RowReader:
    """Takes the fields out of a row; the cells that are left are metrics and parameters."""

    def __init__(
        self, row: Row, columns: Columns, marks: dict[str, str | None], table: Table
    ) -> None:
        if row.problem:
            raise InputError(row.problem)
        self._left = {name: value for name, value in row.cells.items() if value is not None}
        self._columns, self._marks, self._table = columns, marks, table
        self._metrics: dict[str, float | None] = {}
        self._params: dict[str, Any] = {}
        self._warnings: list[str] = []

    def episode(self, source: Path) -> Found:
        if all(self._cell(self._column(field)).is_blank() for field in self._columns.fields):
            raise InputError("it has no video, and no other field of an episode.")
        run, outcome_column = self._take("run", Cell.name), self._column("outcome")
        outcome = self._take("outcome", Cell.outcome) or "unknown"
        rule = self._take("rule", Cell.text)
        if outcome != "unknown" and not self._columns.is_export:
            rule = f"the manifest's {self._columns.others[outcome_column or '']}"
        found = Found(
            source=source,
            id=self._take("id", _exported_id),
            video=self._video(source),
            file=self._take("file", Cell.name),
            run=run and check_run_name(run),
            env=self._take("env", Cell.name),
            task=self._take("task", Cell.name),
            instruction=self._take("instruction", Cell.text),
            phase=self._phase(),
            is_extra=self._take("left_out", _one_of(LeftOut)) in ("extra", "branch"),
            seed=self._take("seed", Cell.seed),
            checkpoint=self._checkpoint(),
            return_=self._take("return", Cell.number),
            length=self._take("length", lambda cell: cell.whole(2**31 - 1)),
            outcome=outcome,
            reason=self._take("reason", Cell.text),
            rule=rule,
            ended=self._take("ended", _one_of(Ended)),
            is_window=self._take("is_window", Cell.outcome) == "success",
            tags=self._take("tags", Cell.tags) or (),
            created_at=self._created_at(),
            metrics=self._metrics,
            params=self._params,
            labels=self._labels(),
            warnings=tuple(self._warnings),
        )
        self._take_values()
        return found

    def _video(self, source: Path) -> Path | None:
        written = self._take_video_path()
        if written and _is_address(written):
            self._warnings.append(f"Its video is at {_show(written)}, and nothing is fetched.")
            return None
        return _locate(written, source.parent) if written else None

    def _take_video_path(self) -> str | None:
        for name in self._columns.fields.get("video", ()):
            # An export has the state of its footage here, and `file` may name anything.
            must_show = self._columns.is_export or bare(name) in _VAGUE_VIDEO_NAMES
            value = self._left.get(name)
            if names_video(value) or (isinstance(value, str) and not must_show):
                cell = Cell(self._left.pop(name))
                return None if cell.is_blank() else cell.text()
        return None

    def _phase(self) -> Phase | None:
        text = self._take("phase", Cell.text)
        if text and not phase_in(text):
            self._params["phase"] = text
        return phase_in(text)

    def _labels(self) -> dict[str, str]:
        """An export has fields for these."""
        names = {} if self._columns.is_export else self._columns.others
        columns = (each for each in self._left if names.get(each) in _LABELS)
        return {names[each]: text for each in columns if (text := self._cell(each).text())}

    def _checkpoint(self) -> int | None:
        """A step. One such as `best.zip` becomes the parameter `checkpoint_name`."""
        cell = self._cell(self._column("checkpoint"))
        if not cell.is_blank() and any(map(str.isalpha, cell.word)) and not cell.word[0].isdigit():
            self._params["checkpoint_name"] = self._take("checkpoint", Cell.text)
            return None
        return self._take("checkpoint", Cell.whole)

    def _created_at(self) -> float | None:
        cell = self._cell(self._column("created_at"))
        if cell.is_blank() or cell.moment():
            return self._take("created_at", Cell.moment)
        self._warnings.append(
            f"Its date {_show(cell.value)} is not written as 2024-01-31 14:05, "
            "so it is only kept as a value."
        )
        return None

    def _take_values(self) -> None:
        metrics, params = self._take_object("metrics"), self._take_object("params")
        self._params |= {clean_text(name): as_json(value) for name, value in params.items()}
        for name, value in metrics.items():
            self._add(clean_text(name), Cell("nan" if value is None else value, "."))
        if self._columns.is_export:
            for field in self._columns.fields:
                self._take(field, Cell.is_blank)
        for column in self._left:
            # A CSV export repeats each parameter in a column of its own, where it has no type.
            if (name := self._columns.others[column]) not in params:
                self._read(column, lambda cell, name=name: self._add(name, cell))
        if max(len(self._metrics), len(self._params)) > limits.MAX_METRICS:
            raise InputError(f"it has more than {limits.MAX_METRICS} metrics or parameters.")

    def _take_object(self, field: str) -> dict[str, Any]:
        is_object = isinstance(self._cell(self._column(field)).parsed(), dict)
        return (is_object and self._take(field, Cell.parsed)) or {}

    def _add(self, name: str, cell: Cell) -> None:
        is_metric, value = cell.metric_or_parameter()
        if is_metric:
            self._metrics[name] = value
        elif value is not None:
            self._params[name] = value

    def _column(self, field: str) -> str | None:
        """In JSON each row may choose its own name for a field; a table has one for all."""
        for name in self._columns.fields.get(field, ()):
            if name in self._left:
                return name
            if self._table.separator:
                break
        return None

    def _cell(self, column: str | None) -> Cell:
        if column is None:
            return _NO_CELL
        value = self._left[column]
        mark = self._table.decimal_mark(self._marks.get(column), value)
        return Cell(value, mark, self._columns.is_export)

    def _take(self, field: str, convert: Callable[[Cell], _T]) -> _T | None:
        if field not in self._columns.fields or (column := self._column(field)) is None:
            return None
        value = self._read(column, convert)
        del self._left[column]
        return value

    def _read(self, column: str, convert: Callable[..., _T]) -> _T:
        try:
            return convert(self._cell(column))
        except InputError as error:
            cell = f"{clean_text(column, 60)} {_show(self._left[column])}"
            raise InputError(f"{cell} {error}.") from error


def _exported_id(cell: Cell) -> str | None:
    return cell.word if ID_PATTERN.fullmatch(cell.word) else None


@functools.cache
def _one_of(choices: Any) -> Callable[[Cell], Any]:
    def convert(cell: Cell) -> str | None:
        if cell.word not in get_args(choices) and not cell.is_blank():
            raise InputError(f"is not one of {', '.join(get_args(choices))}")
        return None if cell.is_blank() else cell.word

    return convert


def _is_address(written: str) -> bool:
    return bool(_ADDRESS.match(written.replace("\\", "/")))


def _locate(written: str, folder: Path) -> Path:
    """The file that is there, or else where it is expected."""
    path = PurePosixPath(written.replace("\\", "/"))
    # A path from above the folder, or from before it moved, still passes through its name.
    tails = [Path(*path.parts[n:]) for n, part in enumerate(path.parts, 1) if part == folder.name]
    spellings = (unicodedata.normalize(f, str(each)) for each in (path, *tails) for f in _FORMS)
    candidates = [os.path.normpath(folder / each) for each in dict.fromkeys(spellings)]
    return Path(next(filter(os.path.isfile, candidates), candidates[0]))
