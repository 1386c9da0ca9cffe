"""One run: its page, its JSON, its charts as files, and managing it."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import urlencode

from fastapi import Depends, Query, Request, Response

from rollreel import limits
from rollreel.app import downloads
from rollreel.app.charts import (
    LEAST_SMOOTHED_POINTS,
    LENGTH,
    RATE,
    RETURN,
    Bars,
    Curve,
    Quantity,
    draw_curve,
    draw_endings,
    is_noisy,
    quantity_of,
)
from rollreel.app.links import Links
from rollreel.app.reports.figures import HEADINGS, spell_score
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.templating import render
from rollreel.core.config import GROUP
from rollreel.core.parsing import Condition
from rollreel.core.values import check_group
from rollreel.errors import InputError
from rollreel.library.judging.judgements import list_judgements
from rollreel.library.judging.previews import count_rules
from rollreel.library.maintenance import runs
from rollreel.library.runs import (
    RunConfig,
    get_group,
    get_run_name,
    is_archived,
    list_run_names,
    map_names,
)
from rollreel.library.stats import verdicts
from rollreel.library.stats.curves import Axis, EndingCounts, Grid, GridCell, GridLine, Point
from rollreel.library.stats.overviews import Choice, Overview, build_overview
from rollreel.library.stats.sides import spell_side
from rollreel.library.stats.summaries import list_measures
from rollreel.library.stats.verdicts import DiffResult, Totals

api = Router("/api", read="viewer", write="member", tag="runs")
deleting_api = Router("/api", read="member", write="admin", tag="runs")
pages = Router(read="viewer")
member_pages = Router(read="member")

_MOST_COMPARED = 9

Overlay = Annotated[tuple[str, ...], Query(description="Other runs, by name, for the same axis.")]
SeedPage = Annotated[int, Query(description="Which page of the grid's seeds.", ge=1)]


def _choose(
    overlay: Overlay = (),
    env: str = "",
    task: str = "",
    phase: Annotated[str, Query(description="`train` for what is no evaluation.")] = "",
    measure: Annotated[str, Query(description="A metric for the curves.")] = "",
    by: Annotated[str, Query(description="`task` for each one's curves.")] = "",
    page: SeedPage = 1,
) -> Choice:
    return Choice(overlay, env, task, phase, measure, by, page)


TheChoice = Annotated[Choice, Depends(_choose)]


@dataclass(frozen=True)
class CurvePoint:
    first: int
    last: int
    totals: Totals
    selection: str
    """The query string that selects its episodes."""

    @classmethod
    def of(cls, point: Point) -> Self:
        return cls(point.first, point.last, Totals.of(point.score), str(point.query))


@dataclass(frozen=True)
class GridRow:
    checkpoint: int | None
    seeds: dict[str, GridCell]

    @classmethod
    def of(cls, row: GridLine) -> Self:
        return cls(row.checkpoint, row.cells)


@dataclass(frozen=True)
class RunDetail:
    id: str
    name: str
    group: str | None
    archived: bool
    envs: list[str]
    tasks: list[str]
    totals: Totals
    evaluated: str
    result: Totals
    """Of each task's last evaluation, or else of the whole run."""
    axis: Axis
    curves: dict[str, list[CurvePoint]]
    task_curves: dict[str, dict[str, list[CurvePoint]]]
    reasons: list[EndingCounts]
    grid: list[GridRow]
    seed_count: int
    latest_diff: dict[str, str] | None
    """The sides of `change`."""
    change: DiffResult | None
    """A fall anywhere on the curve, or else the last step."""
    configs: list[RunConfig]


class RunChange(Body):
    name: str | None = None
    group: str | None = None
    """Null or empty takes the run out of its group."""
    archived: bool | None = None


