"""Accounts: their roles, the invitations that make them, and checking a password at a limited rate.

Wrong passwords are counted in the database, by name and by address. A browser that has signed in
to the account before holds a device cookie and is counted by itself, so no stranger can lock it
out.
"""

import hmac
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import new_id
from rollreel.core.values import check_line
from rollreel.errors import AccessError, ConflictError, InputError, NotFoundError, suggest
from rollreel.library.access import secrets
from rollreel.library.access.secrets import columns_of, digest, hash_password, is_right
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.tables import accounts, invitations, password_attempts, sign_ins

Role = Literal["viewer", "member", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)

NO_PASSWORD = ""
"""In the place of a hash, for an account that only signs on. No password matches it."""

_GONE = "This invitation is used, withdrawn or expired. Ask an admin for a new one."


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    role: Role
    created_at: datetime


ACCOUNTS = sa.select(*columns_of(Account, accounts))
_END_FIRST_LINK = invitations.delete().where(invitations.c.invited_by.is_(None))


def check_role(role: str) -> Role:
    for known in ROLES:
        if role == known:
            return known
    raise InputError(f"There is no role {role[:60]!r}. {suggest(role, ROLES)}")


def fold(name: str) -> str:
    """The same for names that differ only in case, spacing or how an accent is composed."""
    return unicodedata.normalize("NFKC", check_line("A name", name)).casefold()


def list_accounts(library: Library) -> list[Account]:
    with library.database.read() as connection:
        rows = connection.execute(ACCOUNTS.order_by(accounts.c.folded))
        return [Account(**row._mapping) for row in rows]


def get_account(library: Library, name: str) -> Account:
    by_name = {fold(account.name): account for account in list_accounts(library)}
    if (account := by_name.get(fold(name))) is None:
        names = [account.name for account in by_name.values()]
        raise NotFoundError(f"There is no account {name!r}. {suggest(name, names)}")
    return account


def add_account(library: Library, name: str, role: str, password: str) -> Account:
    hashed = hash_password(password)
    with library.database.write() as connection:
        return insert_account(library, connection, name, check_role(role), hashed)


def insert_account(
    library: Library, connection: sa.Connection, name: str, role: Role, hashed: str
) -> Account:
    account = Account(new_id(), check_line("A name", name), role, datetime.now(UTC))
    row = vars(account) | {"folded": fold(name), "password_hash": hashed}
    insert = library.database.insert(accounts).values(row).on_conflict_do_nothing()
    if not connection.scalar(insert.returning(accounts.c.id)):
        raise ConflictError(f"The name {account.name!r} is taken. Choose another.")
    if role == "admin":
        connection.execute(_END_FIRST_LINK)
    return account


def list_passwordless(library: Library) -> set[str]:
    """The ids of the accounts that only sign on."""
    query = sa.select(accounts.c.id).where(accounts.c.password_hash == NO_PASSWORD)
    with library.database.read() as connection:
        return set(connection.scalars(query))


def set_password(library: Library, account_id: str, password: str) -> None:
    """Ends the account's sign-ins."""
    change = accounts.update().values(password_hash=hash_password(password))
    with library.database.write() as connection:
        connection.execute(change.where(accounts.c.id == account_id))
        connection.execute(sign_ins.delete().where(sign_ins.c.account_id == account_id))


def set_role(library: Library, account_id: str, role: str) -> None:
    change = accounts.update().where(accounts.c.id == account_id).values(role=check_role(role))
    with library.database.write() as connection:
        if role != "admin":
            _step_down(connection, account_id)
        else:
            connection.execute(_END_FIRST_LINK)
        _check_exists(connection, account_id)
        connection.execute(change)


def remove_account(library: Library, account_id: str) -> None:
    """With its sign-ins, tokens and invitations. What it wrote, uploaded and shared stays."""
    with library.database.write() as connection:
        _step_down(connection, account_id)
        connection.execute(accounts.delete().where(accounts.c.id == account_id))


def _step_down(connection: sa.Connection, account_id: str) -> None:
    _check_exists(connection, account_id)
    # Locked, so that two admins cannot each leave the other in charge.
    admins = sa.select(accounts.c.id).where(accounts.c.role == "admin").order_by(accounts.c.id)
    if connection.scalars(admins.with_for_update()).all() == [account_id]:
        raise ConflictError("This is the only admin. Make somebody else an admin first.")
    connection.execute(invitations.delete().where(invitations.c.invited_by == account_id))


def _check_exists(connection: sa.Connection, account_id: str) -> None:
    if not connection.scalar(sa.select(accounts.c.id).where(has_id(accounts, account_id))):
        raise NotFoundError("There is no such account. It may have been removed.")


class TooManyAttemptsError(AccessError):
    """The password was not looked at."""


def check_password(
    library: Library, name: str, password: str, address: str, device: str = ""
) -> Account:
    folded = fold(name)
    query = ACCOUNTS.add_columns(accounts.c.password_hash).where(accounts.c.folded == folded)
    with library.database.read() as connection:
        row = connection.execute(query).first()
    stored = None if row is None else row.password_hash
    counters = {
        f"pair {address} {folded}": limits.MAX_WRONG_PASSWORDS,
        f"name {folded}": limits.MAX_WRONG_PASSWORDS_IN_ALL,
        f"address {address}": limits.MAX_WRONG_PASSWORDS_IN_ALL,
    }
    if stored and hmac.compare_digest(digest(device), digest(_device_cookie(device[:12], stored))):
        counters = {f"device {device}": limits.MAX_WRONG_PASSWORDS}
    # Counted first and forgiven after, so that guesses made at once are all counted.
    attempt = _count(library, counters)
    if not is_right(password, stored) or row is None:
        raise AccessError("The name or the password is wrong.")
    with library.database.write() as connection:
        connection.execute(password_attempts.delete().where(password_attempts.c.id == attempt))
    return Account(*row[:-1])


def new_device_cookie(library: Library, account_id: str) -> str:
    """It holds until the password changes."""
    query = sa.select(accounts.c.password_hash).where(accounts.c.id == account_id)
    with library.database.read() as connection:
        return _device_cookie(new_id(), connection.execute(query).scalar_one())


def _device_cookie(nonce: str, password_hash: str) -> str:
    return nonce + hmac.digest(password_hash.encode(), digest(nonce).encode(), "sha256").hex()


def _count(library: Library, counters: dict[str, int]) -> str:
    attempt, now, minutes = new_id(), datetime.now(UTC), limits.WRONG_PASSWORD_MINUTES
    with library.database.write() as connection:
        if not library.database.is_sqlite:
            connection.exec_driver_sql(f"LOCK TABLE {password_attempts.name} IN EXCLUSIVE MODE")
        is_old = password_attempts.c.created_at < now - timedelta(minutes=minutes)
        connection.execute(password_attempts.delete().where(is_old))
        for counter, most in counters.items():
            # A digest, since people type their password into the field for the name.
            key = digest(counter)
            count = sa.select(sa.func.count()).where(password_attempts.c.counter == key)
            if connection.execute(count).scalar_one() >= most:
                raise TooManyAttemptsError(
                    f"There were too many wrong passwords. Try again in {minutes} minutes."
                )
            connection.execute(
                password_attempts.insert().values(id=attempt, counter=key, created_at=now)
            )
    return attempt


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
        connection.execute(_END_FIRST_LINK)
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
