"""The list of runs, and a page for each."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import RedirectResponse, Response

from rollreel import limits
from rollreel.app.api.runs import TheChoice
from rollreel.app.charts.curves import (
    LEAST_SMOOTHED_POINTS,
    LENGTH,
    RATE,
    RETURN,
    draw_curve,
    is_noisy,
    quantity_of,
)
from rollreel.app.charts.endings import draw_endings
from rollreel.app.inputs import TheLibrary
from rollreel.app.links import Links
from rollreel.app.templating import render
from rollreel.library import verdicts
from rollreel.library.curves import Axis, Point
from rollreel.library.grid import Grid
from rollreel.library.housekeeping.runs import count_loss
from rollreel.library.measures import list_measures
from rollreel.library.overviews import Choice, build_overview
from rollreel.library.run_names import map_names
from rollreel.library.runs import get_run_id, get_run_name, is_archived, list_run_names, list_runs
from rollreel.library.sides import spell_side

router = APIRouter()
_MOST_COMPARED = 9


@dataclass(frozen=True)
class View(Choice):
    """What a run page's address says."""

    smooth: bool | None = None

    @property
    def where(self) -> list[tuple[str, str]]:
        """Its filters, as a diff's parameters."""
        return [("where", str(condition)) for condition in self.conditions]

    def parameters(self, **changes: Any) -> list[tuple[str, str]]:
        view = dataclasses.replace(self, **changes)
        smooth = "" if view.smooth is None else str(int(view.smooth))
        page = "" if view.page == 1 else str(view.page)
        pairs = [("overlay", name) for name in view.overlay]
        pairs += [(name, getattr(view, name)) for name in ("env", "task", "phase", "measure", "by")]
        return [pair for pair in [*pairs, ("smooth", smooth), ("page", page)] if pair[1]]


@router.api_route("/runs", methods=["GET", "HEAD"])
def runs(request: Request, library: TheLibrary, run: str = "", archived: bool = False) -> Response:
    if run:
        rest = [each for each in request.query_params.multi_items() if each[0] != "run"]
        return RedirectResponse(Links(request)(f"/runs/{get_run_id(library, run)}", rest), 302)
    every = list_runs(library)
    shown = [each for each in every if each.archived == archived]
    others = len(every) - len(shown)
    return render(request, "runs.html", runs=shown, archived=archived, others=others)


@router.api_route("/runs/{id}/manage", methods=["GET", "HEAD"])
def manage_page(request: Request, library: TheLibrary, id: str) -> Response:
    name = get_run_name(library, id)
    return render(
        request,
        "runs/manage.html",
        id=id,
        name=name,
        former=sorted(old for old, now in map_names(library).items() if now == name != old),
        archived=is_archived(library, id),
        loss=count_loss(library, id),
    )


@router.api_route("/runs/{id}", methods=["GET", "HEAD"])
def run_page(
    request: Request, library: TheLibrary, id: str, choice: TheChoice, smooth: bool | None = None
) -> Response:
    names = map_names(library)
    missing = [name for name in dict.fromkeys(choice.overlay) if name and name not in names]
    overlay = tuple(name for name in choice.overlay if name in names)
    run = build_overview(library, id, dataclasses.replace(choice, overlay=overlay))
    url, points = Links(request), run.curves[run.name]
    is_smooth = is_noisy(points, run.axis) if smooth is None else smooth
    has_room = len(run.curves) <= limits.MAX_OVERLAID_RUNS
    asked = quantity_of(run.measure)
    if run.task_curves:
        drawn = [(task, asked, own) for task, own in run.task_curves.items()]
    else:
        quantities = dict.fromkeys([asked, RATE, RETURN, LENGTH]) if run.has_course else {}
        drawn = [(each.title, each, run.curves) for each in quantities]
    whole = [Point(1, run.score.counts.total, run.score, run.query)], Axis.whole(run.score)
    bars, bar_axis = whole if run.is_fixed else (points, run.axis)
    return render(
        request,
        "runs/page.html",
        run=run,
        missing=missing,
        archived=is_archived(library, id),
        view=dataclasses.replace(
            View(**vars(choice), smooth=smooth), overlay=tuple(run.curves)[1:]
        ),
        is_smooth=is_smooth,
        can_smooth=max(map(len, run.curves.values())) >= LEAST_SMOOTHED_POINTS,
        curves=[
            (title, each, draw_curve(each, own, run.axis, is_smooth)) for title, each, own in drawn
        ],
        measures=list_measures(library, run.query),
        endings=draw_endings(run.endings, bars, bar_axis, run.query),
        unplaced=max(run.score.counts.total - sum(each.score.counts.total for each in points), 0),
        verdicts=verdicts,
        other_runs=[
            name for name in list_run_names(library).values() if has_room and name not in run.curves
        ],
        gallery=lambda query: url("/", query.parameters()),
        side=lambda checkpoint: spell_side(run.name, checkpoint, names),
        through_training=_through_training,
    )


def _through_training(grid: Grid, seed: str) -> list[tuple[str, str]]:
    """The parameters of /compare for one seed, evenly from its first checkpoint to its last."""
    ids = [row.cells[seed].episode for row in grid.rows if seed in row.cells]
    places = [round(at * (len(ids) - 1) / (_MOST_COMPARED - 1)) for at in range(_MOST_COMPARED)]
    return [("e", id) for at, id in enumerate(ids) if at in places]
