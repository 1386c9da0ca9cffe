"""Jinja, set up so that users' text stays text."""

import shlex
from pathlib import Path

import jinja2
from fastapi import Request
from starlette.responses import HTMLResponse

from rollreel import limits
from rollreel.app import formats
from rollreel.app.access.visitors import visitor_of
from rollreel.app.links import Links
from rollreel.core.units import size

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["limits"] = limits
_templates.filters.update(
    number=formats.number,
    checkpoint=formats.checkpoint,
    percent=formats.percent,
    moment=formats.moment,
    duration=formats.duration,
    size=size,
    counted=formats.counted,
    last_line=formats.last_line,
    plain=formats.plain,
    facet_value=formats.facet_value,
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
