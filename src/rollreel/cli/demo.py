"""`rollreel demo`."""

import threading
import webbrowser
from typing import Annotated

from typer import Option

from rollreel.cli.output import say
from rollreel.cli.serve import Port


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
