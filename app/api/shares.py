"""Making and revoking share links."""

from dataclasses import dataclass

from fastapi import APIRouter, Request
from markupsafe import Markup

from rollreel.app.access.visitors import TheVisitor
from rollreel.app.inputs import Body, TheLibrary
from rollreel.app.links import Links
from rollreel.app.reports.portable import escape
from rollreel.episodes.steps import Steps
from rollreel.errors import InputError
from rollreel.library.access import shares
from rollreel.library.access.shares import Share

router = APIRouter(prefix="/api/shares", tags=["sharing"])
_FRAME = Markup('<iframe src="{}" title="{}" width="640" height="500" allowfullscreen></iframe>')


class NewShare(Body):
    """Either `episode`, with or without `steps`, or `report`, with or without `version`.

    With the same `key`, a secret of at least 24 random characters, the same request gives the same
    link until that is revoked or expires.
    """

    episode: str | None = None
    steps: str | None = None
    report: str | None = None
    version: int | None = None
    days: int | None = None
    key: str | None = None


@dataclass(frozen=True)
class ShareLink:
    """Only a clip has `markdown`."""

    id: str
    url: str
    embed: str
    markdown: str | None


@router.get("")
def list_shares(library: TheLibrary) -> list[Share]:
    """Those that work, without their addresses."""
    return shares.list_shares(library)


@router.post("", status_code=201)
def add_share(
    request: Request, library: TheLibrary, visitor: TheVisitor, body: NewShare
) -> ShareLink:
    """A link that needs no account. Its address cannot be shown again."""
    terms = visitor.name, body.days, body.key
    if body.episode is not None and body.report is None and body.version is None:
        steps = None if body.steps is None else Steps.parse(body.steps)
        secret = shares.share_clip(library, body.episode, steps, *terms)
    elif body.report is not None and body.episode is None and body.steps is None:
        secret = shares.share_report(library, body.report, body.version, *terms)
    else:
        raise InputError("Give either episode, with its steps, or report, with its version.")
    share, url = shares.open_share(library, secret), Links(request).absolute(f"/s/{secret}")
    markdown = None
    if share.episode_id:
        caption = escape(f"{share.title} · steps {share.first_step}–{share.last_step}")
        markdown = f"[![{caption}]({url}/clip.gif)]({url})\n\n{caption}\n"
    return ShareLink(share.id, url, str(_FRAME.format(url, share.title)), markdown)


@router.delete("/{id}", status_code=204)
def revoke_share(library: TheLibrary, id: str) -> None:
    shares.revoke_share(library, id)
