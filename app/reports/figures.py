"""What a cited link showed. Reports store these values as JSON, and show them as words and charts.

The stored keys are spelled out below, and saved reports lack any that is added later.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from rollreel.analysis.groups import Level
from rollreel.analysis.rates import Counts, Score, Spread
from rollreel.app.charts import RATE, RETURN, Curve, GroupLine, draw_curve, draw_groups, quantity_of
from rollreel.core import units
from rollreel.core.episode import Result, derive_id
from rollreel.core.parsing import Steps
from rollreel.library.query import Query
from rollreel.library.stats.curves import Axis, Point
from rollreel.library.stats.summaries import SUCCESS, Measure

Kind = Literal[
    "clip", "comparison", "selection", "run", "diff", "groups", "modes", "why", "review", "problem"
]

HEADINGS = ("Success (95% interval)", "Episodes", "Return")


@dataclass(frozen=True)
class CitedEpisode:
    episode: str
    caption: str
    outcome: Result
    steps: Steps | None = None


@dataclass(frozen=True)
class CitedVideo:
    """One video: an episode, or several side by side."""

    path: str
    members: list[CitedEpisode]
    label: str = ""
    step: int = 0
    """Where the video waits."""

    @property
    def key(self) -> str:
        """The same for the same footage, and safe in a file name."""
        return derive_id([(each.episode, str(each.steps)) for each in self.members])

    @property
    def is_cut(self) -> bool:
        """False if the stored video serves as it is."""
        return len(self.members) > 1 or self.members[0].steps is not None


@dataclass(frozen=True)
class CitedPoint:
    """A point of a run's curve."""

    first: int
    last: int
    score: Score


@dataclass(frozen=True)
class CitedCurves:
    axis: Axis
    runs: dict[str, list[CitedPoint]]
    smooth: bool
    metric: str | None = None


@dataclass(frozen=True)
class CitedGroups:
    """A chart of groups, as the arguments of `draw_groups`."""

    title: str
    lines: list[GroupLine]
    measure: str
    by: str
    tasks: int


