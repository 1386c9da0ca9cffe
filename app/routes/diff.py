"""Summaries, and what broke or was fixed between two checkpoints or runs."""

from typing import Annotated

import fastapi
from fastapi import Request, Response
from starlette.responses import RedirectResponse

from rollreel.app.downloads import TableFormat, send_table
from rollreel.app.links import Links
from rollreel.app.progress import show_progress
from rollreel.app.routes import SELECTION_PARAMETERS, Conditions, MeasureName, Router, TheLibrary
from rollreel.app.templating import render
from rollreel.errors import InputError, NotFoundError
from rollreel.library.query import Query
from rollreel.library.stats import verdicts
from rollreel.library.stats.diffs import find_diff, names_groups
from rollreel.library.stats.experiments import ExperimentQuery
from rollreel.library.stats.sides import suggest_sides
from rollreel.library.stats.summaries import Summary, list_measures, summarise
from rollreel.library.stats.verdicts import DiffResult

api = Router("/api", read="viewer", tag="runs")
pages = Router(read="viewer")

_SIDE = "`RUN`, `RUN@CHECKPOINT`, `RUN@FIRST..LAST`, `group=NAME` or `config.KEY=VALUE`."
_MOST_ROWS = 500


@api.get("/summary", openapi_extra={"parameters": SELECTION_PARAMETERS})
def read_summary(
    request: Request,
    library: TheLibrary,
    by: Annotated[
        tuple[str, ...], fastapi.Query(description="A field, parameter or `config.KEY`.")
    ] = (),
    measure: MeasureName = "",
) -> Summary:
    """A success rate or a mean, with its interval, for each group of a selection."""
    given = request.query_params.multi_items()
    query = Query.parse(each for each in given if each[0] not in ("by", "measure"))
    return summarise(library, query, by, measure)


@api.get("/diff")
def read_diff(
    library: TheLibrary,
    a: Annotated[str, fastapi.Query(description=_SIDE, min_length=1)],
    b: Annotated[str, fastapi.Query(description="Without it, the run `a` is searched.")] = "",
    where: Conditions = (),
    measure: MeasureName = "",
) -> DiffResult:
    """Whether `b` is worse than `a`, in which tasks, and on which seeds."""
    return DiffResult.of(find_diff(library, a, b or None, where, measure))


@api.get("/diff/table.{format}", response_class=Response)
def read_diff_table(
    library: TheLibrary,
    format: TableFormat,
    a: Annotated[str, fastapi.Query(description=_SIDE, min_length=1)],
    b: str = "",
    where: Conditions = (),
    measure: MeasureName = "",
) -> Response:
    """The diff's table of tasks."""
    found = find_diff(library, a, b or None, where, measure)
    return send_table(verdicts.tabulate_tasks(found), f"diff {found.a.name} {found.b.name}", format)


@pages.page("/diff")
def diff(
    request: Request,
    library: TheLibrary,
    a: str = "",
    b: str = "",
    where: Conditions = (),
    measure: str = "",
) -> Response:
    if a and b and names_groups(library, a, b):
        choice = ExperimentQuery(side=(a, b), where=where, measure=measure)
        return RedirectResponse(Links(request)("/groups", choice.parameters()), 302)
    if a and (progress := show_progress(request, library, (a, b))):
        return progress
    found, problem, status = None, None, 200
    try:
        found = find_diff(library, a, b or None, where, measure) if a else None
    except (InputError, NotFoundError) as error:
        # On the form, so that what was typed stays.
        problem, status = str(error), 404 if isinstance(error, NotFoundError) else 400
    runs = Query(run=(found.a.run, found.b.run) if found else ())
    return render(
        request,
        "diff/page.html",
        status,
        diff=found,
        problem=problem,
        a=a,
        b=b,
        where=", ".join(filter(None, where)),
        measure=measure or "success",
        measures=list_measures(library, runs),
        suggestions=suggest_sides(library, a, b),
        verdicts=verdicts,
        most_rows=_MOST_ROWS,
    )
