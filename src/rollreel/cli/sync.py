"""`rollreel sync`."""

import typer

from rollreel.cli.output import say, show
from rollreel.episodes.numerals import counted
from rollreel.settings import Settings

_SHOWN_REFUSALS = 10


def sync() -> None:
    """Store the episodes that wait in the spool. With ROLLREEL_SERVER, send them."""
    settings = Settings.from_env()
    raise typer.Exit(_send(settings) if settings.server else _store())


def _store() -> int:
    from rollreel.library.ingest import store_spool
    from rollreel.library.library import Library

    with Library.existing() as library:
        show(f"Stored {counted(store_spool(library), 'new episode')}.")
        if left := library.spool.damaged():
            say(f"{counted(len(left), 'damaged bundle')} in {library.spool.folder}.", style="red")
    return 1 if left else 0


def _send(settings: Settings) -> int:
    from rollreel.episodes.spool import Spool
    from rollreel.errors import disk_errors
    from rollreel.remote.client import Client, ServerError
    from rollreel.remote.sending import send_spool

    spool = Spool(settings.recording_home)
    with Client(settings) as client, disk_errors(spool.folder):
        spool.offer_refused_again()
        if not spool.waiting():
            say(f"Nothing waits in {spool.folder}.")
        try:
            show(f"Sent {counted(send_spool(client, spool), 'new episode')} to {client.address}.")
        except ServerError as error:
            raise ServerError(f"{error} The episodes still wait in {spool.folder}.") from None
    if refusals := spool.refusals():
        for bundle, reason in list(refusals.items())[:_SHOWN_REFUSALS]:
            say(f"{bundle.name}: {reason}", style="red")
        say(f"Kept {counted(len(refusals), 'refused bundle')} in {spool.folder}.", style="red")
    return 1 if refusals else 0
