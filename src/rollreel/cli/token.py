"""`rollreel token`."""

from typing import Annotated

import typer
from typer import Argument, Option

from rollreel.cli.housekeeping import open_here
from rollreel.cli.output import say, show, show_table

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Manage API tokens.")


@app.command()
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
    from rollreel.library.access.tokens import create_token

    with open_here("token") as library:
        account = get_account(library, user)
        show(create_token(library, account, name, upload_only=upload_only, days=days))


@app.command("list")
def list_() -> None:
    """List everybody's tokens."""
    from rollreel.library.access.accounts import list_accounts
    from rollreel.library.access.tokens import list_tokens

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


@app.command()
def revoke(
    token_id: Annotated[str, Argument(metavar="ID", help="As `rollreel token list` shows it.")],
) -> None:
    """Stop a token from working."""
    from rollreel.library.access.tokens import revoke_token

    with open_here("token") as library:
        revoke_token(library, token_id)
    say(f"Revoked {token_id}.")
