"""Whether the server is well."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter

from rollreel.app.inputs import TheLibrary
from rollreel.library.episodes import find_page
from rollreel.library.query import Query

router = APIRouter(tags=["server"])


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]


@router.get("/healthz")
def read_health(library: TheLibrary) -> Health:
    """200 while the database answers, else 503."""
    find_page(library, Query(limit=0))
    return Health("ok")
