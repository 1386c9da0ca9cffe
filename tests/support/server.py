"""The app on a real uvicorn, on a free loopback port."""

import contextlib
import socket
import threading
from collections.abc import Iterator

import uvicorn

from rollreel.app import create_app
from rollreel.library.library import Library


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
