"""Addresses of the gallery, saved under a name for the whole team."""

import dataclasses
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from rollreel.core.episode import new_id
from rollreel.core.values import check_line
from rollreel.errors import ConflictError, NotFoundError
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.tables import saved_views


@dataclass(frozen=True)
class SavedView:
    """`parameters` is the gallery's query string."""

    id: str
    name: str
    parameters: str
    author: str
    created_at: datetime


def list_views(library: Library) -> list[SavedView]:
    with library.database.read() as connection:
        views = [SavedView(**row._mapping) for row in connection.execute(sa.select(saved_views))]
    return sorted(views, key=lambda view: view.name.casefold())


def save_view(library: Library, name: str, parameters: str, author: str) -> SavedView:
    """The same view, sent again by its author, is stored once."""
    name = check_line("A view's name", name)
    view = SavedView(new_id(), name, parameters, author, datetime.now(UTC))
    with library.database.write() as connection:
        connection.execute(library.database.insert_new(saved_views), dataclasses.asdict(view))
        named = connection.execute(sa.select(saved_views).where(saved_views.c.name == name)).one()
    if (named.parameters, named.author) != (parameters, author):
        raise ConflictError(f"A view is named {name!r} already. Delete it or use another name.")
    return SavedView(**named._mapping)


def delete_view(library: Library, view_id: str) -> None:
    deletion = saved_views.delete().where(has_id(saved_views, view_id))
    with library.database.write() as connection:
        if not connection.execute(deletion).rowcount:
            raise NotFoundError(f"There is no view {view_id[:60]!r}. It may have been deleted.")
