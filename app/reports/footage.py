"""The videos of scenes: whether they exist, their files, and their addresses on this server."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rollreel.app.links import Links
from rollreel.app.reports.figures import CitedVideo, Figures, list_episodes, list_scenes
from rollreel.clips.exporting import export_clip
from rollreel.clips.request import ClipRequest, Format, Part
from rollreel.library.episodes import get_episodes, media_path
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord

Medium = Literal["video", "poster", "gif"]
_CUT_FORMATS: dict[Medium, Format] = {"video": "mp4", "poster": "png", "gif": "gif"}
FILMING = "Waiting to be filmed."


def find_episodes(library: Library, figures: Figures) -> dict[str, EpisodeRecord]:
    return {record.id: record for record in get_episodes(library, list_episodes(figures))}


def explain_absence(scene: CitedVideo, episodes: Mapping[str, EpisodeRecord]) -> str | None:
    """None for a scene that can be played."""
    for member in scene.members:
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
    """A sentence for each scene without a video, and for each wrong link."""


def find_gaps(library: Library, figures: Figures) -> Gaps:
    episodes = find_episodes(library, figures)
    return Gaps(
        [id for id, each in episodes.items() if each.video.state in ("renderable", "rendering")],
        [
            f"{scene.path} has no video in the report. {absence}"
            for scene in list_scenes(figures).values()
            if (absence := explain_absence(scene, episodes))
        ]
        + [
            f"{figure.path} shows nothing in the report. {figure.title}"
            for figure in figures.values()
            if figure.kind == "problem"
        ],
    )


def scene_file(library: Library, scene: CitedVideo, medium: Medium) -> Path:
    if medium != "gif" and not scene.is_cut:
        return media_path(library, scene.members[0].episode, medium)
    return export_clip(library, scene_cut(scene, medium)).path


def scene_cut(scene: CitedVideo, medium: Medium) -> ClipRequest:
    parts = [Part(each.episode, each.steps) for each in scene.members]
    return ClipRequest(parts, _CUT_FORMATS[medium])


def scene_address(url: Links, scene: CitedVideo, medium: Medium) -> str:
    if medium != "gif" and not scene.is_cut:
        name = "poster" if medium == "poster" else "video.mp4"
        return url(f"/api/episodes/{scene.members[0].episode}/{name}")
    parts = (f"{m.episode}:{m.steps}" if m.steps else m.episode for m in scene.members)
    return url(f"/api/clips/clip.{_CUT_FORMATS[medium]}", [("e", part) for part in parts])