@api.get("/runs/{id}")
def read_run(library: TheLibrary, id: str, choice: TheChoice) -> RunDetail:
    """What the run's page shows: its verdict, curves, reasons, grid of seeds and configs."""
    run = build_overview(library, id, choice)
    return RunDetail(
        id=run.id,
        name=run.name,
        group=get_group(library, id),
        archived=is_archived(library, id),
        envs=run.envs,
        tasks=run.tasks,
        totals=Totals.of(run.score),
        evaluated=run.evaluated,
        result=Totals.of(run.result),
        axis=run.axis,
        curves=_list_points(run.curves),
        task_curves={task: _list_points(own) for task, own in run.task_curves.items()},
        reasons=run.endings,
        grid=[GridRow.of(row) for row in run.grid.rows] if run.grid else [],
        seed_count=run.grid.seed_count if run.grid else 0,
        latest_diff={"a": run.change.a.name, "b": run.change.b.name} if run.change else None,
        change=DiffResult.of(run.change) if run.change else None,
        configs=run.configs,
    )


@api.patch("/runs/{id}", status_code=204)
def change_run(library: TheLibrary, id: str, body: RunChange) -> None:
    """Rename, group or archive a run. A former name keeps working, so no other run can take it."""
    get_run_name(library, id)
    group = check_group((body.group or "").strip() or None)  # before anything is changed
    if body.name is not None:
        runs.rename_run(library, id, body.name)
    if "group" in body.model_fields_set:
        runs.set_group(library, id, group)
    if body.archived is not None:
        runs.set_archived(library, id, body.archived)


@deleting_api.get("/runs/{id}/loss")
def read_loss(library: TheLibrary, id: str) -> runs.DeletionSummary:
    """What deleting the run would lose."""
    return runs.count_loss(library, id)


@deleting_api.delete("/runs/{id}", status_code=204)
def delete_run(
    library: TheLibrary, id: str, confirm: Annotated[str, Query(description="Its name.")] = ""
) -> None:
    """Delete a run with its episodes, videos, notes and jobs. This cannot be undone."""
    if confirm.strip() != (name := get_run_name(library, id)).strip():
        raise InputError(f"Nothing was deleted. To confirm, give the run's name, {name!r}.")
    runs.delete_run(library, id, wait=False)


def _list_points(curves: dict[str, list[Point]]) -> dict[str, list[CurvePoint]]:
    return {name: list(map(CurvePoint.of, points)) for name, points in curves.items()}


@dataclass(frozen=True)
class RunView(Choice):
    """What a run page's address says."""

    smooth: bool | None = None

    @property
    def where(self) -> list[tuple[str, str]]:
        """Its filters, as a diff's parameters."""
        return [("where", str(condition)) for condition in self.conditions]

    def select(self, run: str) -> str:
        """The query string of the run's episodes that its filters leave."""
        return urlencode([("run", run), *self.where])

    def parameters(self, **changes: Any) -> list[tuple[str, str]]:
        view = dataclasses.replace(self, **changes)
        smooth = "" if view.smooth is None else str(int(view.smooth))
        page = "" if view.page == 1 else str(view.page)
        pairs = [("overlay", name) for name in view.overlay]
        pairs += [(name, getattr(view, name)) for name in ("env", "task", "phase", "measure", "by")]
        return [pair for pair in [*pairs, ("smooth", smooth), ("page", page)] if pair[1]]


@member_pages.page("/runs/{id}/manage")
def manage_page(request: Request, library: TheLibrary, id: str) -> Response:
    name = get_run_name(library, id)
    return render(
        request,
        "runs/manage.html",
        id=id,
        name=name,
        former=sorted(old for old, now in map_names(library).items() if now == name != old),
        group=get_group(library, id),
        archived=is_archived(library, id),
        loss=runs.count_loss(library, id),
    )


