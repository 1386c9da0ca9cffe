"""`rollreel serve`, `worker` and `demo`."""

import contextlib
import errno
import gc
import logging
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

from typer import Exit, Option

from rollreel.cli.output import say, show
from rollreel.errors import InputError, StorageError, describe
from rollreel.settings import Settings

if TYPE_CHECKING:
    import uvicorn
    from fastapi import FastAPI

    from rollreel.app.sign_on.settings import SignOn
    from rollreel.library.library import Library

log = logging.getLogger("rollreel")
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]


def serve(
    host: Annotated[str, Option(help="Beyond loopback, people must sign in.")] = "127.0.0.1",
    port: Port = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave jobs to other workers.")] = False,
) -> None:
    """Serve the gallery, with a worker for queued jobs."""
    from rollreel.library.library import Library

    with listen(host, port) as listener, Library() as library:
        _run_server(library, listener, with_worker=not no_worker)


def worker(
    jobs: Annotated[
        int | None, Option(min=1, max=1024, help="Processes. By default one a core.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Only tell, by the status, whether one is alive on this host.")
    ] = False,
) -> None:
    """Run queued jobs until stopped."""
    if check:
        raise Exit(0 if _has_live_worker() else 1)

    from rollreel.library.library import Library
    from rollreel.worker.launching import usable_cores
    from rollreel.worker.service import Worker

    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        # From another thread, as this one may hold the event's lock when the signal comes.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    with Library() as library:
        say(f"Working on the jobs in {library.database}. Ctrl-C stops.")
        Worker(library, jobs or usable_cores(), stop).run()


def _has_live_worker() -> bool:
    from rollreel.library.jobs import list_alive
    from rollreel.library.library import Library

    with Library.existing(pooled=False) as library:
        count = sum(e.takes_jobs and e.host == socket.gethostname() for e in list_alive(library))
    say(f"Live workers on {socket.gethostname()}: {count}.")
    return count > 0


def demo(
    port: Port = 8000,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open the gallery, and fill it with real rollouts."""
    from rollreel.library.library import Library

    def fill(address: str) -> None:
        from rollreel.demo.jobs import run_demo

        if not no_browser:
            threading.Thread(
                target=webbrowser.open, args=[f"{address}/?live=1"], daemon=True
            ).start()
        run_demo(library, say)

    with listen("127.0.0.1", port) as listener, Library() as library:
        _run_server(library, listener, with_worker=True, once_ready=fill)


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


def _run_server(
    library: "Library",
    listener: socket.socket,
    *,
    with_worker: bool,
    once_ready: Callable[[str], None] | None = None,
) -> None:
    """Beside a worker, or else a thread that stores the spool. `once_ready` gets the address."""
    from rollreel.app import create_app
    from rollreel.library.library import remember_address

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
            _announce_sign_in(library, app.state.sign_on, library.settings.public_url or address)
        show(address)
        if once_ready:
            threading.Thread(target=once_ready, args=[address], daemon=True).start()
        gc.freeze()  # or a page now and then waits while the collector walks every module
        server.run([listener])
    except KeyboardInterrupt:
        pass
    finally:
        stop.set()
        background.join()


def make_server(app: "FastAPI", **options: Any) -> "uvicorn.Server":
    import uvicorn

    from rollreel.app.auth import PeerMiddleware

    # Or uvicorn would change to uvloop and httptools wherever another package has brought them.
    config = uvicorn.Config(app, loop="asyncio", http="h11", timeout_graceful_shutdown=2, **options)
    if not app.state.asks_sign_in and app.state.library.settings.auth is None:
        config.load()
        config.loaded_app = PeerMiddleware(config.loaded_app)
    return uvicorn.Server(config)


def is_exposed(host: str, settings: Settings) -> bool:
    """Whether other machines can reach it. ROLLREEL_AUTH=off vouches only for a proxy's sign-in."""
    from rollreel.app.middleware import is_loopback

    if not is_loopback(host):
        return True
    with contextlib.suppress(ValueError):
        public = urlsplit(settings.public_url or "").hostname
        return bool(public and not is_loopback(public)) and settings.auth is not False
    return True


def _announce_sign_in(library: "Library", sign_on: "SignOn | None", address: str) -> None:
    from rollreel.app.sign_on.settings import CALLBACK
    from rollreel.library.access.accounts import invite_first_admin

    if library.settings.auth is False:
        say("ROLLREEL_AUTH=off is ignored, since other machines can reach this address.")
    if sign_on:
        say(f"Sign-on: {sign_on.describe()}. Its redirect address is {address}{CALLBACK}")
    if secret := invite_first_admin(library):
        say(f"There is no admin yet. Open this link to become one: {address}/join/{secret}")


def _work(library: "Library", stop: threading.Event) -> None:
    # Imported here, so that the gallery need not wait for DBOS.
    from rollreel.worker.launching import usable_cores
    from rollreel.worker.service import Worker

    try:
        Worker(library, usable_cores(), stop).run()
    except Exception as error:
        log.error("The worker has stopped, so jobs will wait: %s", describe(error))


def _store_spool_until(library: "Library", stop: threading.Event) -> None:
    from rollreel.library.ingest import STORING_SECONDS, store_spool

    while not stop.wait(STORING_SECONDS):
        try:
            store_spool(library)
        except StorageError as error:
            log.warning("%s Trying again.", error)
            stop.wait(10)
