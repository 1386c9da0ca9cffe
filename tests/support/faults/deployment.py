"""A whole deployment on loopback: Postgres, S3, the server, three workers and four trainers."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import httpx

from rollreel.library.library import Library
from scripts.tools import ROOT
from tests.support.commands import COMMAND, call, wait_for
from tests.support.postgres import Postgres, free_port
from tests.support.s3 import S3Server


class Process:
    """One that can be started again, with a folder of its own as if on another machine."""

    def __init__(self, folder: Path, command: list[str], env: dict[str, str]) -> None:
        folder.mkdir()
        self.name, self.folder, self.command = folder.name, folder, command
        self.env = env | {"ROLLREEL_HOME": str(folder / "home")}
        self.log = folder / "log"
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()


class Deployment:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self._stack, self.stop_file = folder, stack, folder / "stop"
        self.postgres, self.s3 = Postgres(), S3Server()
        for server in self.postgres, self.s3:
            server.start()
            stack.callback(server.stop)
        foreign = ("ROLLREEL_", "AWS_")
        plain = {name: each for name, each in os.environ.items() if not name.startswith(foreign)}
        plain |= {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
        stores = {"ROLLREEL_DATABASE_URL": self.postgres.new_database(), **self.s3.new_media()}
        inside = plain | stores | {"ROLLREEL_HOME": str(folder / "home"), "ROLLREEL_AUTH": "on"}
        stack.enter_context(mock.patch.dict(os.environ, inside, clear=True))
        self.library = stack.enter_context(Library())

        port = free_port()
        self.address = f"http://127.0.0.1:{port}"
        serve = [*COMMAND, "serve", "--port", str(port), "--no-worker"]
        self.server = self._start("server", serve, inside)
        work = [*COMMAND, "worker", "--jobs", "1"]
        self.workers = [self._start(f"worker{n}", work, inside) for n in range(3)]
        self.exits = 0

        call("user", "add", "deployment", "--password-stdin", input=os.urandom(16).hex())
        token = call("token", "create", "cluster", "--user", "deployment", "--upload-only").stdout
        outside = plain | {"ROLLREEL_SERVER": self.address, "ROLLREEL_TOKEN": token.strip()}
        train = [sys.executable, "-m", "tests.support.faults.trainer"]
        self.trainers = [
            self._start(name, [*train, name, str(self.stop_file)], outside)
            for name in (f"trainer{n}" for n in range(4))
        ]

    def wait_for(self, condition: Callable[[], object], seconds: float = 300) -> object:
        """Meanwhile starts again what has ended by itself, as docker-compose.yml has Docker do."""

        def supervised() -> object:
            for each in self.server, *self.workers:
                if each.popen.poll() is not None:
                    self.exits += 1
                    each.start()
            return condition()

        return wait_for(supervised, seconds)

    def is_serving(self) -> bool:
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.address}/healthz", trust_env=False).is_success
        return False

    def _start(self, name: str, command: list[str], env: dict[str, str]) -> Process:
        process = Process(self.folder / name, command, env)
        self._stack.callback(process.kill)
        return process
