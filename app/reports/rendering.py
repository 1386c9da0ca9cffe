"""A report as read-only HTML, and the videos that it cites: their files, addresses and gaps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from markdown_it.token import Token
from markupsafe import Markup

from rollreel.app.links import Links
from rollreel.app.reports import markup
from rollreel.app.reports.figures import (
    HEADINGS,
    CitedVideo,
    Figures,
    draw_curves,
    list_episodes,
    list_videos,
    spell_score,
)
from rollreel.app.templating import render_text
from rollreel.clips.exporting import export_clip
from rollreel.clips.sources import ClipRequest, Format, Part
from rollreel.core.episode import derive_id
from rollreel.library.episodes import get_episodes, media_path
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord

Medium = Literal["video", "poster", "gif"]
MediaAddress = Callable[[CitedVideo, Medium], str]
PageAddress = Callable[[str], str | None]
"""Completes a path below the server's root. With None, there is no link."""

_CUT_FORMATS: dict[Medium, Format] = {"video": "mp4", "poster": "png", "gif": "gif"}
FILMING = "Waiting to be filmed."


def render_body(
    library: Library, text: str, figures: Figures, media: MediaAddress, page: PageAddress
) -> Markup:
    """Every address in it comes from the caller."""
    episodes = find_episodes(library, figures)

    def draw(citation: Token) -> str:
        return render_text(
            "reports/figure.html",
            key=derive_id(citation.info, citation.content),
            label=citation.content,
            figure=figures[citation.info],
            episodes=episodes,
            explain_absence=explain_absence,
            filming=FILMING,
            headings=HEADINGS,
            spell_score=spell_score,
            draw_curves=draw_curves,
            media=media,
            page=page,
        )

    return markup.render_html(markup.parse(text, figures.get), draw, page)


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
