"""`rollreel doctor`."""

import typer

from rollreel.cli.output import plain, stdout
from rollreel.errors import describe


def doctor() -> None:
    """Check the folder, the database or server, ffmpeg and rendering."""
    from rollreel.cli.checks import checks_for
    from rollreel.settings import Settings

    failures, settings = 0, Settings.from_env()
    for name, check in checks_for(settings).items():
        try:
            line = plain(f"✓ {name}: {check(settings)}")
        except Exception as error:
            line = plain(f"✕ {name}: {describe(error)}", "red")
            failures += 1
        stdout.print(line, soft_wrap=True)
    raise typer.Exit(1 if failures else 0)
