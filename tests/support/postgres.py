"""A real, throwaway Postgres server on a free loopback port."""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from scripts.tools import find_postgres
from tests.support.programs import need

USER = "rollreel"
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 300
shared_buffers = 32MB
fsync = off
full_page_writes = off
"""


class Postgres:
    def __init__(self, password: str | None = None) -> None:
        self.password = password

    def start(self, *options: str) -> None:
        self.options = shlex.join(options)
        self.programs = need("Postgres", find_postgres())
        self.folder = Path(tempfile.mkdtemp(prefix="rollreel-postgres-"))
        self.port = free_port()
        if owner := unprivileged():
            os.chown(self.folder, owner["user"], owner["group"])
        auth = ["--auth=trust"]
        if self.password:
            (self.folder / "password").write_text(self.password)
            auth = ["--auth=scram-sha-256", "--pwfile=password"]
        self._run("initdb", "-U", USER, *auth, "-E", "UTF8", "--no-locale", "--no-sync")
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.write(f"{SETTINGS}port = {self.port}\n")
        self.resume()

    def stop(self) -> None:
        """Stop the server and delete its data."""
        self.halt("immediate")
        shutil.rmtree(self.folder)

    def restart(self) -> None:
        """Break every connection, and come back on the same port with the same data."""
        self.halt("fast")
        self.resume()

    def halt(self, mode: str) -> None:
        """`immediate` is as good as a crash."""
        self._run("pg_ctl", "stop", "--mode", mode)

    def resume(self) -> None:
        self._run("pg_ctl", "start", "--log", "log", f"--options={self.options}")

    def new_database(self, name: str | None = None, template: str | None = None) -> str:
        name = name or f"test_{uuid.uuid4().hex}"
        url = self._url("postgres")
        with psycopg.connect(url, password=self.password, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template or 'template1'}")
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgresql://{USER}@127.0.0.1:{self.port}/{database}"

    def _run(self, program: str, *arguments: str) -> None:
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **unprivileged()
        )
        if done.returncode:
            log = self.folder / "log"
            said = done.stderr + (log.read_text() if log.exists() else "")
            raise RuntimeError(f"{program} failed:\n{said}")


def unprivileged() -> dict:
    """Arguments that run a child as `nobody` when we are root, as whom Postgres will not run."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
