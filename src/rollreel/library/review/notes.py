"""Notes on an episode, on one of its steps, or on a range of them."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, new_id
from rollreel.core.values import check_text
from rollreel.errors import ConflictError, InputError, NotFoundError
from rollreel.library.database import has_id
from rollreel.library.episodes import get_episode
from rollreel.library.history import logging_changes
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord
from rollreel.library.tables import episodes, notes

_ROWS = sa.select(
    episodes.c.id.label("episode"),
    *(column for column in notes.c if column.name not in ("episode", "folded")),
).select_from(notes.join(episodes))


@dataclass(frozen=True, kw_only=True)
class Note:
    """Both steps are null for a note on the whole episode, and equal for one on a step."""

    id: str
    episode: str
    first_step: int | None
    last_step: int | None
    text: str
    author: str
    version: int
    created_at: datetime
    edited_by: str | None
    edited_at: datetime | None
    resolved_by: str | None


def list_notes(library: Library, episode_id: str) -> list[Note]:
    """In the order of their steps."""
    own = _ROWS.where(episodes.c.id == get_episode(library, episode_id).id)
    order = notes.c.first_step.nulls_first(), notes.c.created_at, notes.c.id
    with library.database.read() as connection:
        return [Note(**row._mapping) for row in connection.execute(own.order_by(*order))]


def get_note(library: Library, note_id: str) -> Note:
    with library.database.read() as connection:
        return _note(connection, _ROWS, note_id)


def add_note(
    library: Library,
    episode_id: str,
    text: str,
    author: str,
    first_step: int | None = None,
    last_step: int | None = None,
    note_id: str | None = None,
) -> Note:
    """A caller that chooses `note_id` may send the note again, and it is stored once."""
    note_id = new_id() if note_id is None else note_id
    if not ID_PATTERN.fullmatch(note_id):
        raise InputError(f"A note's id is 12 characters of a-z and 2-7; got {note_id[:60]!r}.")
    episode = get_episode(library, episode_id)
    content = _text_columns(text) | _step_columns(episode, first_step, last_step)
    insert = library.database.insert(notes).values(
        id=note_id,
        episode=sa.select(episodes.c.number).where(episodes.c.id == episode.id).scalar_subquery(),
        author=author,
        version=1,
        created_at=datetime.now(UTC),
        **content,
    )
    with _changing_notes(library, episode.id) as connection:
        connection.execute(insert.on_conflict_do_nothing())
        note = _note(connection, _ROWS, note_id)
    if note.episode != episode.id or (note.version == 1 and not _holds(note, content)):
        raise ConflictError(f"Another note has the id {note_id}. Choose a new id for a new note.")
    return note


def edit_note(
    library: Library,
    note_id: str,
    text: str,
    version: int,
    author: str,
    steps: tuple[int | None, int | None] | None = None,
) -> Note:
    """`version` is the one that the author read. If there is a later one, nothing changes."""
    content = _text_columns(text)
    if steps:
        content |= _step_columns(get_episode(library, get_note(library, note_id).episode), *steps)
    with library.database.write() as connection:
        note = _locked(connection, note_id)
        if (note.version, note.edited_by) == (version + 1, author) and _holds(note, content):
            return note  # the same edit, sent again
        _check_version(note, version)
        edit = content | {"edited_by": author, "edited_at": datetime.now(UTC)}
        return _update(connection, note_id, version=version + 1, **edit)


def resolve_note(library: Library, note_id: str, resolved: bool, author: str) -> Note:
    with _changing_notes(library, get_note(library, note_id).episode) as connection:
        resolver = _locked(connection, note_id).resolved_by or author
        return _update(connection, note_id, resolved_by=resolver if resolved else None)


def delete_note(library: Library, note_id: str, version: int) -> None:
    with _changing_notes(library, get_note(library, note_id).episode) as connection:
        _check_version(_locked(connection, note_id), version)
        connection.execute(sa.delete(notes).where(notes.c.id == note_id))


@contextlib.contextmanager
def _changing_notes(library: Library, episode_id: str) -> Iterator[sa.Connection]:
    own = episodes.c.id == episode_id
    with library.database.write() as connection, logging_changes(connection, own, "unresolved"):
        yield connection


def _text_columns(text: str) -> dict[str, Any]:
    text = check_text("A note", text, limits.MAX_NOTE_LENGTH)
    return {"text": text, "folded": text.casefold()}


def _step_columns(episode: EpisodeRecord, first: int | None, last: int | None) -> dict[str, Any]:
    last = first if last is None else last
    # An imported video may have no length, or more frames than steps.
    ends = [end for end in (episode.length, episode.video.last_step) if end is not None]
    end = max(ends, default=limits.MAX_STEPS)
    if last is not None and (first is None or not 0 <= first <= last <= end):
        raise InputError(f"A note's steps go from a first to a last one, within 0 to {end:,}.")
    return {"first_step": first, "last_step": last}


def _holds(note: Note, columns: dict[str, Any]) -> bool:
    return all(getattr(note, name) == value for name, value in columns.items() if name != "folded")


def _check_version(note: Note, version: int) -> None:
    if note.version != version:
        raise ConflictError(
            f"{note.edited_by or note.author} changed this note in the meantime. "
            "Read the new text, then try again."
        )


def _locked(connection: sa.Connection, note_id: str) -> Note:
    return _note(connection, _ROWS.with_for_update(of=notes), note_id)


def _update(connection: sa.Connection, note_id: str, **values: object) -> Note:
    connection.execute(sa.update(notes).where(notes.c.id == note_id).values(**values))
    return _note(connection, _ROWS, note_id)


def _note(connection: sa.Connection, rows: sa.Select[Any], note_id: str) -> Note:
    if (row := connection.execute(rows.where(has_id(notes, note_id))).first()) is None:
        raise NotFoundError(f"There is no note {note_id[:60]!r}. It may have been deleted.")
    return Note(**row._mapping)
