"""The manual's pages, and the examples in them."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    is_excused: bool

    @property
    def file(self):
        """The file that its first line names."""
        named = re.match(r"# (\w+\.\w+)\n", self.text)
        return named and named[1]

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.is_excused and not self.file


def read(page):
    return page.read_text(encoding="utf-8")


def tokens_of(page):
    return MarkdownIt().enable("table").parse(read(page))


def blocks_of(page):
    lines = ["", *read(page).splitlines()]
    return [
        Block(
            language=token.info,
            text=token.content,
            line=token.map[0] + 1,
            is_excused=bool(re.fullmatch(r"<!-- not run: .+ -->", lines[token.map[0]])),
        )
        for token in tokens_of(page)
        if token.type == "fence"
    ]


def inlines_of(page, kind):
    """Such as its links, images or spans of code."""
    return [each for token in tokens_of(page) for each in token.children or [] if each.type == kind]
