"""Share links, each of which opens one clip or one version of a report."""

import base64
import hmac
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rollreel.core.parsing import Steps
from rollreel.errors import InputError, NotFoundError
from rollreel.library.access import secrets
from rollreel.library.episodes import get_episode
from rollreel.library.library import Library
from rollreel.library.records import EpisodeRecord, caption
from rollreel.library.review.marks import pin
from rollreel.library.review.reports import get_report
from rollreel.library.tables import episodes, reports, shares

_SHORTEST_KEY = 24


@dataclass(frozen=True)
class Share:
    """Has either `episode_id` with its steps, or `report_id` with its `version`."""

    id: str
    title: str
    author: str
    created_at: datetime
    expires_at: datetime | None
    episode_id: str | None
    first_step: int | None
    last_step: int | None
    report_id: str | None
    version: int | None


def share_clip(
    library: Library,
    episode_id: str,
    steps: Steps | None,
    author: str,
    days: int | None = None,
    key: str | None = None,
) -> str:
    """Pins the episode."""
    episode = get_episode(library, episode_id)
    if not episode.views:
        raise InputError("This episode has no video to share. Have it filmed first.")
    view = next(iter(episode.views.values()))
    steps = steps or Steps(view.first_step, view.last_step)
    steps.check_within(0, max(view.last_step, episode.length or 0))
    steps = nearest_filmed(episode, steps)
    row = {"episode_id": episode.id, "first_step": steps.first, "last_step": steps.last}
    with library.database.write() as connection:
        _lock(connection, episodes, episode.id)
        pin(connection, [episode.id])
        return _issue(connection, caption(episode), days, key, author=author, **row)


def share_report(
    library: Library,
    report_id: str,
    version: int | None,
    author: str,
    days: int | None = None,
    key: str | None = None,
) -> str:
    """Later versions stay private."""
    report = get_report(library, report_id, version)
    row = {"report_id": report.id, "version": report.version}
    with library.database.write() as connection:
        _lock(connection, reports, report.id)
        return _issue(connection, report.title, days, key, author=author, **row)


def _lock(connection: sa.Connection, table: sa.Table, id: str) -> None:
    connection.execute(sa.select(table.c.id).where(table.c.id == id).with_for_update())


def _issue(
    connection: sa.Connection, title: str, days: int | None, key: str | None, **row: Any
) -> str:
    """The same `key` gives the same link while that works, and afterwards a new one.

    Only a digest is stored, so the secret comes from the caller's key and the row's random id.
    """
    if key is None:
        return secrets.issue(connection, shares, days, title=title, **row)
    if len(key) < _SHORTEST_KEY:
        raise InputError(f"A key is at least {_SHORTEST_KEY} random characters; got {len(key)}.")

    def derive(id: str) -> str:
        entropy = hmac.digest(key.encode(errors="replace"), f"{id} {days}".encode(), "sha256")
        return "rr_" + base64.b32encode(entropy[:20]).decode().lower()

    live = sa.select(shares.c.id, shares.c.digest).filter_by(**row).where(secrets.is_live(shares))
    for id, digest in connection.execute(live).all():
        if secrets.digest(derive(id)) == digest:
            return derive(id)
    made = secrets.opened_by(shares, secrets.issue(connection, shares, days, title=title, **row))
    secret = derive(connection.execute(sa.select(shares.c.id).where(made)).scalar_one())
    connection.execute(shares.update().where(made).values(digest=secrets.digest(secret)))
    return secret


def nearest_filmed(episode: EpisodeRecord, steps: Steps) -> Steps:
    """A range may reach past the video, which then holds its first or last frame."""
    video = episode.video
    first, last = video.first_step or 0, video.last_step or episode.length or 0
    return Steps(*(max(first, min(end, last)) for end in (steps.first, steps.last)))


def list_shares(library: Library) -> list[Share]:
    return secrets.read_all(library, Share, shares)


def open_share(library: Library, secret: str) -> Share:
    if not (found := secrets.read_all(library, Share, shares, secrets.opened_by(shares, secret))):
        raise NotFoundError("This link is revoked, expired or mistyped. Ask for a new one.")
    return found[0]


def revoke_share(library: Library, share_id: str) -> None:
    secrets.revoke(library, shares, share_id)
