"""An operator's commands: `stepwell migrate`, `backup`, `restore`, `clean` and `user`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from stepwell.cli.terminal import open_services, progress_bar

users = typer.Typer(help="Make the first admin, or let one back in.", no_args_is_help=True)


def migrate() -> None:
    """Bring the database up to date. Every other command does so too."""
    open_services()
    print("The database is up to date.")


def backup(file: Annotated[Path, typer.Argument(help="The zip file to write.")]) -> None:
    """Write the database and every file in use into one archive. Work can go on meanwhile."""
    from stepwell.backend.admin import backups

    with progress_bar("Backing up") as show:
        warnings = backups.back_up(open_services(), file, lambda share: show(share, ""))
    print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def restore(file: Annotated[Path, typer.Argument(help="A backup.")]) -> None:
    """Add a backup's work to what is here. Nothing is lost, and nothing is added twice."""
    from stepwell.backend.admin import backups

    with progress_bar("Restoring") as show:
        merged = backups.restore(open_services(), file, lambda share: show(share, ""))
    tables = ("datasets", "studies", "runs", "users")
    counts = (f"{name}: {merged.added[name]:,}" for name in tables)
    print(f"Added {', '.join(counts)}.", *merged.notes, sep="\n")


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Remove the stored files that nothing refers to, and this machine's copies of them."""
    from stepwell.backend.storage import cleanup

    count, size = cleanup.clean(open_services(), dry_run)
    print(f"{'Would remove' if dry_run else 'Removed'} {count:,} files ({size / 1e6:,.1f} MB).")


@users.command()
def add(
    name: str, role: Annotated[Literal["admin", "member", "viewer"], typer.Option()] = "admin"
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    from stepwell.backend.auth import actions

    actions.add_user(open_services(), name, _password(), role)
    print(f"Added the {role} “{name}”. Everyone now has to sign in.")


@users.command()
def password(
    name: str,
    keep_tokens: Annotated[bool, typer.Option("--keep-tokens", help="Let them go on.")] = False,
) -> None:
    """Set an account's password, end its sessions, and revoke its API tokens."""
    from stepwell.backend.auth import actions

    tokens = actions.set_password(open_services(), name, _password(), not keep_tokens)
    print(f"“{name}” has a new password.")
    if tokens:
        print(f"API tokens that {'still work' if keep_tokens else 'were revoked'}: {tokens}.")


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
