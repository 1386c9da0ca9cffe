"""The running totals against a fresh count."""

import sqlalchemy as sa

from rollreel.library.tables import tallies
from rollreel.library.tallies import KINDS, recount

EXACT = (*KINDS, "episodes", "filmed", "media_bytes", "returns", "lengths")


def check_tallies(library):
    with library.database.read() as connection:
        if not library.database.is_sqlite:  # a worker may still be writing
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        kept, counted = (
            {tuple(row[name] for name in EXACT) for row in connection.execute(select).mappings()}
            for select in (sa.select(tallies), recount(sa.true()))
        )
    assert {row for row in kept ^ counted if any(row[len(KINDS) :])} == set()
