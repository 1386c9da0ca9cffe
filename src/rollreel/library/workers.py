"""Which workers are alive, by heartbeats on the database's clock."""

import os
import socket
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.tables import jobs, workers

EXPIRY_SECONDS = 15


@dataclass(frozen=True)
class WorkerRecord:
    id: str
    host: str
    pid: int
    slots: int
    takes_jobs: bool
    """False for a command that runs only its own job."""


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


def list_alive(library: Library) -> list[WorkerRecord]:
    is_alive = workers.c.seen_at >= library.database.now() - EXPIRY_SECONDS
    columns = [workers.c[name] for name in WorkerRecord.__dataclass_fields__]
    with library.database.read() as connection:
        rows = connection.execute(sa.select(*columns).where(is_alive).order_by("host", "pid"))
        return [WorkerRecord(*row) for row in rows]


def list_expired(library: Library) -> list[str]:
    is_expired = workers.c.seen_at < library.database.now() - EXPIRY_SECONDS
    with library.database.read() as connection:
        return list(connection.scalars(sa.select(workers.c.id).where(is_expired)))


def forget(library: Library, worker_ids: Collection[str]) -> None:
    """This frees their jobs for others to claim."""
    with library.database.write() as connection:
        connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))


def release_jobs(library: Library) -> None:
    """Free the jobs of expired workers, and leave their batches for a worker to recover."""
    held = jobs.c.worker_id.in_(list_expired(library))
    with library.database.write() as connection:
        connection.execute(jobs.update().where(held).values(worker_id=None))
