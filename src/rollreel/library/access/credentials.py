"""What acts as an account: a browser's sign-in, or an API token."""

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rollreel import limits
from rollreel.core.values import check_line
from rollreel.errors import InputError, StorageError
from rollreel.library.access import secrets
from rollreel.library.access.accounts import ACCOUNTS, Account
from rollreel.library.library import Library
from rollreel.library.tables import sign_ins, tokens


@dataclass(frozen=True)
class SignIn:
    id: str
    browser: str
    created_at: datetime
    expires_at: datetime


def start_sign_in(library: Library, account_id: str, browser: str) -> str:
    with library.database.write() as connection:
        return secrets.issue(
            connection, sign_ins, limits.SIGN_IN_DAYS, account_id=account_id, browser=browser
        )


def find_sign_in(library: Library, secret: str) -> tuple[Account, str] | None:
    """Its account, and its own id."""
    query = ACCOUNTS.join(sign_ins).add_columns(sign_ins.c.id)
    with library.database.read() as connection:
        row = connection.execute(query.where(secrets.opened_by(sign_ins, secret))).first()
    return None if row is None else (Account(*row[:-1]), row[-1])


def list_sign_ins(library: Library, account_id: str) -> list[SignIn]:
    return secrets.read_all(library, SignIn, sign_ins, sign_ins.c.account_id == account_id)


def end_sign_in(library: Library, sign_in_id: str, account_id: str) -> None:
    secrets.revoke(library, sign_ins, sign_in_id, sign_ins.c.account_id == account_id)


@dataclass(frozen=True)
class Token:
    id: str
    account_id: str
    name: str
    upload_only: bool
    created_at: datetime
    expires_at: datetime | None
    used_at: datetime | None
    """To the hour."""


def create_token(
    library: Library,
    account: Account,
    name: str,
    *,
    upload_only: bool = False,
    days: int | None = None,
    seed: bytes | None = None,
) -> str:
    if upload_only and account.role == "viewer":
        raise InputError(f"{account.name} is a viewer, and only members and admins may upload.")
    row = {"name": check_line("A token's name", name), "upload_only": upload_only}
    with library.database.write() as connection:
        return secrets.issue(connection, tokens, days, seed, account_id=account.id, **row)


def list_tokens(library: Library, account_id: str | None = None) -> list[Token]:
    owned = [tokens.c.account_id == account_id] if account_id else []
    return secrets.read_all(library, Token, tokens, *owned)


def revoke_token(library: Library, token_id: str, account_id: str | None = None) -> None:
    """With `account_id`, only if the token is that account's."""
    owned = [tokens.c.account_id == account_id] if account_id else []
    secrets.revoke(library, tokens, token_id, *owned)


def use_token(library: Library, secret: str) -> tuple[Account, bool] | None:
    """Its account, and whether it is upload-only."""
    is_it = secrets.opened_by(tokens, secret)
    query = ACCOUNTS.join(tokens).add_columns(*tokens.c["upload_only", "used_at"]).where(is_it)
    with library.database.read() as connection:
        if (row := connection.execute(query).first()) is None:
            return None
    *account, upload_only, used_at = row
    now = datetime.now(UTC)
    if used_at is None or now - used_at > timedelta(hours=1):
        # A full disk must not stop a reader.
        with contextlib.suppress(StorageError), library.database.write() as connection:
            connection.execute(tokens.update().where(is_it).values(used_at=now))
    return Account(*account), upload_only
