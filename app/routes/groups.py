"""Groups of runs beside each other: the page, its files, and its typical episodes."""

from typing import Annotated

import fastapi
from fastapi import Depends, Request, Response
from starlette.responses import RedirectResponse

from rollreel.app import downloads
from rollreel.app.charts import draw_experiment
from rollreel.app.downloads import ChartFormat, TableFormat
from rollreel.app.links import Links
from rollreel.app.progress import show_progress
from rollreel.app.routes import Conditions, MeasureName, Router, TheLibrary
from rollreel.app.templating import render
from rollreel.errors import InputError, NotFoundError
from rollreel.library.query import Query
from rollreel.library.stats import totals, verdicts
from rollreel.library.stats.experiments import ExperimentQuery, build_experiment, find_typical
from rollreel.library.stats.summaries import list_measures

api = Router("/api/groups", read="viewer", tag="runs")
pages = Router("/groups", read="viewer")

_MOST_ROWS = 200


def _texts(description: str) -> object:
    return fastapi.Query(description=description)


def _choose(
    request: Request,
    side: Annotated[tuple[str, ...], _texts("A group: `group=NAME`, `config.lr=0.001`.")] = (),
    by: Annotated[tuple[str, ...], _texts("Or split the runs: `group`, `config.lr`.")] = (),
    run: Annotated[tuple[str, ...], _texts("Split only these runs.")] = (),
    where: Conditions = (),
    measure: MeasureName = "",
    baseline: Annotated[str, _texts("One of the groups, as a side. By default the first.")] = "",
) -> ExperimentQuery:
    """The arguments are for the schema. A report's frozen link is parsed the same way."""
    return ExperimentQuery.parse(request.query_params.multi_items())


TheChoice = Annotated[ExperimentQuery, Depends(_choose)]


@api.get("/chart.{format}", response_class=Response)
def read_group_chart(
    library: TheLibrary,
    choice: TheChoice,
    format: ChartFormat,
    task: Annotated[str, _texts("By default all that the groups share.")] = "",
) -> Response:
    """The curves of groups of runs."""
    charts = draw_experiment(build_experiment(library, choice))
    chosen = (each for each in charts if not task or each.title == task)
    return downloads.send_chart(next(chosen, None), "groups", format)


@api.get("/table.{format}", response_class=Response)
def read_group_table(library: TheLibrary, choice: TheChoice, format: TableFormat) -> Response:
    """Tasks by groups, at each run's last evaluation."""
    found = build_experiment(library, choice)
    table, numbers = downloads.tabulate_groups(found), downloads.list_group_numbers(found)
    return downloads.send_table(table, f"groups {found.measure.name}", format, numbers)


@pages.page("")
def groups_page(request: Request, library: TheLibrary, choice: TheChoice) -> Response:
    if len(choice.run) == 2 and not (choice.by or choice.side):
        b, a = choice.run  # the list has the latest first
        return RedirectResponse(Links(request)("/diff", a=a, b=b), 302)
    if progress := show_progress(request, library, choice.side):
        return progress
    found, problem, status = None, None, 200
    try:
        found = build_experiment(library, choice)
    except (InputError, NotFoundError) as error:
        # On the form, so that what was typed stays.
        problem, status = str(error), 404 if isinstance(error, NotFoundError) else 400
    members = [name for group in found.groups for name in group.names] if found else []
    return render(
        request,
        "groups.html",
        status,
        choice=choice,
        found=found,
        problem=problem,
        charts=draw_experiment(found) if found else [],
        keys=totals.list_run_fields(library, Query(run=choice.run if found else ())),
        measures=list_measures(library, Query(run=tuple(members))),
        verdicts=verdicts,
        describe_table=downloads.describe_table,
        most_rows=_MOST_ROWS,
    )


@pages.get("/typical")
def typical(request: Request, library: TheLibrary, choice: TheChoice, task: str = "") -> Response:
    url, ids = Links(request), find_typical(library, choice, task or None)
    address = url("/compare", [("e", id) for id in ids]) if len(ids) > 1 else url(f"/e/{ids[0]}")
    return RedirectResponse(address, 302)
