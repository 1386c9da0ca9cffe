"""`rollreel user` and `token`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from rollreel.cli.maintenance import open_here, refuse_server
from rollreel.cli.output import say, show, show_table

user_app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Manage accounts.")
Name = Annotated[str, Argument(metavar="NAME")]
FromStdin = Annotated[
    bool, Option("--password-stdin", help="Read the password from the first line of stdin.")
]
_ROLES = "viewer, member or admin."

token_app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Manage API tokens.")


@user_app.command()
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


@user_app.command("list")
def list_users() -> None:
    """List accounts."""
    from rollreel.library.access.accounts import list_accounts

    with open_here("user") as library:
        rows = [(each.name, each.role, each.created_at.date()) for each in list_accounts(library)]
    show_table(["name", "role", "since"], rows)


@user_app.command("role")
def change_role(name: Name, role: Annotated[str, Argument(metavar="ROLE", help=_ROLES)]) -> None:
    """Change an account's role."""
    from rollreel.library.access.accounts import get_account, set_role

    with open_here("user") as library:
        set_role(library, get_account(library, name).id, role)
    say(f"{name} is now {role}.")


@user_app.command()
def password(name: Name, password_stdin: FromStdin = False) -> None:
    """Set an account's password, and end its sign-ins."""
    from rollreel.library.access.accounts import get_account, set_password

    with open_here("user") as library:
        set_password(library, get_account(library, name).id, _read_password(password_stdin))
    say(f"Changed the password of {name}, who is now signed out. Their tokens still work.")


@user_app.command()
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


@token_app.command()
def create(
    name: Annotated[str, Argument(metavar="NAME", help="What it is for, such as cluster.")],
    user: Annotated[str, Option(metavar="NAME", help="The account that it acts as.")],
    upload_only: Annotated[
        bool, Option("--upload-only", help="Let it send episodes and nothing else.")
    ] = False,
    days: Annotated[int | None, Option(metavar="N", help="Let it expire.")] = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from rollreel.library.access.accounts import get_account
    from rollreel.library.access.credentials import create_token

    with open_here("token") as library:
        account = get_account(library, user)
        show(create_token(library, account, name, upload_only=upload_only, days=days))


@token_app.command("list")
def list_all_tokens() -> None:
    """List everybody's tokens."""
    from rollreel.library.access.accounts import list_accounts
    from rollreel.library.access.credentials import list_tokens

    with open_here("token") as library:
        owners = {account.id: account.name for account in list_accounts(library)}
        rows = [
            (
                token.id,
                token.name,
                owners.get(token.account_id),
                "upload only" if token.upload_only else "all",
                token.used_at and token.used_at.date(),
                token.expires_at and token.expires_at.date(),
            )
            for token in list_tokens(library)
        ]
    show_table(["id", "name", "user", "rights", "last used", "expires"], rows)


@token_app.command()
def revoke(
    token_id: Annotated[str, Argument(metavar="ID", help="As `rollreel token list` shows it.")],
) -> None:
    """Stop a token from working."""
    from rollreel.library.access.credentials import revoke_token

    with open_here("token") as library:
        revoke_token(library, token_id)
    say(f"Revoked {token_id}.")
