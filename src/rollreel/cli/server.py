"""Running the web app, with a worker or at least the spool's keeper beside it."""

import contextlib
import errno
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn

from rollreel.app import create_app
from rollreel.cli.output import say, show
from rollreel.errors import InputError, StorageError, describe
from rollreel.library.address import remember_address
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library

log = logging.getLogger("rollreel")


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything else starts."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        address = None
    if address is None or not address.is_loopback:
        raise InputError(
            f"rollreel has no sign-in, so it serves on loopback only, and {host!r} is not that. "
            f"From another machine, use a tunnel: ssh -L {port}:127.0.0.1:{port} HOST"
        )
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        return socket.create_server((str(address), port), family=family)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        raise InputError(
            f"The port {port} on {host} {cause}. Choose another with --port."
        ) from None


def run_server(
    library: Library,
    listener: socket.socket,
    *,
    with_worker: bool,
    on_ready: Callable[[str], None] = lambda address: None,
) -> None:
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    config = uvicorn.Config(create_app(library), log_level="warning", timeout_graceful_shutdown=2)
    with contextlib.suppress(StorageError):
        remember_address(library, address)
    stop = threading.Event()
    background = threading.Thread(
        target=_work if with_worker else _keep_spool, args=(library, stop)
    )
    # uvicorn passes a signal on when it has stopped; this lets the worker wind down after either.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    background.start()
    try:
        say(f"Serving {library.database}. Ctrl-C stops.")
        show(address)
        on_ready(address)
        uvicorn.Server(config).run([listener])
    except KeyboardInterrupt:
        pass
    finally:
        stop.set()
        background.join()


def _work(library: Library, stop: threading.Event) -> None:
    # Imported here, so that the gallery need not wait for DBOS.
    from rollreel.worker.crew import usable_cores
    from rollreel.worker.service import Worker

    try:
        Worker(library, usable_cores(), stop).run()
    except Exception as error:
        log.error("The worker has stopped, so jobs will wait: %s", describe(error))


def _keep_spool(library: Library, stop: threading.Event) -> None:
    while not stop.wait(0.5):
        try:
            store_spool(library)
        except StorageError as error:
            log.warning("%s Trying again.", error)
            stop.wait(10)
