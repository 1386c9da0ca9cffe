"""The list of runs."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from rollreel.app.inputs import TheLibrary
from rollreel.app.templating import render
from rollreel.library.runs import list_runs

router = APIRouter()


@router.api_route("/runs", methods=["GET", "HEAD"])
def runs(request: Request, library: TheLibrary) -> Response:
    return render(request, "runs.html", runs=list_runs(library))
