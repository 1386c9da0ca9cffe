"""Jinja, set up so that users' text stays text, and how pages show times and values."""

import json
import shlex
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import jinja2
from fastapi import Request
from starlette.responses import HTMLResponse

from rollreel import limits
from rollreel.app.links import Links
from rollreel.app.visitors import visitor_of
from rollreel.clips.reels import spell_match, surround_match
from rollreel.core import units
from rollreel.library.records import spell_mixed_runs, spell_unsearched


def moment(value: datetime) -> str:
    return f"{value:%Y-%m-%d %H:%M} UTC"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def last_line(text: str) -> str:
    """Where a traceback names its error."""
    return text.strip().rpartition("\n")[2][:300]


def plain(value: object) -> str:
    """A parameter of any JSON type."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def points(shape: Iterable[tuple[float, float]], width: float = 100, height: float = 100) -> str:
    """Places in percent, as the points of an SVG shape of this size."""
    return " ".join(f"{x * width / 100:.2f},{y * height / 100:.2f}" for x, y in shape)


def facet_value(value: str | int | None, facet: str) -> str:
    text = str(value)
    is_number = text.isascii() and text.isdigit() and len(text) < 19
    return units.checkpoint(int(text)) if facet == "checkpoint" and is_number else text


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["limits"] = limits
_templates.filters.update(
    number=units.number,
    checkpoint=units.checkpoint,
    percent=units.percent,
    moment=moment,
    duration=duration,
    size=units.size,
    counted=units.counted,
    last_line=last_line,
    plain=plain,
    points=points,
    facet_value=facet_value,
    match=spell_match,
    around_match=surround_match,
    unsearched=spell_unsearched,
    mixed_runs=spell_mixed_runs,
    shell=shlex.quote,
)


def render(request: Request, name: str, code: int = 200, /, **context: object) -> HTMLResponse:
    page = _templates.get_template(name).render(
        context, url=Links(request), visitor=visitor_of(request)
    )
    return HTMLResponse(page, code)


def render_text(name: str, /, **context: object) -> str:
    """For a template that needs no request, and so has no `url`."""
    return _templates.get_template(name).render(context)
