"""The videos that a report cites: whether they exist, their files, and their addresses."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rollreel.app.links import Links
from rollreel.app.reports.figures import CitedVideo, Figures, list_episodes, list_videos
from rollreel.clips.exporting import export_clip
from rollreel.clips.sources import ClipRequest, Format, Part
from rollreel.library.episodes import get_episodes, media_path
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord

Medium = Literal["video", "poster", "gif"]
_CUT_FORMATS: dict[Medium, Format] = {"video": "mp4", "poster": "png", "gif": "gif"}
FILMING = "Waiting to be filmed."


def find_episodes(library: Library, figures: Figures) -> dict[str, EpisodeRecord]:
    return {record.id: record for record in get_episodes(library, list_episodes(figures))}


def explain_absence(video: CitedVideo, episodes: Mapping[str, EpisodeRecord]) -> str | None:
    """None for a video that can be played."""
    for member in video.members:
        if not (record := episodes.get(member.episode)):
            return "The episode has been deleted."
        if record.video.state != "ready":
            causes = {"rendering": FILMING, "failed": "Filming failed."}
            return causes.get(record.video.state, "Not filmed.")
    return None


@dataclass(frozen=True)
class Gaps:
    unfilmed: list[str]
    """The cited episodes that a replay could film."""
    absences: list[str]
    """A sentence for each video that is missing, and for each wrong link."""


def find_gaps(library: Library, figures: Figures) -> Gaps:
    episodes = find_episodes(library, figures)
    return Gaps(
        [id for id, each in episodes.items() if each.video.state in ("renderable", "rendering")],
        [
            f"{video.path} has no video in the report. {absence}"
            for video in list_videos(figures).values()
            if (absence := explain_absence(video, episodes))
        ]
        + [
            f"{figure.path} shows nothing in the report. {figure.title}"
            for figure in figures.values()
            if figure.kind == "problem"
        ],
    )


def video_file(library: Library, video: CitedVideo, medium: Medium) -> Path:
    if medium != "gif" and not video.is_cut:
        return media_path(library, video.members[0].episode, medium)
    return export_clip(library, clip_request(video, medium)).path


def clip_request(video: CitedVideo, medium: Medium) -> ClipRequest:
    parts = [Part(each.episode, each.steps) for each in video.members]
    return ClipRequest(parts, _CUT_FORMATS[medium])


def video_address(url: Links, video: CitedVideo, medium: Medium) -> str:
    if medium != "gif" and not video.is_cut:
        name = "poster" if medium == "poster" else "video.mp4"
        return url(f"/api/episodes/{video.members[0].episode}/{name}")
    parts = (f"{m.episode}:{m.steps}" if m.steps else m.episode for m in video.members)
    return url(f"/api/clips/clip.{_CUT_FORMATS[medium]}", [("e", part) for part in parts])
