"""Markdown for other renderers, which may run the HTML and the links that ours keeps as text."""

import re

from markdown_it import MarkdownIt

from rollreel.app.reports.markup import CODE_SPAN, is_safe, list_lines

_HARMLESS = r"\\[!-/:-@\[-`{-~]|<(?:https?://|mailto:)[^\s<>]*>"
# The start of a link's address, unless that is on the web or has no room for a scheme.
_ODD_LINK = r"\][(:](?!\s*<?(?:https?://|mailto:|[\w.%-]*[/#?]|[\w.%-]+(?:[\s)]|$)))"


class _Trusting(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True


_TRUSTING = _Trusting("commonmark").enable("table")
_PLAIN = MarkdownIt("commonmark", {"html": False}).enable("table")


def escape(text: str) -> str:
    """A name as Markdown that shows it. Entities, as not every dialect takes a backslash."""
    text = " ".join(text.split())
    return re.sub(r"[\\`*_\[\]<>&|~$#@]|^[-+]|(?<=:)/", lambda mark: f"&#{ord(mark[0])};", text)


def make_portable(text: str) -> str:
    """The same Markdown with HTML and odd links as text."""
    code = list_lines(_PLAIN.parse(text), "fence", "code_block")
    careful = "\n".join(
        line if at in code else _defuse(line, f"{_HARMLESS}|{CODE_SPAN}")
        for at, line in enumerate(text.split("\n"))
    )
    # Where code cannot be told from prose line by line, safety comes before the look of the code.
    return (_defuse(text, _HARMLESS) if _is_risky(careful) else careful).strip("\n")


def _defuse(text: str, kept: str) -> str:
    def replace(found: re.Match[str]) -> str:
        if risk := found["risk"]:
            return "&lt;" if risk == "<" else f"]\\{risk[1]}"
        return found[0]

    return re.sub(f"{kept}|(?P<risk><|{_ODD_LINK})", replace, text)


def _is_risky(text: str) -> bool:
    tokens = [each for block in _TRUSTING.parse(text) for each in (block, *(block.children or ()))]
    addresses = (str(each.attrs.get("href") or each.attrs.get("src") or "") for each in tokens)
    return any(each.type.startswith("html") for each in tokens) or not all(map(is_safe, addresses))
