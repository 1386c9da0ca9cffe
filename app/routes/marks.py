"""Marks, pins and notes on episodes, their author, and saved views."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Request, Response
from pydantic import Field

from rollreel import limits
from rollreel.app.gallery.filters import State
from rollreel.app.routes import Body, Router, TheLibrary
from rollreel.app.templating import render
from rollreel.app.visitors import KnownAuthor, TheAuthor, remember_author
from rollreel.core.episode import Result
from rollreel.errors import InputError
from rollreel.library.episodes import check_query, get_episode
from rollreel.library.judging.judgements import list_episode_judgements
from rollreel.library.records import EpisodeRecord
from rollreel.library.review import marks, notes, saved_views
from rollreel.library.review.notes import Note
from rollreel.library.review.saved_views import SavedView

api = Router("/api", read="viewer", write="member", tag="review")
pages = Router(read="viewer")

Tags = Annotated[tuple[str, ...], Field(max_length=limits.MAX_FILTERS)]


class NewAuthor(Body):
    name: str


@dataclass(frozen=True)
class Author:
    name: str | None


class Marks(Body):
    """What is left out stays as it is. `outcome`, with or without `reason`, is a correction."""

    add_tags: Tags = ()
    remove_tags: Tags = ()
    starred: bool | None = None
    reviewed: bool | None = None
    outcome: Result | None = None
    reason: str | None = None
    remove_correction: bool = False

    def change(self) -> marks.Change:
        return marks.Change(**self.model_dump(include=set(Marks.model_fields)))


class BulkMarks(Marks):
    """For the ids in `episodes`, or all of `selection`, a query string: `run=a&outcome=failure`."""

    episodes: Annotated[list[str], Field(max_length=limits.MAX_TICKED)] | None = None
    selection: str | None = None


@dataclass(frozen=True)
class Marked:
    episodes: int


class Pins(Body):
    episodes: Annotated[list[str], Field(max_length=limits.MAX_TICKED)]
    pinned: bool = True


class NewNote(Body):
    """Choose an `id`, 12 random characters of a-z and 2-7, and a note sent twice is stored once."""

    text: str
    id: str | None = None
    first_step: int | None = None
    last_step: int | None = None


class NoteEdit(Body):
    """If both steps are left out, they stay as they are."""

    text: str
    version: int
    first_step: int | None = None
    last_step: int | None = None


class Resolution(Body):
    resolved: bool


class NewView(Body):
    name: str
    parameters: str


@api.get("/author")
def read_author(name: KnownAuthor) -> Author:
    """The name that this client's writes carry, from its cookie or its Rollreel-Author header."""
    return Author(name)


@api.put("/author")
def name_author(response: Response, body: NewAuthor) -> Author:
    """Keep a display name in a cookie."""
    return Author(remember_author(response, body.name))


@api.post("/episodes/{id}/marks")
def mark_episode(library: TheLibrary, author: TheAuthor, id: str, body: Marks) -> EpisodeRecord:
    """Tag, star, mark as reviewed, or correct the outcome."""
    marks.mark_episodes(library, [id], body.change(), author)
    return get_episode(library, id)


@api.post("/marks")
def mark_episodes(library: TheLibrary, author: TheAuthor, body: BulkMarks) -> Marked:
    """The same for many episodes."""
    if body.episodes is not None and body.selection is None:
        return Marked(marks.mark_episodes(library, body.episodes, body.change(), author))
    if body.selection is not None and body.episodes is None:
        query = State.read(body.selection).query
        return Marked(marks.mark_selection(library, query, body.change(), author))
    raise InputError("Give either episodes, a list of ids, or selection, a query string.")


@api.post("/pins", status_code=204)
def pin_episodes(library: TheLibrary, body: Pins) -> None:
    """Keep these episodes from being pruned or, with `pinned` false, release them."""
    marks.set_pinned(library, body.episodes, body.pinned)


@api.get("/episodes/{id}/notes")
def list_notes(library: TheLibrary, id: str) -> list[Note]:
    return notes.list_notes(library, id)


@api.post("/episodes/{id}/notes", status_code=201)
def add_note(library: TheLibrary, author: TheAuthor, id: str, body: NewNote) -> Note:
    """On the episode, on `first_step`, or on the steps from there to `last_step`."""
    return notes.add_note(library, id, body.text, author, body.first_step, body.last_step, body.id)


@api.get("/notes/{id}")
def read_note(library: TheLibrary, id: str) -> Note:
    return notes.get_note(library, id)


@api.patch("/notes/{id}")
def edit_note(library: TheLibrary, author: TheAuthor, id: str, body: NoteEdit) -> Note:
    """Answers 409, and changes nothing, unless `version` is the note's latest."""
    is_moved = body.model_fields_set & {"first_step", "last_step"}
    steps = (body.first_step, body.last_step) if is_moved else None
    return notes.edit_note(library, id, body.text, body.version, author, steps)


@api.put("/notes/{id}/resolution")
def resolve_note(library: TheLibrary, author: TheAuthor, id: str, body: Resolution) -> Note:
    return notes.resolve_note(library, id, body.resolved, author)


@api.delete("/notes/{id}", status_code=204)
def delete_note(library: TheLibrary, _: TheAuthor, id: str, version: int) -> None:
    """Answers 409, and deletes nothing, unless `version` is the note's latest."""
    notes.delete_note(library, id, version)


@api.get("/views")
def list_views(library: TheLibrary) -> list[SavedView]:
    return saved_views.list_views(library)


@api.post("/views", status_code=201)
def save_view(library: TheLibrary, author: TheAuthor, body: NewView) -> SavedView:
    """Name a query string of the gallery. Answers 409 if the name is taken."""
    state = State.read(body.parameters).select()
    check_query(library, state.query)
    return saved_views.save_view(library, body.name, urlencode(state.parameters()), author)


@api.delete("/views/{id}", status_code=204)
def delete_view(library: TheLibrary, _: TheAuthor, id: str) -> None:
    saved_views.delete_view(library, id)


@pages.get("/e/{id}/review")
def review(request: Request, library: TheLibrary, author: KnownAuthor, id: str) -> Response:
    """What the page loads after each change, and polls for other people's."""
    episode, found = get_episode(library, id), notes.list_notes(library, id)
    judged = list_episode_judgements(library, id)
    return render(
        request, "review/latest.html", episode=episode, notes=found, judged=judged, author=author
    )
