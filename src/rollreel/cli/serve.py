"""`rollreel serve`, `worker` and `demo`."""

import signal
import socket
import threading
import webbrowser
from typing import Annotated

from typer import Exit, Option

from rollreel.cli.output import say

Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]


def serve(
    host: Annotated[str, Option(help="Beyond loopback, people must sign in.")] = "127.0.0.1",
    port: Port = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave jobs to other workers.")] = False,
) -> None:
    """Serve the gallery, with a worker for queued jobs."""
    from rollreel.cli.server import listen, run_server
    from rollreel.library.library import Library

    with listen(host, port) as listener, Library() as library:
        run_server(library, listener, with_worker=not no_worker)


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
    from rollreel.worker.pool import usable_cores
    from rollreel.worker.service import Worker

    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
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
    from rollreel.cli.server import listen, run_server
    from rollreel.library.library import Library

    def fill(address: str) -> None:
        from rollreel.demo.jobs import run_demo

        if not no_browser:
            threading.Thread(
                target=webbrowser.open, args=[f"{address}/?live=1"], daemon=True
            ).start()
        run_demo(library, say)

    def start_filling(address: str) -> None:
        threading.Thread(target=fill, args=[address], daemon=True).start()

    with listen("127.0.0.1", port) as listener, Library() as library:
        run_server(library, listener, with_worker=True, on_ready=start_filling)
