"""Results go to standard output, and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

if TYPE_CHECKING:
    from stepwell.backend.services import Services

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

# Users' names stay text: Rich would read [bold] and :smile: in them.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def open_services() -> "Services":
    from stepwell.backend.services import Services

    return Services.open()


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_text(chunks: Iterable[str]) -> None:
    """As UTF-8 whatever the locale, since it is usually on its way into a file."""
    sys.stdout.buffer.writelines(chunk.encode() for chunk in chunks)
    sys.stdout.buffer.flush()


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float | None, str], None]]:
    """A function of the share done and a note. In a log, it prints a line for each tenth."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    logged = None
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(title, total=None, note="")

        def show(share: float | None, note: str) -> None:
            nonlocal logged
            bar.update(task, total=None if share is None else 1, completed=share or 0, note=note)
            if not err.is_terminal and share is not None and int(share * 10) != logged:
                logged = int(share * 10)
                err.print(f"{title}: {share:.0%} {note}".strip())

        yield show
