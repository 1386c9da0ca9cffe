"""What only rollreel-client has: its one command, and its check against the full install."""

import importlib.metadata
import sys

ONLY_RECORDS = (
    "This Python has rollreel-client, which only records. Use the full rollreel, installed in "
    "another environment, on the same folder or server."
)


def check_alone() -> None:
    """pip lets the two overwrite each other's files, and removing either breaks the other."""
    if any(importlib.metadata.distributions(name="rollreel")):
        raise ImportError(
            "rollreel and rollreel-client are both installed, and they share their files. Run "
            "`pip uninstall rollreel rollreel-client`, and install one of them again. The full "
            "rollreel does all that the client does."
        )


def main() -> None:
    from rollreel import __version__
    from rollreel.errors import RollreelError
    from rollreel.remote.sync import send_on_command
    from rollreel.settings import Settings

    if sys.argv[1:] == ["--version"]:
        return print("rollreel-client", __version__)
    try:
        if sys.argv[1:] != ["sync"] or not (settings := Settings.from_env()).server:
            sys.exit(f"{ONLY_RECORDS} Its one command is `rollreel sync`, with ROLLREEL_SERVER.")
        sys.exit("\n".join(send_on_command(settings, print)) or None)
    except RollreelError as error:
        sys.exit(f"Error: {error}")
