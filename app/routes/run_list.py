"""The list of runs, as the experiments page and as JSON."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Annotated, Any

import fastapi
from fastapi import Request, Response
from starlette.responses import RedirectResponse

from rollreel.app.charts import draw_trend
from rollreel.app.links import Links
from rollreel.app.routes import Router, TheLibrary
from rollreel.app.templating import render
from rollreel.core.config import GROUP, PREFIX
from rollreel.core.episode import ID_PATTERN
from rollreel.core.parsing import Condition
from rollreel.errors import InputError
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_values import list_differing
from rollreel.library.runs import get_run_id
from rollreel.library.stats import run_lists
from rollreel.library.stats.experiments import ExperimentQuery
from rollreel.library.stats.run_lists import RunList, RunQuery, RunRow, RunSummary
from rollreel.library.stats.totals import list_mixed_runs

api = Router("/api", read="viewer", tag="runs")
pages = Router(read="viewer")

RUNS_PER_PAGE = 50
_MOST_COLUMNS = 6
_LAST_PAGE = 10**7

Search = Annotated[str, fastapi.Query(description="Words in a name, a group or a config value.")]
RunConditions = Annotated[
    tuple[str, ...], fastapi.Query(description="`config.lr<0.01`, `group=a`.")
]
Sort = Annotated[
    str,
    fastapi.Query(description="date, name, success, return, episodes, disk, group or config.KEY."),
]


@api.get("/runs")
def read_runs(
    library: TheLibrary,
    archived: bool = False,
    q: Search = "",
    where: RunConditions = (),
    sort: Sort = "-date",
    limit: Annotated[
        int | None, fastapi.Query(ge=0, le=10**9, description="By default all.")
    ] = None,
    offset: Annotated[int, fastapi.Query(ge=0, le=10**9)] = 0,
) -> RunList:
    """The runs in use or else the archived ones, by default the latest first."""
    query = RunQuery.of(q, where, (), sort, archived)
    found = run_lists.list_runs(library, query, limit, offset)
    return RunList(list(map(RunRow.of, found)), run_lists.count_runs(library, query))


@dataclass(frozen=True)
class RunListView:
    """What the page's address says."""

    q: str
    where: tuple[str, ...]
    by: tuple[str, ...]
    sort: str
    archived: bool
    page: int

    def parameters(self, **changes: Any) -> list[tuple[str, str]]:
        """Any change but that of the page leads to the first page."""
        view = dataclasses.replace(dataclasses.replace(self, page=1), **changes)
        pairs = [("q", view.q), *(("where", each) for each in view.where)]
        pairs += [*(("by", key) for key in view.by), ("sort", view.sort)]
        pairs += [("archived", "1" * view.archived), ("page", str(view.page) * (view.page > 1))]
        return [pair for pair in pairs if pair[1]]


@dataclass(frozen=True)
class Section:
    """This page's part of a group."""

    conditions: list[Condition]
    size: int
    runs: list[RunSummary]


@pages.page("/runs")
def runs_page(
    request: Request,
    library: TheLibrary,
    run: str = "",
    q: str = "",
    where: RunConditions = (),
    by: Annotated[tuple[str, ...], fastapi.Query()] = (),
    sort: str = "",
    archived: bool = False,
    page: Annotated[int, fastapi.Query(ge=1, le=_LAST_PAGE)] = 1,
) -> Response:
    if run:
        rest = [each for each in request.query_params.multi_items() if each[0] != "run"]
        return RedirectResponse(Links(request)(f"/runs/{get_run_id(library, run)}", rest), 302)
    view = RunListView(q, where, tuple(dict.fromkeys(filter(None, by))), sort, archived, page)
    problem = None
    try:
        query = RunQuery.of(q, where, by, sort, archived)
        shown, total, view = _load_page(library, query, view)
    except InputError as error:  # with the box as it was typed, above all the runs
        problem, query = str(error), RunQuery(archived=archived)
        shown, total, view = _load_page(library, query, RunListView(q, (), (), "", archived, 1))
    differing = list_differing([each.values for each in shown])
    named = [query.sort.removeprefix("-"), *(each.field for each in query.where)]
    fields = dict.fromkeys([*(f for f in named if f.startswith(PREFIX)), *_rank(differing, shown)])
    columns = [each for each in fields if each not in query.by]
    return render(
        request,
        "runs/list.html",
        400 if problem else 200,
        view=view,
        query=query,
        problem=problem,
        passed_over=[] if archived else list_mixed_runs(library, Query(where=query.where)),
        sections=_list_sections(library, query, shown),
        total=total,
        first=(view.page - 1) * RUNS_PER_PAGE,
        shown=len(shown),
        media_bytes=run_lists.sum_media(library, query),
        others=run_lists.count_runs(library, RunQuery(archived=not archived)),
        columns=columns[:_MOST_COLUMNS],
        hidden=columns[_MOST_COLUMNS:],
        keys=columns,
        compared=_list_compared(query, shown, total),
        trend_of=lambda run: run_lists.recall_trend(library, run),
        draw_trend=draw_trend,
    )


@pages.get("/trends")
def trends(
    request: Request,
    library: TheLibrary,
    id: Annotated[list[str], fastapi.Query(default_factory=list, max_length=RUNS_PER_PAGE)],
) -> Response:
    """What the page loads later, since each run's curve is searched for a fall."""
    runs = run_lists.get_runs(library, list(filter(ID_PATTERN.fullmatch, id)))
    found = [(run, run_lists.find_trend(library, run)) for run in runs]
    return render(request, "runs/trends.html", trends=found, draw_trend=draw_trend)


def _load_page(
    library: Library, query: RunQuery, view: RunListView
) -> tuple[list[RunSummary], int, RunListView]:
    """A page past the end, as after archiving, is the last."""
    total = run_lists.count_runs(library, query)
    page = min(view.page, max(-(-total // RUNS_PER_PAGE), 1))
    shown = run_lists.list_runs(library, query, RUNS_PER_PAGE, (page - 1) * RUNS_PER_PAGE)
    return shown, total, dataclasses.replace(view, page=page)


def _rank(fields: list[str], runs: list[RunSummary]) -> list[str]:
    """Settings first: keys with a few values, and not with each run's own, as paths have."""

    def rank(field: str) -> tuple[bool, bool, bool, int]:
        texts = [text for run in runs if (text := run.text_of(field)) is not None]
        return field != GROUP, len(set(texts)) == 1, len(set(texts)) == len(texts), -len(texts)

    return sorted(fields, key=rank)


def _list_compared(query: RunQuery, shown: list[RunSummary], total: int) -> list[tuple[str, str]]:
    """The parameters of /groups. It knows no search, so the runs that one found are named."""
    is_named = bool(query.search or query.archived)
    if not query.by or (is_named and total > len(shown)):
        return []
    names = tuple(run.name for run in shown if is_named)
    return ExperimentQuery(by=query.by, run=names, where=tuple(map(str, query.where))).parameters()


def _list_sections(library: Library, query: RunQuery, runs: list[RunSummary]) -> list[Section]:
    def name(run: RunSummary) -> list[Condition]:
        return [Condition(key, "=", run.text_of(key)) for key in query.by]

    def count(conditions: list[Condition]) -> int:
        own = dataclasses.replace(query, where=(*query.where, *conditions))
        return run_lists.count_runs(library, own) if conditions else 0

    return [Section(own, count(own), list(same)) for own, same in itertools.groupby(runs, name)]
