"""`rollreel sync`."""

import typer

from rollreel.cli.output import plural, say, show


def sync() -> None:
    """Store the episodes that wait in the spool."""
    from rollreel.library.ingest import store_spool
    from rollreel.library.library import Library

    with Library.existing() as library:
        show(f"Stored {plural(store_spool(library), 'new episode')}.")
        if left := library.spool.damaged():
            say(f"{plural(len(left), 'damaged bundle')} in {library.spool.folder}.", style="red")
            raise typer.Exit(1)
