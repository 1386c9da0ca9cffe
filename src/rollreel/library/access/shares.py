"""Share links, each of which opens one clip or one version of a report."""

from dataclasses import dataclass
from datetime import datetime

from rollreel.episodes.steps import Steps
from rollreel.errors import InputError, NotFoundError
from rollreel.library.access import secrets
from rollreel.library.captions import caption
from rollreel.library.episodes import get_episode
from rollreel.library.library import Library
from rollreel.library.pins import pin
from rollreel.library.reports import get_report
from rollreel.library.tables import shares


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
    library: Library, episode_id: str, steps: Steps | None, author: str, days: int | None = None
) -> str:
    """Pins the episode."""
    episode = get_episode(library, episode_id)
    if not episode.views:
        raise InputError("This episode has no video to share. Have it filmed first.")
    view = next(iter(episode.views.values()))
    steps = steps or Steps(view.first_step, view.last_step)
    steps.check_within(view.first_step, view.last_step)
    row = {"episode_id": episode.id, "first_step": steps.first, "last_step": steps.last}
    with library.database.write() as connection:
        pin(connection, [episode.id])
        return secrets.issue(connection, shares, days, title=caption(episode), author=author, **row)


def share_report(
    library: Library, report_id: str, version: int | None, author: str, days: int | None = None
) -> str:
    """Later versions stay private."""
    report = get_report(library, report_id, version)
    row = {"report_id": report.id, "version": report.version}
    with library.database.write() as connection:
        return secrets.issue(connection, shares, days, title=report.title, author=author, **row)


def list_shares(library: Library) -> list[Share]:
    return secrets.read_all(library, Share, shares)


def open_share(library: Library, secret: str) -> Share:
    if not (found := secrets.read_all(library, Share, shares, secrets.opened_by(shares, secret))):
        raise NotFoundError("This link is revoked, expired or mistyped. Ask for a new one.")
    return found[0]


def revoke_share(library: Library, share_id: str) -> None:
    secrets.revoke(library, shares, share_id)
