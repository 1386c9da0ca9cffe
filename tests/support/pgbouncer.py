"""A real, throwaway PgBouncer in transaction mode, before a `Postgres`."""

import contextlib
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts.tools import find_pgbouncer
from tests.support.commands import started, wait_for
from tests.support.postgres import USER, Postgres, free_port, unprivileged
from tests.support.programs import need

# Round robin, so that one client's transactions land on different connections even when idle.
SETTINGS = """
[databases]
{database} = host=127.0.0.1 port={postgres} user={user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
min_pool_size = 4
"""


@contextlib.contextmanager
def pooled_database(postgres: Postgres) -> Iterator[str]:
    """The URL of a new database, which is the only one that the pooler knows."""
    program = need("PgBouncer", find_pgbouncer())
    database, port = postgres.new_database().rpartition("/")[2], free_port()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".ini") as file:
        file.write(SETTINGS.format(database=database, postgres=postgres.port, user=USER, port=port))
        file.flush()
        Path(file.name).chmod(0o644)
        options = {"stdin": subprocess.DEVNULL, **unprivileged()}
        with started("--quiet", file.name, command=[program], **options) as pooler:
            wait_for(lambda: _listens(port) or pooler.poll() is not None)
            assert pooler.poll() is None, "PgBouncer did not start"
            yield f"postgresql://{USER}@127.0.0.1:{port}/{database}"
            pooler.kill()  # asked politely, newer ones wait for their clients


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