@dataclass(frozen=True)
class Figure:
    kind: Kind
    path: str
    """Of the live view, below the server's root."""
    title: str
    findings: list[str] = field(default_factory=list)
    scores: list[tuple[str, Score]] = field(default_factory=list)
    curves: CitedCurves | None = None
    videos: list[CitedVideo] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Its headings, and then its rows."""
    groups: list[CitedGroups] = field(default_factory=list)
    cited_at: datetime = field(default_factory=lambda: datetime.now(UTC))


Figures = dict[str, Figure]
"""By the link as it is written."""
_Json = dict[str, Any]


def read_figures(citations: Mapping[str, Any]) -> Figures:
    return {link: _read_figure(stored) for link, stored in citations.items()}


def write_figures(figures: Figures) -> dict[str, Any]:
    return {link: _write_figure(figure) for link, figure in figures.items()}


def list_videos(figures: Figures) -> dict[str, CitedVideo]:
    """All the footage that a report shows, by key."""
    return {video.key: video for figure in figures.values() for video in figure.videos}


def list_episodes(figures: Figures) -> list[str]:
    members = (each for video in list_videos(figures).values() for each in video.members)
    return list(dict.fromkeys(each.episode for each in members))


def spell_score(score: Score, measure: Measure = SUCCESS) -> tuple[str, str, str]:
    """The cells under HEADINGS."""
    returns, missing = measure.spread_in(score), units.MISSING
    mean = f"{units.number(returns.mean)} ± {units.number(returns.std)}" if returns else missing
    gaps = f" ({'; '.join(score.gaps)})" if score.gaps else ""
    return score.spell_rate() if score.interval else missing, f"{score.counts.total:,}{gaps}", mean


def draw_curves(figure: Figure) -> list[Curve]:
    if not (cited := figure.curves):
        return [draw_groups(**vars(each)) for each in figure.groups]
    runs = {
        run: [Point(each.first, each.last, each.score, Query()) for each in points]
        for run, points in cited.runs.items()
    }
    asked = [quantity_of(Measure(cited.metric, cited.metric))] if cited.metric else []
    curves = (draw_curve(each, runs, cited.axis, cited.smooth) for each in (RATE, RETURN, *asked))
    return [curve for curve in curves if curve]


def _write_figure(figure: Figure) -> _Json:
    return {
        "kind": figure.kind,
        "path": figure.path,
        "title": figure.title,
        "findings": figure.findings,
        "scores": [[name, _write_score(score)] for name, score in figure.scores],
        "course": figure.curves and _write_curves(figure.curves),
        "scenes": [_write_video(video) for video in figure.videos],
        "table": figure.table,
        "groups": [_write_groups(each) for each in figure.groups],
        "cited_at": figure.cited_at.isoformat().replace("+00:00", "Z"),
    }


def _read_figure(stored: _Json) -> Figure:
    return Figure(
        kind=stored["kind"],
        path=stored["path"],
        title=stored["title"],
        findings=stored["findings"],
        scores=[(name, _read_score(score)) for name, score in stored["scores"]],
        curves=stored["course"] and _read_curves(stored["course"]),
        videos=[_read_video(video) for video in stored["scenes"]],
        table=stored.get("table", []),
        groups=[_read_groups(each) for each in stored.get("groups", [])],
        cited_at=datetime.fromisoformat(stored["cited_at"]),
    )


def _write_video(video: CitedVideo) -> _Json:
    members = [_write_member(member) for member in video.members]
    return {"path": video.path, "members": members, "label": video.label, "step": video.step}


def _read_video(stored: _Json) -> CitedVideo:
    members = [_read_member(member) for member in stored["members"]]
    return CitedVideo(stored["path"], members, stored["label"], stored["step"])


def _write_member(member: CitedEpisode) -> _Json:
    return {
        "episode": member.episode,
        "caption": member.caption,
        "outcome": member.outcome,
        "steps": member.steps and {"first": member.steps.first, "last": member.steps.last},
    }


def _read_member(stored: _Json) -> CitedEpisode:
    steps = stored["steps"] and Steps(stored["steps"]["first"], stored["steps"]["last"])
    return CitedEpisode(stored["episode"], stored["caption"], stored["outcome"], steps)


def _write_curves(curves: CitedCurves) -> _Json:
    runs = {
        run: [{"first": p.first, "last": p.last, "score": _write_score(p.score)} for p in points]
        for run, points in curves.runs.items()
    }
    axis = {"by": curves.axis.by, "width": curves.axis.width}
    return {"axis": axis, "runs": runs, "smooth": curves.smooth, "metric": curves.metric}


def _read_curves(stored: _Json) -> CitedCurves:
    runs = {
        run: [CitedPoint(p["first"], p["last"], _read_score(p["score"])) for p in points]
        for run, points in stored["runs"].items()
    }
    axis = Axis(stored["axis"]["by"], stored["axis"]["width"])
    return CitedCurves(axis, runs, stored["smooth"], stored.get("metric"))


def _write_groups(chart: CitedGroups) -> _Json:
    lines = [
        {
            "name": line.name,
            "points": [[at, e.value, e.interval, e.runs] for at, e, _ in line.points],
            "runs": line.runs,
        }
        for line in chart.lines
    ]
    about = {"title": chart.title, "measure": chart.measure, "by": chart.by, "tasks": chart.tasks}
    return about | {"lines": lines}


def _read_groups(stored: _Json) -> CitedGroups:
    lines = [
        GroupLine(
            e["name"], [(at, Level(*level), Query()) for at, *level in e["points"]], e["runs"]
        )
        for e in stored["lines"]
    ]
    return CitedGroups(stored["title"], lines, stored["measure"], stored["by"], stored["tasks"])


def _write_score(score: Score) -> _Json:
    counts = score.counts
    return {
        "counts": {"success": counts.success, "failure": counts.failure, "unknown": counts.unknown},
        "errors": score.errors,
        "interrupted": score.interrupted,
        "left_out": dict(score.left_out),
        "unsearched": score.unsearched,
        "filmed": score.filmed,
        "returns": score.returns and _write_spread(score.returns),
        "lengths": score.lengths and _write_spread(score.lengths),
        "metric": score.metric and _write_spread(score.metric),
    }


def _read_score(stored: _Json) -> Score:
    counts = stored["counts"]
    return Score(
        counts=Counts(counts["success"], counts["failure"], counts["unknown"]),
        errors=stored.get("errors", 0),
        interrupted=stored.get("interrupted", 0),
        left_out=stored.get("left_out", {}),
        unsearched=stored.get("unsearched", 0),
        filmed=stored["filmed"],
        returns=stored["returns"] and _read_spread(stored["returns"]),
        lengths=stored["lengths"] and _read_spread(stored["lengths"]),
        metric=_read_spread(stored["metric"]) if stored.get("metric") else None,
    )


def _write_spread(spread: Spread) -> _Json:
    return {"mean": spread.mean, "std": spread.std, "count": spread.count}


def _read_spread(stored: _Json) -> Spread:
    return Spread(stored["mean"], stored["std"], stored["count"])
