"""A report's text as read-only HTML. Every address in it comes from the caller."""

from collections.abc import Callable

from markdown_it.token import Token
from markupsafe import Markup

from rollreel.app.reports import footage, markup
from rollreel.app.reports.figures import HEADINGS, CitedVideo, Figures, draw_curves, spell_score
from rollreel.app.reports.footage import Medium
from rollreel.app.templating import render_text
from rollreel.core.episode import derive_id
from rollreel.library.library import Library

MediaAddress = Callable[[CitedVideo, Medium], str]
PageAddress = Callable[[str], str | None]
"""Completes a path below the server's root. With None, there is no link."""


def render_body(
    library: Library, text: str, figures: Figures, media: MediaAddress, page: PageAddress
) -> Markup:
    episodes = footage.find_episodes(library, figures)

    def draw(citation: Token) -> str:
        return render_text(
            "reports/figure.html",
            key=derive_id(citation.info, citation.content),
            label=citation.content,
            figure=figures[citation.info],
            episodes=episodes,
            footage=footage,
            headings=HEADINGS,
            spell_score=spell_score,
            draw_curves=draw_curves,
            media=media,
            page=page,
        )

    return markup.render_html(markup.parse(text, figures.get), draw, page)
