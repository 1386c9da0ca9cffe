"""Running the web app, beside a worker or at least a thread that stores the spool."""

import contextlib
import errno
import gc
import logging
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI

from rollreel.app import create_app
from rollreel.app.access.middleware import PeerMiddleware
from rollreel.app.middleware import is_loopback
from rollreel.cli.output import say, show
from rollreel.errors import InputError, StorageError, describe
from rollreel.library.access.accounts import invite_first_admin
from rollreel.library.ingest import store_spool
from rollreel.library.library import Library, remember_address
from rollreel.settings import Settings

log = logging.getLogger("rollreel")


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything else starts."""
    try:
        name = "127.0.0.1" if host == "localhost" else host.strip("[]")
        family, _, _, _, address = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(
            f"The host {host!r} is not known. Give an address of this machine, or 0.0.0.0 for all."
        ) from None
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        raise InputError(
            f"The port {port} on {host} {cause}. Choose another with --port."
        ) from None
    # asyncio does not set this on such a socket, and a small answer then waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(
    library: Library,
    listener: socket.socket,
    *,
    with_worker: bool,
    on_ready: Callable[[str], None] = lambda address: None,
) -> None:
    host, port = listener.getsockname()[:2]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    address = f"http://{f'[{name}]' if ':' in name else name}:{port}"
    app = create_app(library, exposed=is_exposed(host, library.settings))
    server = make_server(app, log_level="warning")
    with contextlib.suppress(StorageError):
        remember_address(library, address)
    stop = threading.Event()
    background = threading.Thread(
        target=_work if with_worker else _store_spool_until, args=(library, stop)
    )
    # uvicorn passes a signal on when it has stopped; this lets the worker wind down after either.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    background.start()
    try:
        say(f"Serving {library.database}. Ctrl-C stops.")
        if app.state.asks_sign_in:
            _announce_sign_in(library, library.settings.public_url or address)
        show(address)
        on_ready(address)
        gc.freeze()  # or a page now and then waits while the collector walks every module
        server.run([listener])
    except KeyboardInterrupt:
        pass
    finally:
        stop.set()
        background.join()


def make_server(app: FastAPI, **options: Any) -> uvicorn.Server:
    config = uvicorn.Config(app, timeout_graceful_shutdown=2, **options)
    if not app.state.asks_sign_in and app.state.library.settings.auth is None:
        config.load()
        config.loaded_app = PeerMiddleware(config.loaded_app)
    return uvicorn.Server(config)


def is_exposed(host: str, settings: Settings) -> bool:
    """Whether other machines can reach it. ROLLREEL_AUTH=off vouches only for a proxy's sign-in."""
    if not is_loopback(host):
        return True
    with contextlib.suppress(ValueError):
        public = urlsplit(settings.public_url or "").hostname
        return bool(public and not is_loopback(public)) and settings.auth is not False
    return True


def _announce_sign_in(library: Library, address: str) -> None:
    if library.settings.auth is False:
        say("ROLLREEL_AUTH=off is ignored, since other machines can reach this address.")
    if secret := invite_first_admin(library):
        say(f"There is no admin yet. Open this link to become one: {address}/join/{secret}")


def _work(library: Library, stop: threading.Event) -> None:
    # Imported here, so that the gallery need not wait for DBOS.
    from rollreel.worker.pool import usable_cores
    from rollreel.worker.service import Worker

    try:
        Worker(library, usable_cores(), stop).run()
    except Exception as error:
        log.error("The worker has stopped, so jobs will wait: %s", describe(error))


def _store_spool_until(library: Library, stop: threading.Event) -> None:
    while not stop.wait(0.5):
        try:
            store_spool(library)
        except StorageError as error:
            log.warning("%s Trying again.", error)
            stop.wait(10)
