"""Summaries and verdicts."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Request

from rollreel.app.inputs import SELECTION_PARAMETERS, Conditions, MeasureName, TheLibrary
from rollreel.library.diff_results import DiffResult
from rollreel.library.diffs import diff_sides
from rollreel.library.query import Query
from rollreel.library.reader import LibraryReader
from rollreel.library.summaries import Summary
from rollreel.library.trends import diff_run

router = APIRouter(prefix="/api", tags=["runs"])
_SIDE = "`RUN`, `RUN@CHECKPOINT` or `RUN@FIRST..LAST`."


@router.get("/summary", openapi_extra={"parameters": SELECTION_PARAMETERS})
def read_summary(
    request: Request,
    library: TheLibrary,
    by: Annotated[tuple[str, ...], fastapi.Query(description="A field or parameter.")] = (),
    measure: MeasureName = "",
) -> Summary:
    """A success rate or a mean, with its interval, for each group of a selection."""
    given = request.query_params.multi_items()
    query = Query.parse(each for each in given if each[0] not in ("by", "measure"))
    return LibraryReader(library).summarise(query, by, measure)


@router.get("/diff")
def read_diff(
    library: TheLibrary,
    a: Annotated[str, fastapi.Query(description=_SIDE, min_length=1)],
    b: Annotated[str, fastapi.Query(description="Without it, the run `a` is searched.")] = "",
    where: Conditions = (),
    measure: MeasureName = "",
) -> DiffResult:
    """Whether `b` is worse than `a`, in which tasks, and on which seeds."""
    if not b:
        return DiffResult.of(diff_run(library, a, where, measure))
    return DiffResult.of(diff_sides(library, a, b, where, measure))
