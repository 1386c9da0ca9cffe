"""The Markdown of reports, and its safe form for renderers that may run HTML."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markupsafe import Markup

CODE_SPAN = r"(?<![\\`])(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
NOWHERE = "#"
"""The address of a link of which only the words are left."""
_BARE_LINK = re.compile(r"(?:https?://|/)\S*")
_SCHEME = re.compile(r"(?!https?:|mailto:)[^/?#]*:", re.IGNORECASE)

_HARMLESS = r"\\[!-/:-@\[-`{-~]|<(?:https?://|mailto:)[^\s<>]*>"
# The start of a link's address, unless that is on the web or has no room for a scheme.
_ODD_LINK = r"\][(:](?!\s*<?(?:https?://|mailto:|[\w.%-]*[/#?]|[\w.%-]+(?:[\s)]|$)))"


def _is_safe(address: str) -> bool:
    return not _SCHEME.match(unquote(address))


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return _is_safe(url)


def _read_citation(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    if state.level or state.is_code_block(line):
        return False
    link, label = _read_lone_link(state.src[state.bMarks[line] : state.eMarks[line]].strip())
    if not (link and state.env["is_citation"](link)):
        return False
    if not silent:
        token = state.push("citation", "", 0)
        token.info, token.content, token.map = link, label, [line, line + 1]
        state.line = line + 1
    return True


def _read_lone_link(line: str) -> tuple[str, str]:
    """Its address and its words, which a bare link and a linked picture lack."""
    if _BARE_LINK.fullmatch(line):
        return line, ""
    if not line.startswith(("[", "<")):
        return "", ""
    first, *rest = _PARSER.parseInline(line)[0].children or [Token("text", "", 0)]
    if (
        first.type != "link_open"
        or [each for each in rest if each.type == "link_close"] != rest[-1:]
    ):
        return "", ""
    words = "".join(each.content for each in rest if each.type in ("text", "code_inline"))
    return str(first.attrs["href"]), "" if first.markup == "autolink" else words


_PARSER = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.block.ruler.before("lheading", "citation", _read_citation, {"alt": ["paragraph"]})


def parse(text: str, is_citation: Callable[[str], object]) -> list[Token]:
    """A citation's token has the link as its `info`, and the link's words as its `content`."""
    return _PARSER.parse(text, {"is_citation": is_citation})


def find_citations(text: str, is_citation: Callable[[str], object]) -> list[str]:
    links = (token.info for token in parse(text, is_citation) if token.type == "citation")
    return list(dict.fromkeys(links))


def split_lines(text: str) -> list[str]:
    """As the parser counts them."""
    return re.split(r"\r\n?|\n", text)


def list_lines(tokens: list[Token], *types: str) -> set[int]:
    return {at for each in tokens if each.type in types and each.map for at in range(*each.map)}


def list_unused_definitions(text: str) -> set[int]:
    """The lines such as `[name]: address`, which no reader sees, that no link uses."""
    found: dict[str, Any] = {"is_citation": lambda _: False}
    inline = (each for block in _PARSER.parse(text, found) for each in block.children or ())
    used = {each.attrs.get("href") or each.attrs.get("src") for each in inline}
    unused = [each for each in found.get("references", {}).values() if each["href"] not in used]
    return {at for each in unused + found.get("duplicate_refs", []) for at in range(*each["map"])}


def render_html(
    tokens: list[Token], draw: Callable[[Token], str], address: Callable[[str], str | None]
) -> Markup:
    """`draw` gives a citation's HTML, and `address` completes a path below the server's root."""
    for token in tokens:
        if token.type == "citation":
            token.type, token.content = "html_block", draw(token)
        elif token.type in ("heading_open", "heading_close") and token.tag == "h1":
            token.tag = "h2"  # the title is the page's only h1
        elif alignment := token.attrs.pop("style", None):  # the CSP allows no inline style
            token.attrs["class"] = str(alignment).replace("text-align:", "to-")
        token.children = list(_without_pictures(token.children or []))
        for link in (each for each in token.children if each.type == "link_open"):
            if re.match("/(?!/)", path := str(link.attrs["href"])):
                link.attrs = {"href": href} if (href := address(path)) else {}
            elif path == NOWHERE:
                link.attrs = {}
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _without_pictures(tokens: list[Token]) -> Iterator[Token]:
    """A report loads nothing from elsewhere, so a picture becomes a link to it."""
    depth = 0
    for token in tokens:
        depth += token.nesting if token.tag == "a" else 0
        if token.type != "image":
            yield token
            continue
        source = str(token.attrs["src"])
        words = Token("text", "", 0, content=token.content or source)
        opening = Token("link_open", "a", 1, attrs={"href": source})
        yield from [words] if depth else [opening, words, Token("link_close", "a", -1)]


class _AnyLinkParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True


_ANY_LINK = _AnyLinkParser("commonmark").enable("table")
_PLAIN = MarkdownIt("commonmark", {"html": False}).enable("table")


def escape(text: str) -> str:
    """A name as Markdown that shows it. Entities, as not every dialect takes a backslash."""
    text = " ".join(text.split())
    return re.sub(r"[\\`*_\[\]<>&|~$#@]|^[-+]|(?<=:)/", lambda mark: f"&#{ord(mark[0])};", text)


def make_portable(text: str) -> str:
    """The same Markdown with HTML and odd links as text."""
    code = list_lines(_PLAIN.parse(text), "fence", "code_block")
    careful = "\n".join(
        line if at in code else _as_text(line, f"{_HARMLESS}|{CODE_SPAN}")
        for at, line in enumerate(text.split("\n"))
    )
    # Where code cannot be told from prose line by line, safety comes before the look of the code.
    return (_as_text(text, _HARMLESS) if _is_risky(careful) else careful).strip("\n")


def _as_text(text: str, kept: str) -> str:
    def replace(found: re.Match[str]) -> str:
        if risk := found["risk"]:
            return "&lt;" if risk == "<" else f"]\\{risk[1]}"
        return found[0]

    return re.sub(f"{kept}|(?P<risk><|{_ODD_LINK})", replace, text)


def _is_risky(text: str) -> bool:
    tokens = [each for block in _ANY_LINK.parse(text) for each in (block, *(block.children or ()))]
    addresses = (str(each.attrs.get("href") or each.attrs.get("src") or "") for each in tokens)
    return any(each.type.startswith("html") for each in tokens) or not all(map(_is_safe, addresses))
