"""The demo's note and report."""

from rollreel.app.reports.drafting import draft_report
from rollreel.app.reports.editing import Desk
from rollreel.library.episodes import find_page
from rollreel.library.library import Library
from rollreel.library.notes import add_note
from rollreel.library.query import Query
from rollreel.library.reports import list_reports
from rollreel.library.runs import list_run_names

_AUTHOR = "rollreel demo"
_LAST_STEPS = 30
_NOTE = "The last steps before the failure. A note like this can mark any step or range."
_OPENING = """\
Each figure here is a link alone on a line: choose **Edit** to see them. \
**Add to report** on an episode, the gallery or a diff adds more.

{draft}

## A closer look

The end of the longest failure that was filmed:

{clip}"""


def write_up(library: Library, run: str) -> None:
    is_written = any(report.author == _AUTHOR for report in list_reports(library))
    if is_written or run not in list_run_names(library).values():
        return
    failures = find_page(library, Query.of(run=run, outcome="failure", sort="-length")).episodes
    if not (failure := next((each for each in failures if each.views), None)):
        return
    last = failure.length or 0
    first = max(last - _LAST_STEPS, 0)
    if not failure.note_count:
        add_note(library, failure.id, _NOTE, _AUTHOR, first, last)
    draft = draft_report(library, run)
    text = _OPENING.format(draft=draft.text, clip=f"/e/{failure.id}?steps={first}-{last}")
    Desk(library).create(draft.title, text, _AUTHOR)
