"""The `stepwell` command."""

import sys
from typing import Annotated

import typer

from stepwell import __version__
from stepwell.cli import datasets, doctor, scores, serving, studies, upkeep, users
from stepwell.errors import InputError, StorageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (serving.demo, serving.serve, serving.worker, doctor.doctor):
    app.command()(command)
for chore in (upkeep.migrate, upkeep.backup, upkeep.restore, upkeep.clean):
    app.command()(chore)
app.add_typer(users.app, name="user")
app.add_typer(datasets.app, name="dataset")
app.add_typer(studies.app, name="study")
app.add_typer(scores.app, name="scores")


@app.callback(invoke_without_command=True)
def stepwell(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Find out whether the order of your training data matters."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="stepwell")
    except (InputError, StorageError) as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        if not isinstance(error, OperationalError):
            raise
        sys.exit(f"Error: the database cannot be reached: {str(error.orig).splitlines()[0]}")
