"""Sign-ins: one for each browser in which a person has given their password."""

from dataclasses import dataclass
from datetime import datetime

from rollreel import limits
from rollreel.library.access import secrets
from rollreel.library.access.accounts import ACCOUNTS, Account
from rollreel.library.library import Library
from rollreel.library.tables import sign_ins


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
