"""What broke and what was fixed between two checkpoints or runs."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.inputs import TheLibrary
from rollreel.app.templating import render
from rollreel.errors import InputError, NotFoundError
from rollreel.library.diffs import diff_sides
from rollreel.library.sides import suggest_sides

router = APIRouter()
_MOST_ROWS = 500


@router.api_route("/diff", methods=["GET", "HEAD"])
def diff(request: Request, library: TheLibrary, a: str = "", b: str = "") -> Response:
    found, problem, status = None, None, 200
    try:
        found = diff_sides(library, a, b) if a and b else None
    except (InputError, NotFoundError) as error:
        # On the form, so that what was typed stays.
        problem, status = str(error), 404 if isinstance(error, NotFoundError) else 400
    form = {"a": a, "b": b, "problem": problem, "suggestions": suggest_sides(library, a, b)}
    return render(request, "diff/page.html", status, diff=found, most_rows=_MOST_ROWS, **form)
