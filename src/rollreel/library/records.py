"""Episodes as the library hands them out: as the API's JSON, as captions, and as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from rollreel.core import units
from rollreel.core.episode import Ended, LeftOut, Origin, Phase, Result, VideoState, View

LATER_COLUMNS = ("task", "instruction", "phase", "left_out", "file")
COLUMNS = (
    *("id", "run", "env", "seed", "checkpoint", "return", "length"),
    *("outcome", "reason", "rule", "ended", "tags", "starred", "reviewed_by", "created_at"),
    *("video", "is_window", "params"),
    *LATER_COLUMNS,
)
METRIC_PREFIX = "metrics."
_LONGEST_INSTRUCTION = 160


@dataclass(frozen=True, kw_only=True)
class Video:
    """The state of an episode's footage and, when it is ready, the facts of its main view."""

    state: VideoState
    cause: str | None = None
    has_poster: bool = False
    """An episode may have one before it is filmed."""
    fps: float | None = None
    frames: int | None = None
    width: int | None = None
    height: int | None = None
    stride: int | None = None
    first_step: int | None = None
    last_step: int | None = None


@dataclass(frozen=True, kw_only=True)
class Correction:
    """A person's change of an outcome."""

    was_outcome: Result
    was_reason: str | None
    outcome: Result
    reason: str | None
    author: str
    at: str
    """In ISO 8601."""


@dataclass(frozen=True)
class Overruled:
    outcome: Result
    reason: str | None


@dataclass(frozen=True)
class Match:
    first_step: int
    last_step: int


@dataclass(frozen=True)
class Parent:
    id: str
    step: int
    """How many of its actions the branch plays."""


@dataclass(frozen=True, kw_only=True)
class EpisodeRecord:
    id: str
    run: str
    env: str | None
    task: str | None = None
    instruction: str | None = None
    phase: Phase | None = None
    left_out: LeftOut | None = None
    seed: str | None
    checkpoint: int | None
    return_: Annotated[float | None, Field(serialization_alias="return")]
    length: int | None
    outcome: Result
    reason: str | None
    rule: str | None
    ended: Ended | None
    metrics: dict[str, float | None]
    params: dict[str, Any]
    agents: dict[str, float | None]
    tags: list[str]
    starred: bool
    pinned: bool
    reviewed_by: str | None
    corrections: list[Correction]
    overruled: Overruled | None = None
    """What its rule says, while a person's correction stands."""
    note_count: int
    warnings: list[str]
    error: str | None
    origin: Origin
    file: str | None = None
    """The name of the file that it was imported from."""
    is_window: bool
    job: str | None
    policy: str | None = None
    """A digest of the policy's file, if a job played one and kept it."""
    is_replaced: bool = False
    """Its job's files were evaluated again in another version, so it counts in nothing."""
    was_replayed: bool = False
    """A replay made its video, so one can make it again."""
    parent: Parent | None = None
    taken_over_by: str | None = None
    """Both of a branch, which has its parent's run, checkpoint and seed."""
    created_at: datetime
    video: Video
    views: dict[str, View]
    match: Match | None = None
    """The first stretch in which it meets the search by which it was found."""

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = _ADAPTER.dump_python(self, mode="json", by_alias=True)
        return fields


_ADAPTER = TypeAdapter(EpisodeRecord)


def caption(episode: EpisodeRecord) -> str:
    return joined(identity(episode), assignment(episode), result(episode))


def identity(episode: EpisodeRecord) -> str:
    return joined(
        f"Run {episode.run}",
        episode.checkpoint is not None and f"checkpoint {units.checkpoint(episode.checkpoint)}",
        episode.seed and f"seed {episode.seed}",
        episode.is_replaced and "replaced",
        branching(episode),
    )


def branching(episode: EpisodeRecord) -> str:
    if not episode.parent:
        return ""
    return f"branch: {episode.taken_over_by} from step {episode.parent.step}"


def assignment(episode: EpisodeRecord) -> str:
    """The task, unless that is only the environment, and the instruction."""
    text = " ".join((episode.instruction or "").split())
    if len(text) > _LONGEST_INSTRUCTION:
        text = text[: _LONGEST_INSTRUCTION - 1] + "…"
    has_task = episode.task not in (None, episode.env, text)
    return joined(has_task and f"task {episode.task}", text and f"“{text}”")


def result(episode: EpisodeRecord) -> str:
    if episode.is_window:
        return "window over several episodes"
    return joined(
        episode.return_ is not None and f"return {units.number(episode.return_)}",
        f"{episode.outcome} ({episode.reason})" if episode.reason else episode.outcome,
    )


def spell_unsearched(count: int) -> str:
    verb = "was not searched, as it lacks" if count == 1 else "were not searched, as they lack"
    return f"{units.counted(count, 'episode')} {verb} what the expression names."


def spell_mixed_runs(names: list[str]) -> str:
    return f"Left out, as started with several values of that config key: {units.name_some(names)}."


def joined(*parts: str | bool | None) -> str:
    return " · ".join(str(part) for part in parts if part)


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
