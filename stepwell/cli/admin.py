"""`stepwell migrate`, `backup`, `restore` and `clean`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stepwell.cli.terminal import open_services, progress_bar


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
    counts = (
        f"{name}: {merged.added[name]:,}" for name in ("datasets", "studies", "runs", "users")
    )
    print(f"Added {', '.join(counts)}.", *merged.notes, sep="\n")


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Remove the stored files that nothing refers to, and this machine's copies of them."""
    from stepwell.backend.storage import cleanup

    count, size = cleanup.clean(open_services(), dry_run)
    print(f"{'Would remove' if dry_run else 'Removed'} {count:,} files ({size / 1e6:,.1f} MB).")
