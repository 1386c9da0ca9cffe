"""Who an OpenID provider says that somebody is, and the browsers that are on their way there.

A person is an issuer and a subject. An address or a name never finds an account.
"""

import hmac
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.episode import new_id
from rollreel.core.values import check_text
from rollreel.errors import AccessError, ConflictError, NotFoundError
from rollreel.library.access import secrets
from rollreel.library.access.accounts import ACCOUNTS, NO_PASSWORD, Account, Role, insert_account
from rollreel.library.database import has_id
from rollreel.library.library import Library
from rollreel.library.tables import accounts, identities, sign_on_trips


@dataclass(frozen=True)
class Trip:
    """A browser's way to the provider and back. Any server of the library can take it in."""

    state: str
    cookie: str
    """The browser's secret. The state alone is worth nothing, since it is in addresses."""
    next: str
    account_id: str | None
    """The account to connect. None to sign in."""

    @property
    def nonce(self) -> str:
        return self._derive("nonce")

    @property
    def verifier(self) -> str:
        return self._derive("verifier")

    def _derive(self, purpose: str) -> str:
        """Derived, so that the database holds no usable secret."""
        return hmac.digest(self.cookie.encode(), f"{purpose} {self.state}".encode(), "sha256").hex()


def start_trip(library: Library, cookie: str, next: str, account_id: str | None) -> Trip:
    expiry = datetime.now(UTC) + timedelta(minutes=limits.SIGN_ON_MINUTES)
    row = {"browser": secrets.digest(cookie), "next": next, "account_id": account_id}
    with library.database.write() as connection:
        state = secrets.issue(connection, sign_on_trips, None, None, expires_at=expiry, **row)
    return Trip(state, cookie, next, account_id)


def end_trip(library: Library, state: str, cookie: str) -> Trip:
    """It works once, and only for the browser that started it."""
    trips, is_it = sign_on_trips, secrets.opened_by(sign_on_trips, state)
    use = trips.delete().where(is_it, trips.c.browser == secrets.digest(cookie))
    with library.database.write() as connection:
        if row := connection.execute(use.returning(trips.c.next, trips.c.account_id)).first():
            return Trip(state, cookie, row.next, row.account_id)
        if connection.scalar(sa.select(trips.c.id).where(is_it)):
            raise AccessError(
                "This sign-on's state is not this browser's: it was started in another one or "
                "at another address, or cookies are blocked. Start again."
            )
    raise AccessError(
        "This sign-on's state is wrong, was used already, or is more than "
        f"{limits.SIGN_ON_MINUTES} minutes old. Start again."
    )


@dataclass(frozen=True)
class Identity:
    id: str
    issuer: str
    address: str
    """As at the last sign-on."""
    account_id: str | None
    """None once the account is removed, which keeps the person out."""


def list_identities(library: Library) -> list[Identity]:
    query = sa.select(*secrets.columns_of(Identity, identities)).order_by(identities.c.address)
    with library.database.read() as connection:
        return [Identity(**row._mapping) for row in connection.execute(query)]


def find_or_join(library: Library, issuer: str, subject: str, address: str, role: Role) -> Account:
    """A new account is named by the address, and keeps that name."""
    seen = identities.update().where(_is_person(issuer, subject)).values(address=address)
    with library.database.write() as connection:
        if known := connection.execute(seen.returning(identities.c.account_id)).first():
            row = connection.execute(ACCOUNTS.where(accounts.c.id == known.account_id)).first()
            if row is None:
                raise AccessError(
                    f"The account of {address} was removed. An admin can let you join again."
                )
            return Account(*row)
        try:
            account = insert_account(library, connection, address, role, NO_PASSWORD)
        except ConflictError:
            raise ConflictError(
                f"An account named {address} exists already, and sign-on takes none over. If it "
                "is yours, sign in with its password and connect it under Account and tokens."
            ) from None
        _insert(library, connection, issuer, subject, address, account.id)
        return account


def connect(library: Library, issuer: str, subject: str, address: str, account_id: str) -> None:
    """In the place of the account's earlier identity, if it has one."""
    owner = identities.c.account_id
    is_replaced = (owner == account_id) | (_is_person(issuer, subject) & owner.is_(None))
    with library.database.write() as connection:
        connection.execute(identities.delete().where(is_replaced))
        _insert(library, connection, issuer, subject, address, account_id)


def disconnect(library: Library, account_id: str) -> None:
    with library.database.write() as connection:
        connection.execute(identities.delete().where(identities.c.account_id == account_id))


def readmit(library: Library, identity_id: str) -> None:
    """The removed person's next sign-on makes a new account."""
    is_it = has_id(identities, identity_id) & identities.c.account_id.is_(None)
    with library.database.write() as connection:
        if not connection.execute(identities.delete().where(is_it)).rowcount:
            raise NotFoundError("There is no such removed person. They may be let in already.")


def _is_person(issuer: str, subject: str) -> sa.ColumnElement[bool]:
    check_text("The provider's subject", subject, limits.MAX_NAME_LENGTH)
    return (identities.c.issuer == issuer) & (identities.c.subject == subject)


def _insert(
    library: Library,
    connection: sa.Connection,
    issuer: str,
    subject: str,
    address: str,
    account_id: str,
) -> None:
    insert = library.database.insert(identities).values(
        id=new_id(), issuer=issuer, subject=subject, address=address, account_id=account_id
    )
    if not connection.scalar(insert.on_conflict_do_nothing().returning(identities.c.id)):
        raise ConflictError(
            f"{address} signs on to another account here. Have an admin remove that one, "
            "then connect again."
        )
