"""Runs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, Query

from rollreel.analysis.rates import Counts
from rollreel.app.inputs import Body, TheLibrary
from rollreel.errors import InputError
from rollreel.library.curves import Axis, Ending, Point
from rollreel.library.diff_results import DiffResult, Totals
from rollreel.library.grid import Cell, Row
from rollreel.library.housekeeping import runs as housekeeping
from rollreel.library.overviews import Choice, build_overview
from rollreel.library.runs import RunConfig, RunSummary, get_run_name, is_archived, list_runs

router = APIRouter(prefix="/api", tags=["runs"])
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
class RunRow:
    id: str
    name: str
    envs: list[str]
    counts: Counts
    """Of all its episodes."""
    filmed: int
    media_bytes: int
    archived: bool
    last_checkpoint: int | None
    evaluated: str
    """The checkpoint of its last evaluation, for people."""
    result: Totals
    """Of each task's last evaluation, or else of the whole run."""
    mean_return: float | None
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, run: RunSummary) -> Self:
        mean = run.result.returns.mean if run.result.returns else None
        own: dict[str, Any] = {"result": Totals.of(run.result), "mean_return": mean}
        return cls(**vars(run) | own)


@dataclass(frozen=True)
class RunList:
    runs: list[RunRow]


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
    seeds: dict[str, Cell]

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(row.checkpoint, row.cells)


@dataclass(frozen=True)
class RunDetail:
    id: str
    name: str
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
    reasons: list[Ending]
    grid: list[GridRow]
    seed_count: int
    latest_diff: dict[str, str] | None
    """The sides of `change`."""
    change: DiffResult | None
    """A fall anywhere on the curve, or else the last step."""
    configs: list[RunConfig]


class RunChange(Body):
    name: str | None = None
    archived: bool | None = None


@router.get("/runs")
def read_runs(library: TheLibrary, archived: bool = False) -> RunList:
    """The runs in use or else the archived ones, the one with the latest episode first."""
    return RunList([RunRow.of(run) for run in list_runs(library) if run.archived == archived])


@router.get("/runs/{id}")
def read_run(library: TheLibrary, id: str, choice: TheChoice) -> RunDetail:
    """What the run's page shows: its verdict, curves, reasons, grid of seeds and configs."""
    run = build_overview(library, id, choice)
    return RunDetail(
        id=run.id,
        name=run.name,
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


@router.patch("/runs/{id}", status_code=204)
def change_run(library: TheLibrary, id: str, body: RunChange) -> None:
    """Rename or archive a run. A former name keeps working, so no other run can take it."""
    get_run_name(library, id)
    if body.name is not None:
        housekeeping.rename_run(library, id, body.name)
    if body.archived is not None:
        housekeeping.set_archived(library, id, body.archived)


@router.get("/runs/{id}/loss")
def read_loss(library: TheLibrary, id: str) -> housekeeping.Loss:
    """What deleting the run would lose."""
    return housekeeping.count_loss(library, id)


@router.delete("/runs/{id}", status_code=204)
def delete_run(
    library: TheLibrary, id: str, confirm: Annotated[str, Query(description="Its name.")] = ""
) -> None:
    """Delete a run with its episodes, videos, notes and jobs. This cannot be undone."""
    if confirm.strip() != (name := get_run_name(library, id)).strip():
        raise InputError(f"Nothing was deleted. To confirm, give the run's name, {name!r}.")
    housekeeping.delete_run(library, id, wait=False)


def _list_points(curves: dict[str, list[Point]]) -> dict[str, list[CurvePoint]]:
    return {name: list(map(CurvePoint.of, points)) for name, points in curves.items()}
