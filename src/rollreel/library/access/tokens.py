"""API tokens. One acts as its account or, if it is upload-only, may only send episodes."""

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rollreel.errors import InputError, StorageError
from rollreel.library.access import secrets
from rollreel.library.access.accounts import ACCOUNTS, Account
from rollreel.library.library import Library
from rollreel.library.tables import tokens
from rollreel.library.texts import check_line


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
