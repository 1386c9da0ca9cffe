"""Passwords, hashed with Argon2id, and secrets that are shown once and stored as digests."""

import base64
import dataclasses
import functools
import hashlib
import os
import threading
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import argon2
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from rollreel import limits
from rollreel.core.episode import new_id
from rollreel.errors import InputError, NotFoundError
from rollreel.library.database import has_id
from rollreel.library.library import Library

_hasher = argon2.PasswordHasher()
# Each hash takes 64 MiB, and anybody may ask for one.
_places = threading.Semaphore(2)

Record = TypeVar("Record")


def hash_password(password: str) -> str:
    shortest, longest = limits.MIN_PASSWORD_LENGTH, limits.MAX_PASSWORD_LENGTH
    if not shortest <= len(password) <= longest:
        raise InputError(f"A password has {shortest} to {longest:,} characters.")
    with _places:
        return _hasher.hash(_spell(password))


def is_right(password: str, stored: str | None) -> bool:
    """Takes as long without a stored hash, so that the time does not tell which names exist."""
    with _places:
        try:
            return _hasher.verify(stored or _decoy(), _spell(password))
        except argon2.exceptions.VerificationError:
            return False


@functools.cache
def _decoy() -> str:
    return _hasher.hash(os.urandom(32))


def _spell(password: str) -> bytes:
    # Keyboards differ in how they compose an accent.
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def issue(
    connection: sa.Connection,
    table: sa.Table,
    days: int | None,
    seed: bytes | None = None,
    **values: object,
) -> str:
    """Add a row, and give the secret that finds it. It expires by `days`, `expires_at` or never.

    The same `seed`, which must be as hard to guess as a secret, gives the same one and adds no row.
    """
    if days is not None and not 1 <= days <= limits.MAX_SECRET_DAYS:
        raise InputError(f"Choose from 1 to {limits.MAX_SECRET_DAYS:,} days; got {days}.")
    # The prefix lets a log, or a scanner of repositories, know one.
    secret = "rr_" + base64.b32encode((seed or os.urandom(20))[:20]).decode().lower()
    now = datetime.now(UTC)
    connection.execute(table.delete().where(table.c.expires_at <= now))
    expiry = None if days is None else now + timedelta(days=days)
    row = {"id": new_id(), "digest": digest(secret), "created_at": now, "expires_at": expiry}
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    connection.execute(insert.values(row | values).on_conflict_do_nothing())
    return secret


def digest(text: str) -> str:
    # A secret has 160 random bits, so unlike a password it needs no slow hash.
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def is_live(table: sa.Table) -> sa.ColumnElement[bool]:
    return table.c.expires_at.is_(None) | (table.c.expires_at > datetime.now(UTC))


def opened_by(table: sa.Table, secret: str) -> sa.ColumnElement[bool]:
    return (table.c.digest == digest(secret)) & is_live(table)


def read_all(
    library: Library, kind: type[Record], table: sa.Table, *where: sa.ColumnElement[bool]
) -> list[Record]:
    """The live rows as dataclasses, the newest first."""
    query = sa.select(*columns_of(kind, table)).where(is_live(table), *where)
    with library.database.read() as connection:
        rows = connection.execute(query.order_by(table.c.created_at.desc()))
        return [kind(**row._mapping) for row in rows]


def columns_of(kind: Any, table: sa.Table) -> list[sa.ColumnElement[Any]]:
    return [table.c[field.name] for field in dataclasses.fields(kind)]


def revoke(library: Library, table: sa.Table, id: str, *where: sa.ColumnElement[bool]) -> None:
    with library.database.write() as connection:
        if not connection.execute(table.delete().where(has_id(table, id), *where)).rowcount:
            raise NotFoundError(f"There is no {id[:60]!r} to revoke. It may be revoked already.")
