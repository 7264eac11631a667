"""What a command calls a field that study files and JSON name by its key."""

from collections.abc import Sequence

import typer
from typer.main import get_command


def flag_of(app: typer.Typer, arguments: Sequence[str], field: str) -> str:
    """The flag that sets the field in the command that `arguments` run, or nothing if none does.

    An environment variable keeps its name.
    """
    command = get_command(app)
    for word in arguments:
        command = getattr(command, "commands", {}).get(word, command)
    flag = "--" + field.rpartition(".")[2].replace("_", "-")
    if any(flag in parameter.opts for parameter in command.params):
        return flag
    return field if field.isupper() else ""
