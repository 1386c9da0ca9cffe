"""One-time links with which a person makes an account."""

from dataclasses import dataclass
from datetime import datetime

from rollreel import limits
from rollreel.errors import NotFoundError
from rollreel.library.access import secrets
from rollreel.library.access.accounts import (
    Account,
    Role,
    check_role,
    insert_account,
    list_accounts,
)
from rollreel.library.access.passwords import hash_password
from rollreel.library.library import Library
from rollreel.library.tables import invitations

_GONE = "This invitation is used, withdrawn or expired. Ask an admin for a new one."


@dataclass(frozen=True)
class Invitation:
    id: str
    role: Role
    invited_by: str | None
    created_at: datetime
    expires_at: datetime


def invite(library: Library, role: str, admin_id: str, seed: bytes | None = None) -> str:
    row = {"role": check_role(role), "invited_by": admin_id}
    with library.database.write() as connection:
        return secrets.issue(connection, invitations, limits.INVITATION_DAYS, seed, **row)


def invite_first_admin(library: Library) -> str | None:
    """None if there is an admin. Only the latest such link works, and only until there is one."""
    if any(account.role == "admin" for account in list_accounts(library)):
        return None
    with library.database.write() as connection:
        connection.execute(invitations.delete().where(invitations.c.invited_by.is_(None)))
        return secrets.issue(connection, invitations, days=1, role="admin")


def list_invitations(library: Library) -> list[Invitation]:
    return secrets.read_all(library, Invitation, invitations)


def get_invitation(library: Library, secret: str) -> Invitation:
    is_it = secrets.opened_by(invitations, secret)
    if not (found := secrets.read_all(library, Invitation, invitations, is_it)):
        raise NotFoundError(_GONE)
    return found[0]


def withdraw_invitation(library: Library, invitation_id: str) -> None:
    secrets.revoke(library, invitations, invitation_id)


def accept_invitation(library: Library, secret: str, name: str, password: str) -> Account:
    """If the name or the password is refused, the invitation stays."""
    hashed = hash_password(password)
    use = invitations.delete().where(secrets.opened_by(invitations, secret))
    with library.database.write() as connection:
        if (role := connection.scalar(use.returning(invitations.c.role))) is None:
            raise NotFoundError(_GONE)
        return insert_account(library, connection, name, role, hashed)
