"""Accounts and their roles."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, get_args

import sqlalchemy as sa

from rollreel.episodes.ids import new_id
from rollreel.errors import ConflictError, InputError, NotFoundError, suggest
from rollreel.library.access.passwords import hash_password
from rollreel.library.access.secrets import columns_of
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.tables import accounts, invitations, sign_ins
from rollreel.library.texts import check_line

Role = Literal["viewer", "member", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    role: Role
    created_at: datetime


ACCOUNTS = sa.select(*columns_of(Account, accounts))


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
        connection.execute(invitations.delete().where(invitations.c.invited_by.is_(None)))
    return account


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
