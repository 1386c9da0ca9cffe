"""`rollreel user`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from rollreel.cli.housekeeping import open_here, refuse_server
from rollreel.cli.output import say, show_table

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Manage accounts.")
Name = Annotated[str, Argument(metavar="NAME")]
FromStdin = Annotated[
    bool, Option("--password-stdin", help="Read the password from the first line of stdin.")
]
_ROLES = "viewer, member or admin."


@app.command()
def add(
    name: Name,
    role: Annotated[str, Option("--role", metavar="ROLE", help=_ROLES)] = "member",
    password_stdin: FromStdin = False,
) -> None:
    """Make an account."""
    from rollreel.library.access.accounts import add_account, check_role
    from rollreel.library.library import Library

    refuse_server("user")
    with Library() as library:
        account = add_account(library, name, check_role(role), _read_password(password_stdin))
        say(f"Added {account.name} as {account.role} to {library.database}.")


@app.command("list")
def list_() -> None:
    """List accounts."""
    from rollreel.library.access.accounts import list_accounts

    with open_here("user") as library:
        rows = [(each.name, each.role, each.created_at.date()) for each in list_accounts(library)]
    show_table(["name", "role", "since"], rows)


@app.command("role")
def change_role(name: Name, role: Annotated[str, Argument(metavar="ROLE", help=_ROLES)]) -> None:
    """Change an account's role."""
    from rollreel.library.access.accounts import get_account, set_role

    with open_here("user") as library:
        set_role(library, get_account(library, name).id, role)
    say(f"{name} is now {role}.")


@app.command()
def password(name: Name, password_stdin: FromStdin = False) -> None:
    """Set an account's password, and end its sign-ins."""
    from rollreel.library.access.accounts import get_account, set_password

    with open_here("user") as library:
        set_password(library, get_account(library, name).id, _read_password(password_stdin))
    say(f"Changed the password of {name}, who is now signed out. Their tokens still work.")


@app.command()
def remove(name: Name) -> None:
    """Remove an account and its tokens. What it wrote stays."""
    from rollreel.library.access.accounts import get_account, remove_account

    with open_here("user") as library:
        remove_account(library, get_account(library, name).id)
    say(f"Removed {name}.")


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
