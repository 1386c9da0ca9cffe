"""Runs."""

from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import APIRouter, Query

from rollreel.analysis.rates import Counts, Spread
from rollreel.app.inputs import Body, TheLibrary
from rollreel.errors import InputError
from rollreel.library.curves import Axis, Ending, Point
from rollreel.library.grid import Cell, Row
from rollreel.library.housekeeping import runs as housekeeping
from rollreel.library.overviews import build_overview
from rollreel.library.runs import RunConfig, RunSummary, get_run_name, is_archived, list_runs
from rollreel.library.scores import Score

router = APIRouter(prefix="/api", tags=["runs"])
Overlay = Annotated[tuple[str, ...], Query(description="Other runs, by name, for the same axis.")]
SeedPage = Annotated[int, Query(description="Which page of the grid's seeds.", ge=1)]


@dataclass(frozen=True)
class RunList:
    runs: list[RunSummary]


@dataclass(frozen=True)
class Totals:
    counts: Counts
    rate: float | None
    interval: tuple[float, float] | None
    returns: Spread | None
    lengths: Spread | None

    @classmethod
    def of(cls, score: Score) -> Self:
        counts = score.counts
        return cls(counts, counts.rate, counts.interval, score.returns, score.lengths)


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
        return cls(row.score.checkpoint, row.cells)


@dataclass(frozen=True)
class RunDetail:
    id: str
    name: str
    archived: bool
    envs: list[str]
    totals: Totals
    axis: Axis
    curves: dict[str, list[CurvePoint]]
    reasons: list[Ending]
    grid: list[GridRow]
    seed_count: int
    latest_diff: dict[str, str] | None
    """The parameters for /api/diff."""
    configs: list[RunConfig]


class RunChange(Body):
    name: str | None = None
    archived: bool | None = None


@router.get("/runs")
def read_runs(library: TheLibrary, archived: bool = False) -> RunList:
    """The runs in use or else the archived ones, the one with the latest episode first."""
    return RunList([run for run in list_runs(library) if run.archived == archived])


@router.get("/runs/{id}")
def read_run(
    library: TheLibrary, id: str, overlay: Overlay = (), env: str = "", page: SeedPage = 1
) -> RunDetail:
    """What the run's page shows: its curves, reasons, grid of seeds and configs."""
    run = build_overview(library, id, overlay, env, page)
    return RunDetail(
        id=run.id,
        name=run.name,
        archived=is_archived(library, id),
        envs=run.envs,
        totals=Totals.of(run.score),
        axis=run.axis,
        curves={name: [CurvePoint.of(each) for each in own] for name, own in run.curves.items()},
        reasons=run.endings,
        grid=[GridRow.of(row) for row in run.grid.rows] if run.grid else [],
        seed_count=run.grid.seed_count if run.grid else 0,
        latest_diff={"a": run.change.a.name, "b": run.change.b.name} if run.change else None,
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
