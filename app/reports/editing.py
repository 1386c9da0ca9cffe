"""Drafting and saving reports. A link is frozen by the save that first holds it."""

import contextlib
import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self
from urllib.parse import urlencode

from rollreel import limits
from rollreel.analysis.modes import FEWEST_FAILURES
from rollreel.app.reports import markup
from rollreel.app.reports.figures import Figures, list_episodes, read_figures, write_figures
from rollreel.app.reports.freezing import find_path, freeze
from rollreel.core.values import check_line, check_text
from rollreel.errors import ConflictError, InputError
from rollreel.library.jobs import request_replays
from rollreel.library.library import Library, address_of
from rollreel.library.query import Query
from rollreel.library.review.reports import Content, Report, add_report, edit_report, get_report
from rollreel.library.runs import get_run_id
from rollreel.library.stats.modes import count_failures_by_env, only_failures
from rollreel.library.stats.overviews import build_overview

_APPEND_ATTEMPTS = 20


@dataclass(frozen=True)
class Draft:
    title: str
    text: str


class ReportSource(NamedTuple):
    """The id of a saved report, or else the name of a run to draft one on."""

    report: str = ""
    run: str | None = None


class Document(NamedTuple):
    """All that a report shows."""

    title: str
    text: str
    figures: Figures

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(report.title, report.text, read_figures(report.citations))


def draft_report(library: Library, run_name: str) -> Draft:
    run = build_overview(library, get_run_id(library, run_name))
    change = "The run has no two checkpoints to compare. Paste a diff's link here."
    if run.change:
        change = "/diff?" + urlencode({"a": run.name})
    blocks = [
        "## Results",
        f"/runs/{run.id}",
        "## Regressions",
        change,
        *(["## Why", "/why?" + urlencode({"a": run.name})] if run.score.counts.failure else []),
        "## Failure modes",
        *(_link_failures(library, run.query) or ["No episode is known to have failed."]),
    ]
    return Draft(f"Report on {run.name}"[: limits.MAX_NAME_LENGTH], "\n\n".join(blocks))


def _link_failures(library: Library, query: Query) -> list[str]:
    """Each environment's modes or, where they are too few to group, its failures."""
    envs = count_failures_by_env(library, query)
    links = []
    for each in envs:
        own = query.narrowed("env", each.env) if len(envs) > 1 else query
        is_many = each.failures >= FEWEST_FAILURES
        links.append(f"/modes?{own}" if is_many else f"/?{only_failures(own)}")
    return links


@dataclass(frozen=True)
class ReportEditor:
    """Where somebody writes: links under `root`, or the library's own address, are citations."""

    library: Library
    root: str = ""

    def cite(self, text: str, earlier: Report | None = None) -> Figures:
        roots = [self.root, address_of(self.library)]
        cited = read_figures(earlier.citations if earlier else {})
        kept = {link: figure for link, figure in cited.items() if figure.kind != "problem"}
        links = markup.find_citations(text, lambda link: link in kept or find_path(link, roots))
        if len(links) > limits.MAX_CITATIONS:
            raise InputError(
                f"A report cites at most {limits.MAX_CITATIONS} links; this one has {len(links)}."
            )
        return {
            link: kept.get(link) or freeze(self.library, find_path(link, roots) or link)
            for link in links
        }

    def load(self, source: ReportSource) -> Document:
        if source.run is None:
            return Document.of(get_report(self.library, source.report))
        draft = draft_report(self.library, source.run)
        return Document(draft.title, draft.text, self.cite(draft.text))

    def create(self, title: str, text: str, author: str, id: str | None = None) -> Report:
        content = self._compose(title, text)
        return self._film(add_report(self.library, content, author, id), content)

    def save(self, report_id: str, title: str, text: str, version: int, author: str) -> Report:
        content = self._compose(title, text, get_report(self.library, report_id))
        return self._film(edit_report(self.library, report_id, content, version, author), content)

    def append(
        self, report_id: str, link: str, comment: str, author: str, since: int | None = None
    ) -> Report:
        """Adds to whatever the report says by then, unless the author did so after `since`."""
        for _ in range(_APPEND_ATTEMPTS):
            report = get_report(self.library, report_id)
            later = range(max(since or report.version, 1), report.version + 1)
            history = (get_report(self.library, report_id, version) for version in later)
            for before, after in itertools.pairwise(history):
                is_addition = after.edited_by == author and after.text.startswith(before.text)
                if is_addition and after.text == self.with_links(before.text, link, comment):
                    return report
            text = self.with_links(report.text, link, comment)
            with contextlib.suppress(ConflictError):
                return self.save(report_id, report.title, text, report.version, author)
        raise ConflictError("Others keep changing this report. Try again in a moment.")

    def with_links(self, text: str, links: str, comment: str) -> str:
        """The text with each line's link at its end, refused if one would not become a figure."""
        first, *others = [
            line.strip() for line in check_body(links).split("\n") if line.strip()
        ] or [""]
        if len(others) >= limits.MAX_CITATIONS:
            raise InputError(f"A report cites at most {limits.MAX_CITATIONS} links.")
        text = self._with_link(text, first, comment)
        for link in others:
            text = self._with_link(text, link, "")
        return text

    def _with_link(self, text: str, link: str, comment: str) -> str:
        link = link.partition("#")[0]
        if not (figure := self.cite(link).get(link)):
            raise InputError(
                f"{link[:100]!r} is no link to an episode, a comparison, a selection, a run, "
                "a diff or failure modes."
            )
        if figure.kind == "problem":
            raise InputError(figure.title)
        # The same link again needs a spelling of its own, or it would show the earlier numbers.
        taken = markup.find_citations(text, bool)
        spellings = itertools.chain([link], (f"{link}#{n}" for n in itertools.count(2)))
        link = next(each for each in spellings if each not in taken)
        text = "\n\n".join(part for part in (text, comment.strip(), link) if part)
        if link not in markup.find_citations(text, bool):
            raise InputError("The report ends inside a code block. Close it with ``` first.")
        return text

    def _compose(self, title: str, text: str, earlier: Report | None = None) -> Content:
        title = check_line("A report's title", title, limits.MAX_NAME_LENGTH)
        text = check_body(text)
        figures = self.cite(text, earlier)
        return Content(title, text, write_figures(figures), list_episodes(figures))

    def _film(self, report: Report, content: Content) -> Report:
        request_replays(self.library, list(content.episodes))
        return report


def check_body(text: str) -> str:
    """Unlike a note, it may be empty."""
    return text.strip() and check_text("A report", text, limits.MAX_REPORT_LENGTH)
