"""What broke and what was fixed between two checkpoints or runs."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.inputs import Conditions, TheLibrary
from rollreel.app.templating import render
from rollreel.errors import InputError, NotFoundError
from rollreel.library import verdicts
from rollreel.library.measures import list_measures
from rollreel.library.query import Query
from rollreel.library.reader import LibraryReader
from rollreel.library.sides import suggest_sides

router = APIRouter()
_MOST_ROWS = 500


@router.api_route("/diff", methods=["GET", "HEAD"])
def diff(
    request: Request,
    library: TheLibrary,
    a: str = "",
    b: str = "",
    where: Conditions = (),
    measure: str = "",
) -> Response:
    found, problem, status = None, None, 200
    try:
        found = LibraryReader(library).diff(a, b or None, where, measure) if a else None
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
