"""What may leave the library with a report. Every export and share link starts here."""

import dataclasses
import re
from urllib.parse import urlencode, urlsplit

from rollreel.app.reports import markup
from rollreel.app.reports.figures import Figure, Figures
from rollreel.app.reports.freezing import Address
from rollreel.episodes.ids import ID_PATTERN
from rollreel.library.address import address_of
from rollreel.library.library import Library

_REMOVED = "(link removed)"
_LOOPBACK = r"(?:127\.0\.0\.1|localhost|\[::1\])"
# A server may have names that it was never told, but these paths are rollreel's under any name.
_OWN_PAGE = (
    rf"[^\s<>`?()\[\]]{{0,200}}/(?:(?:e|embed|runs|reports|jobs)/{ID_PATTERN.pattern}\b"
    r"|s/rr_|diff\?a=|compare\?e=|(?:runs|modes)\?run=)"
)
_REST = r"(?:[^\s<>`()\[\]]|\([^\s<>`()]*\)|\[[^\s<>`\[\]]*\])*"


def publish(library: Library, text: str, figures: Figures, root: str) -> tuple[str, Figures]:
    """The author's words and figures, without what else of the library their links would tell.

    `root` is the address by which the server was reached.
    """
    cited_under = (link.partition("#")[0].removesuffix(each.path) for link, each in figures.items())
    own = _match_own({root, address_of(library), *cited_under})
    tokens = markup.parse(text, figures.get)
    kept = markup.list_lines(tokens, "citation", "fence", "code_block")
    unseen = markup.list_unused_definitions(text)
    lines = [
        line if at in kept else "" if at in unseen else _unlink(line, own)
        for at, line in enumerate(markup.split_lines(text))
    ]
    return "\n".join(lines), {link: _publish_figure(each) for link, each in figures.items()}


def _publish_figure(figure: Figure) -> Figure:
    if figure.kind == "problem":  # its cause offers names from the rest of the library
        return Figure("problem", "", "This link shows nothing.", cited_at=figure.cited_at)
    if figure.kind not in ("clip", "comparison"):
        return figure
    # A player's address also holds the list that it was opened from.
    address = Address(figure.path)
    shown = urlencode([each for each in address.parameters if each[0] in ("e", "step", "steps")])
    path = f"{address.page}?{shown}".removesuffix("?")
    scenes = [dataclasses.replace(scene, path=path) for scene in figure.scenes]
    return dataclasses.replace(figure, path=path, scenes=scenes)


def _match_own(roots: set[str]) -> str:
    """A pattern for a full address on this server."""
    places = []
    for root in map(urlsplit, roots):
        if root.netloc:
            is_loopback = re.match(rf"{_LOOPBACK}(?=:|$)", root.netloc)
            place = re.escape(root.netloc[is_loopback.end() if is_loopback else 0 :] + root.path)
            places.append(_LOOPBACK * bool(is_loopback) + rf"{place}(?![\w-]|[.:]\w)")
    return rf"(?:https?:)?//(?:{'|'.join([*places, _OWN_PAGE])}){_REST}(?<![.,;:!?*])"


def _unlink(line: str, own: str) -> str:
    """A link into the library keeps its words and loses its address."""
    target = rf"(?P<opening>\][(:]\s*)(?:<(?:{own}|/(?!/))[^<>]*>|{own}|/(?!/){_REST})"
    pattern = f"{markup.CODE_SPAN}|{target}|<{own}>|{own}"

    def replace(found: re.Match[str]) -> str:
        if found["ticks"]:
            return found[0]
        return _REMOVED if found["opening"] is None else found["opening"] + markup.NOWHERE

    return re.sub(pattern, replace, line, flags=re.IGNORECASE)
