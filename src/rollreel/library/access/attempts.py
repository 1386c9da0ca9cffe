"""Checking a password, at a limited rate.

Wrong passwords are counted in the database, by name and by address. A browser that has signed in
to the account before holds a *badge* and is counted by itself, so no stranger can lock it out.
"""

import hmac
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from rollreel import limits
from rollreel.episodes.ids import new_id
from rollreel.errors import AccessError
from rollreel.library.access.accounts import ACCOUNTS, Account, fold
from rollreel.library.access.passwords import is_right
from rollreel.library.access.secrets import digest
from rollreel.library.library import Library
from rollreel.library.tables import accounts
from rollreel.library.tables import password_attempts as attempts


class TooManyAttemptsError(AccessError):
    """The password was not looked at."""


def check_password(
    library: Library, name: str, password: str, address: str, badge: str = ""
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
    if stored and hmac.compare_digest(digest(badge), digest(_badge(badge[:12], stored))):
        counters = {f"badge {badge}": limits.MAX_WRONG_PASSWORDS}
    # Counted first and forgiven after, so that guesses made at once are all counted.
    attempt = _count(library, counters)
    if not is_right(password, stored) or row is None:
        raise AccessError("The name or the password is wrong.")
    with library.database.write() as connection:
        connection.execute(attempts.delete().where(attempts.c.id == attempt))
    return Account(*row[:-1])


def new_badge(library: Library, account_id: str) -> str:
    """It holds until the password changes."""
    query = sa.select(accounts.c.password_hash).where(accounts.c.id == account_id)
    with library.database.read() as connection:
        return _badge(new_id(), connection.execute(query).scalar_one())


def _badge(nonce: str, password_hash: str) -> str:
    return nonce + hmac.digest(password_hash.encode(), digest(nonce).encode(), "sha256").hex()


def _count(library: Library, counters: dict[str, int]) -> str:
    attempt, now, minutes = new_id(), datetime.now(UTC), limits.WRONG_PASSWORD_MINUTES
    with library.database.write() as connection:
        if not library.database.is_sqlite:
            connection.exec_driver_sql(f"LOCK TABLE {attempts.name} IN EXCLUSIVE MODE")
        is_old = attempts.c.created_at < now - timedelta(minutes=minutes)
        connection.execute(attempts.delete().where(is_old))
        for counter, most in counters.items():
            # A digest, since people type their password into the field for the name.
            key = digest(counter)
            count = sa.select(sa.func.count()).where(attempts.c.counter == key)
            if connection.execute(count).scalar_one() >= most:
                raise TooManyAttemptsError(
                    f"There were too many wrong passwords. Try again in {minutes} minutes."
                )
            connection.execute(attempts.insert().values(id=attempt, counter=key, created_at=now))
    return attempt
