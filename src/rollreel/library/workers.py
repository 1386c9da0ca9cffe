"""Which workers are alive, by heartbeats on the database's clock."""

import os
import socket
from collections.abc import Collection

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.tables import workers

EXPIRY_SECONDS = 15


def beat(library: Library, worker_id: str, slots: int, *, takes_jobs: bool) -> None:
    now = library.database.now()
    row = {"id": worker_id, "host": socket.gethostname(), "pid": os.getpid(), "slots": slots}
    insert = library.database.insert(workers).values(**row, takes_jobs=takes_jobs, seen_at=now)
    with library.database.write() as connection:
        connection.execute(
            insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now})
        )


def sign_off(library: Library, worker_id: str) -> None:
    """Expire at once, so that others take over without waiting."""
    with library.database.write() as connection:
        connection.execute(workers.update().where(workers.c.id == worker_id).values(seen_at=0))


def list_expired(library: Library) -> list[str]:
    is_expired = workers.c.seen_at < library.database.now() - EXPIRY_SECONDS
    with library.database.read() as connection:
        return list(connection.scalars(sa.select(workers.c.id).where(is_expired)))


def forget(library: Library, worker_ids: Collection[str]) -> None:
    """This frees their jobs for others to claim."""
    with library.database.write() as connection:
        connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))
