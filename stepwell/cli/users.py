"""`stepwell user`."""

import sys
from typing import Annotated, Literal

import typer

from stepwell.cli.terminal import open_services

app = typer.Typer(help="Make the first admin, or let one back in.", no_args_is_help=True)


@app.command()
def add(
    name: str, role: Annotated[Literal["admin", "member", "viewer"], typer.Option()] = "admin"
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    from stepwell.backend.auth import actions as auth_actions

    auth_actions.add_user(open_services(), name, _password(), role)
    print(f"Added the {role} “{name}”. Everyone now has to sign in.")


@app.command()
def password(
    name: str,
    keep_tokens: Annotated[bool, typer.Option("--keep-tokens", help="Let them go on.")] = False,
) -> None:
    """Set an account's password, end its sessions, and revoke its API tokens."""
    from stepwell.backend.auth import actions as auth_actions

    tokens = auth_actions.set_password(open_services(), name, _password(), not keep_tokens)
    print(f"“{name}” has a new password.")
    if tokens:
        print(f"API tokens that {'still work' if keep_tokens else 'were revoked'}: {tokens}.")


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
