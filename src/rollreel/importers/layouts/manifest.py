"""A manifest: CSV, TSV, JSON or JSON Lines with a row for each episode. Our exports are such."""

import re
from collections.abc import Iterable
from pathlib import Path

from rollreel.errors import InputError
from rollreel.importers.findings import Finding, RefusedFile, Skipped, Tree
from rollreel.importers.layouts.sb3_monitor import is_monitor
from rollreel.importers.manifests.episodes import read_episodes
from rollreel.importers.manifests.reading import (
    is_json,
    read_delimited,
    read_head,
    read_objects,
    read_text,
    whole_lines,
)
from rollreel.importers.manifests.table import (
    VAGUE_VIDEO_NAMES,
    VIDEO_SUFFIX,
    Columns,
    Table,
    bare,
    match_columns,
    names_video,
)

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
_OTHER_TOOLS_NAMES = re.compile(r"openaigym\..*|.*\.meta\.json|wandb-.*")
_OTHER_TOOLS_CONTENT = re.compile(
    r'\s*\{(?s:.*)"(?:per_episode|per_task)"\s*:'  # LeRobot
    r'|\s*\{(?=(?s:.*)"env_info"\s*:)(?s:.*)"episodes"\s*:\s*\['  # ManiSkill
)
_WORTH_READING = re.compile(rf"video|clip|{VIDEO_SUFFIX}", re.IGNORECASE)
_VIDEO_COLUMN = re.compile(r'(?:^|[,;\t"])video(?:.?(?:path|file))?(?:"\s*:|"?[,;\t\r\n])', re.I)


def find(tree: Tree) -> Iterable[Finding]:
    for path in tree.files:
        if path.suffix.lower() in _SUFFIXES and not _OTHER_TOOLS_NAMES.fullmatch(path.name):
            yield from _read(path, is_alone=tree.files == [path])


def _read(path: Path, is_alone: bool) -> Iterable[Finding]:
    head = ""
    try:
        head = read_head(path)
        if _OTHER_TOOLS_CONTENT.match(head) or not (is_alone or _WORTH_READING.search(head)):
            return []
        if is_monitor(path):
            return []
        text = read_text(path)
        table = read_objects(text) if is_json(text) else read_delimited(whole_lines(path, text))
        columns = match_columns(table.names, is_json=table.separator is None)
        if not columns.fields:
            raise InputError(_explain_no_fields(table))
    except (InputError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else None
        is_meant = is_alone or (_VIDEO_COLUMN.search(head) and re.search(VIDEO_SUFFIX, head))
        return [RefusedFile(path, reason or str(error))] if is_meant else []
    if not (is_alone or columns.is_export or _lists_videos(table, columns)):
        return []
    return read_episodes(path, table, columns) if table.rows else [Skipped(path, "It has no rows.")]


def _lists_videos(table: Table, columns: Columns) -> bool:
    """Listings of files and settings name videos too, so a weak sign needs a second field."""
    return any(
        len(columns.fields) > 1 or (len(table.rows) > 1 and bare(name) not in VAGUE_VIDEO_NAMES)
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
