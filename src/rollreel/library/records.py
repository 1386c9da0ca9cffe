"""Episodes as the library hands them out. Their JSON is the API's."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from rollreel.episodes.episode import Ended, LeftOut, Origin, Phase, Result, VideoState, View


@dataclass(frozen=True, kw_only=True)
class Video:
    """The state of an episode's footage and, when it is ready, the facts of its main view."""

    state: VideoState
    cause: str | None = None
    fps: float | None = None
    frames: int | None = None
    width: int | None = None
    height: int | None = None
    stride: int | None = None
    first_step: int | None = None
    last_step: int | None = None


@dataclass(frozen=True, kw_only=True)
class Correction:
    """A person's change of an outcome. The first one's `was_` fields are the original."""

    was_outcome: Result
    was_reason: str | None
    outcome: Result
    reason: str | None
    author: str
    at: str
    """In ISO 8601."""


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
    note_count: int
    warnings: list[str]
    error: str | None
    origin: Origin
    is_window: bool
    job: str | None
    policy: str | None = None
    """A digest of the policy's file, if a job played one and kept it."""
    is_replaced: bool = False
    """Its job's files were evaluated again in another version, so it counts in nothing."""
    was_replayed: bool = False
    """A replay made its video, so one can make it again."""
    created_at: datetime
    video: Video
    views: dict[str, View]

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = _ADAPTER.dump_python(self, mode="json", by_alias=True)
        return fields


_ADAPTER = TypeAdapter(EpisodeRecord)