@pages.page("/runs/{id}")
def run_page(
    request: Request, library: TheLibrary, id: str, choice: TheChoice, smooth: bool | None = None
) -> Response:
    names = map_names(library)
    missing = [name for name in dict.fromkeys(choice.overlay) if name and name not in names]
    overlay = tuple(name for name in choice.overlay if name in names)
    run = build_overview(library, id, dataclasses.replace(choice, overlay=overlay))
    url, points = Links(request), run.curves[run.name]
    is_smooth = _is_smooth(run, smooth)
    judgements = list_judgements(library, id)
    is_judged = any(each.metric is None and each.state != "undone" for each in judgements)
    has_room = len(run.curves) <= limits.MAX_OVERLAID_RUNS
    return render(
        request,
        "runs/page.html",
        run=run,
        missing=missing,
        archived=is_archived(library, id),
        view=dataclasses.replace(
            RunView(**vars(choice), smooth=smooth), overlay=tuple(run.curves)[1:]
        ),
        is_smooth=is_smooth,
        can_smooth=max(map(len, run.curves.values())) >= LEAST_SMOOTHED_POINTS,
        curves=_draw_curves(run, is_smooth),
        group=get_group(library, id),
        measures=list_measures(library, run.query),
        endings=_draw_reasons(run),
        unplaced=max(run.score.counts.total - sum(each.score.counts.total for each in points), 0),
        verdicts=verdicts,
        judgements=judgements,
        rules=count_rules(library, run.query) if is_judged else {},
        in_group=lambda name: Condition(GROUP, "=", name),
        other_runs=[
            name for name in list_run_names(library).values() if has_room and name not in run.curves
        ],
        gallery=lambda query: url("/", query.parameters()),
        side=lambda checkpoint: spell_side(run.name, checkpoint, names),
        through_training=_through_training,
    )


@api.get("/runs/{id}/chart.{format}", response_class=Response)
def read_run_chart(
    library: TheLibrary,
    id: str,
    format: downloads.ChartFormat,
    choice: TheChoice,
    title: Annotated[str, Query(description="As on the page. By default the first.")] = "",
    reasons: Annotated[bool, Query(description="The bars of reasons instead.")] = False,
    smooth: bool | None = None,
) -> Response:
    """One of the charts of the run's page."""
    run = build_overview(library, id, choice)
    curves = _draw_curves(run, _is_smooth(run, smooth))
    chosen = (dataclasses.replace(c, title=own) for own, _, c in curves if c and title in ("", own))
    return downloads.send_chart(
        _draw_reasons(run) if reasons else next(chosen, None), run.name, format
    )


@api.get("/runs/{id}/table.{format}", response_class=Response)
def read_run_table(
    library: TheLibrary, id: str, format: downloads.TableFormat, choice: TheChoice
) -> Response:
    """Each task at the run's last evaluation."""
    run = build_overview(library, id, choice)
    tasks = [(each.key["task"] or "No task", each.score) for each in run.task_results]
    rows = [[name, *spell_score(s, run.measure)] for name, s in tasks or [(run.name, run.result)]]
    headings = ["Task", *HEADINGS[:-1], run.measure.value_name.capitalize()]
    return downloads.send_table([headings, *rows], f"{run.name} tasks", format)


def _is_smooth(run: Overview, asked: bool | None) -> bool:
    return is_noisy(run.curves[run.name], run.axis) if asked is None else asked


def _draw_curves(run: Overview, is_smooth: bool) -> list[tuple[str, Quantity, Curve | None]]:
    asked = quantity_of(run.measure)
    if run.task_curves:
        drawn = [(task, asked, own) for task, own in run.task_curves.items()]
    else:
        quantities = dict.fromkeys([asked, RATE, RETURN, LENGTH]) if run.has_curves else {}
        drawn = [(each.title, each, run.curves) for each in quantities]
    return [(title, each, draw_curve(each, own, run.axis, is_smooth)) for title, each, own in drawn]


def _draw_reasons(run: Overview) -> Bars | None:
    whole = [Point(1, run.score.counts.total, run.score, run.query)], Axis.whole(run.score)
    points, axis = whole if run.is_fixed else (run.curves[run.name], run.axis)
    return draw_endings(run.endings, points, axis, run.query)


def _through_training(grid: Grid, seed: str) -> list[tuple[str, str]]:
    """The parameters of /compare for one seed, evenly from its first checkpoint to its last."""
    ids = [row.cells[seed].episode for row in grid.rows if seed in row.cells]
    places = [round(at * (len(ids) - 1) / (_MOST_COMPARED - 1)) for at in range(_MOST_COMPARED)]
    return [("e", id) for at, id in enumerate(ids) if at in places]
