"""What commands print where there is no wide terminal."""

import time

from rich.table import Table
from typer.main import get_command
from typer.testing import CliRunner

from stepwell.cli import terminal
from stepwell.cli.main import app


def test_no_flag_seems_to_take_a_value():
    commands = [([], get_command(app))]
    for words, command in commands:
        commands += [
            ([*words, name], own) for name, own in getattr(command, "commands", {}).items()
        ]
        printed = CliRunner().invoke(app, [*words, "--help"]).stdout
        assert "--help" in printed and "<bool>" not in printed, words
    assert len(commands) > 20


def test_in_a_log_only_slow_work_prints_its_progress(capsys, monkeypatch):
    for seconds, lines in [(2, []), (100, ["30%", "60%", "90%"])]:
        clock = [0]
        monkeypatch.setattr(time, "monotonic", lambda clock=clock: clock[0])
        with terminal.progress_bar("Importing") as show:
            for percent in range(101):
                clock[0] = seconds * percent / 100
                show(percent / 100, "")
        assert capsys.readouterr().err.splitlines() == [f"Importing: {line}" for line in lines]


def test_a_table_wider_than_the_terminal_loses_nothing(capsys):
    cells = [f"anti-curriculum-{column}" for column in range(30)]
    (table := Table(box=None, show_header=False)).add_row(*cells)
    terminal.print_table(table)
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [cells]
