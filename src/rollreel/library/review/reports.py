"""Reports, and every version of each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rollreel.core.episode import ID_PATTERN, new_id
from rollreel.errors import ConflictError, InputError, NotFoundError
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.review.marks import pin
from rollreel.library.tables import report_versions as versions
from rollreel.library.tables import reports

_SUMMARIES = sa.select(
    *reports.c["id", "author", "created_at"],
    *versions.c["version", "title", "edited_by", "edited_at"],
).select_from(reports.join(versions))
_IS_LATEST = versions.c.version == reports.c.version


@dataclass(frozen=True, kw_only=True)
class ReportSummary:
    id: str
    title: str
    version: int
    author: str
    created_at: datetime
    edited_by: str
    edited_at: datetime


@dataclass(frozen=True, kw_only=True)
class Report(ReportSummary):
    text: str
    citations: dict[str, Any]
    """What each cited link showed when it was first saved."""


@dataclass(frozen=True)
class Content:
    title: str
    text: str
    citations: dict[str, Any]
    episodes: Collection[str]
    """Those that the citations show. Saving pins them."""


def list_reports(library: Library) -> list[ReportSummary]:
    """The one that was edited last comes first."""
    return _summaries(library, _IS_LATEST)


def list_versions(library: Library, report_id: str) -> list[ReportSummary]:
    return _summaries(library, has_id(reports, report_id))


def get_report(library: Library, report_id: str, version: int | None = None) -> Report:
    with library.database.read() as connection:
        latest = _report(connection, report_id)
        if version is not None and not 1 <= version <= latest.version:
            raise NotFoundError(f"This report has the versions 1 to {latest.version}.")
        return latest if version is None else _report(connection, report_id, version)


def add_report(library: Library, content: Content, author: str, id: str | None = None) -> Report:
    """With the author's own `id`, a second request finds what the first one made."""
    if id is not None and not ID_PATTERN.fullmatch(id):
        raise InputError(f"An id is 12 characters of a-z and 2-7; got {id[:60]!r}.")
    id = id or new_id()
    row = {"id": id, "version": 1, "author": author, "created_at": datetime.now(UTC)}
    insert = library.database.insert(reports).values(row).on_conflict_do_nothing()
    with library.database.write() as connection:
        if connection.scalar(insert.returning(reports.c.id)):
            return _add_version(connection, id, 1, content, author)
        if _is_repeat(first := _report(connection, id, 1), content, author):
            return first
    raise ConflictError(f"This report exists already, as “{first.title}”. Edit it there.")


def edit_report(
    library: Library, report_id: str, content: Content, version: int, author: str
) -> Report:
    """`version` is the one that the author read. If there is a later one, nothing changes."""
    with library.database.write() as connection:
        latest = _lock(connection, report_id)
        if 1 <= version < latest.version:
            following = _report(connection, report_id, version + 1)
            if _is_repeat(following, content, author):
                return following
        _check_version(latest, version)
        if _is_repeat(latest, content, author) and latest.citations == content.citations:
            return latest
        connection.execute(
            reports.update().where(has_id(reports, report_id)).values(version=version + 1)
        )
        return _add_version(connection, report_id, version + 1, content, author)


def delete_report(library: Library, report_id: str, version: int) -> None:
    with library.database.write() as connection:
        _check_version(_lock(connection, report_id), version)
        connection.execute(reports.delete().where(has_id(reports, report_id)))


def _lock(connection: sa.Connection, report_id: str) -> Report:
    connection.execute(sa.select(reports.c.id).where(has_id(reports, report_id)).with_for_update())
    return _report(connection, report_id)


def _is_repeat(saved: Report, content: Content, author: str) -> bool:
    return (saved.title, saved.text, saved.edited_by) == (content.title, content.text, author)


def _check_version(latest: Report, version: int) -> None:
    if latest.version != version:
        raise ConflictError(
            f"{latest.edited_by} changed this report in the meantime. "
            f"Read version {latest.version}, then try again."
        )


def _add_version(
    connection: sa.Connection, report_id: str, version: int, content: Content, author: str
) -> Report:
    connection.execute(
        versions.insert().values(
            report=report_id,
            version=version,
            title=content.title,
            text=content.text,
            citations=content.citations,
            edited_by=author,
            edited_at=datetime.now(UTC),
        )
    )
    pin(connection, content.episodes)
    return _report(connection, report_id)


def _summaries(library: Library, clause: sa.ColumnElement[bool]) -> list[ReportSummary]:
    newest = _SUMMARIES.where(clause).order_by(versions.c.edited_at.desc())
    with library.database.read() as connection:
        return [ReportSummary(**row._mapping) for row in connection.execute(newest)]


def _report(connection: sa.Connection, report_id: str, version: int | None = None) -> Report:
    wanted = _IS_LATEST if version is None else versions.c.version == version
    whole = _SUMMARIES.add_columns(*versions.c["text", "citations"])
    if (row := connection.execute(whole.where(has_id(reports, report_id), wanted)).first()) is None:
        raise NotFoundError(f"There is no report {report_id[:60]!r}. It may have been deleted.")
    return Report(**row._mapping)
