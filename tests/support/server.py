"""The app on a real uvicorn, on a free loopback port, and a job for it to show."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from rollreel.app import create_app
from rollreel.cli.serve import listen, make_server
from rollreel.library.jobs import Job, Runtime
from rollreel.library.library import Library
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from tests.support.commands import PAINTED


@contextlib.contextmanager
def serving(library: Library, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """The server's address. Requests queue on its socket until it has started."""
    server = make_server(create_app(library), log_config=None)
    with listen(host, port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def queue_painted(library: Library, **fields: object) -> Job:
    spec = JobSpec.parse({"run": "a", "env": PAINTED, "seeds": "0-2", "film": "none"} | fields)
    return queue_job(library, spec, Runtime(sys.executable, str(Path.cwd())))
