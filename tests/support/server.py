"""The app on a real uvicorn, on a free loopback port, and a job for it to show."""

import contextlib
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import uvicorn

from rollreel.app import create_app
from rollreel.library.jobs import Job, Site
from rollreel.library.library import Library
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from tests.support.commands import PAINTED


@contextlib.contextmanager
def serving(library: Library) -> Iterator[str]:
    """The server's address. Requests queue on its socket until it has started."""
    config = uvicorn.Config(create_app(library), log_config=None, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def queue_painted(library: Library, **fields: object) -> Job:
    spec = JobSpec.parse({"run": "a", "env": PAINTED, "seeds": "0-2", "film": "none"} | fields)
    return queue_job(library, spec, Site(sys.executable, str(Path.cwd())))
