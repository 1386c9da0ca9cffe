"""Runs."""

from dataclasses import dataclass

from fastapi import APIRouter

from rollreel.app.inputs import TheLibrary
from rollreel.library.runs import RunSummary, list_runs

router = APIRouter(prefix="/api", tags=["runs"])


@dataclass(frozen=True)
class RunList:
    runs: list[RunSummary]


@router.get("/runs")
def read_runs(library: TheLibrary) -> RunList:
    """Every run, the one with the latest episode first."""
    return RunList(list_runs(library))
