"""`rollreel doctor`."""

import typer

from rollreel.cli.output import plain, stdout
from rollreel.errors import describe


def doctor() -> None:
    """Check the folder, the database, ffmpeg and rendering."""
    from rollreel.cli.checks import CHECKS
    from rollreel.settings import Settings

    failures = 0
    for name, check in CHECKS.items():
        try:
            line = plain(f"✓ {name}: {check(Settings.from_env())}")
        except Exception as error:
            line = plain(f"✕ {name}: {describe(error)}", "red")
            failures += 1
        stdout.print(line, soft_wrap=True)
    raise typer.Exit(1 if failures else 0)
