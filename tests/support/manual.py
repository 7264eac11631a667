"""The docs, the code in them, and a terminal that types their commands."""

import io
import math
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir, nullcontext, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).parents[2]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
DOCS = "\n".join(PAGES.values())
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
NUMBER = re.compile(r"([-+−]?\d+\.\d+)")
TRAINED = re.compile(r"study (run|show|export)|dataset score|fair\.txt|backup")
"""The commands whose figures depend on a trained model."""
POINTS = 5.0
"""How far another processor's rounding may move those, as a level has only 80 test images."""


def blocks(language):
    return [block for own, block in FENCED.findall(DOCS) if own == language]


def commands(command, name="stepwell"):
    """Those that do something, by their whole name."""
    below = getattr(command, "commands", {}).items()
    return {k: v for key, each in below for k, v in commands(each, f"{name} {key}").items()} or {
        name: command
    }


def transcript(block):
    """Each command of a console block, with the output that stands below it."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def agrees(command, shown, printed):
    """Whether they are equal, but for white space and for a trained model's figures."""
    ours, theirs = (NUMBER.split(text) for text in (shown, printed))
    if [part.split() for part in ours[::2]] != [part.split() for part in theirs[::2]]:
        return False
    allowed = POINTS if TRAINED.search(command) else 0
    figures = ([float(n.replace("−", "-")) for n in parts[1::2]] for parts in (ours, theirs))
    return all(abs(a - b) <= allowed for a, b in zip(*figures, strict=True))


class Terminal:
    """A reader's terminal, in the folder of an installation.

    Stepwell, its jobs and Python scripts run in this process, so that torch is loaded only once.
    Other commands, and whatever follows a `|` or a `>`, go to the shell.
    """

    def __init__(self, installation):
        self.installation = installation

    def follow(self, text):
        """Save a page's named files and type its commands. Yields (command, shown, printed)."""
        for language, block in FENCED.findall(text):
            if named := re.match(r"# (\w[\w-]*\.(?:toml|py))\n", block):
                (self.installation.folder / named[1]).write_text(block, encoding="utf-8")
            if language == "console":
                for command, shown in transcript(block):
                    yield command, shown, self.type(command.replace("\\\n", ""))

    def type(self, line):
        if "localhost:8000" in line:
            line = line.replace("localhost:8000", self._server)
        if not line.startswith(("stepwell ", "python ")):
            return self._shell(line, "")
        command, rest = re.fullmatch(r"(.*?)( [|>] .*)?", line).groups()
        command, _, source = command.partition(" < ")
        typed = (self.installation.folder / source).read_text() if source else ""
        notes, output = self._in_process(shlex.split(command), typed)
        return notes + (self._shell(f"cat{rest}", output) if rest else output)

    @cached_property
    def _server(self):
        return self.installation.serve("serve", "--workers", 0)[1]

    def _shell(self, line, typed):
        programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = self.installation.environment | {"PATH": programs, "no_proxy": "*"}
        options = {"cwd": self.installation.folder, "env": environment, "encoding": "utf-8"}
        return subprocess.check_output(line, shell=True, input=typed, **options)

    def _in_process(self, words, typed):
        from stepwell.cli import terminal
        from stepwell.cli.main import main

        def start_workers(*_):
            self.installation.work_off()
            return nullcontext()

        notes, output = io.StringIO(), io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with (
            chdir(self.installation.folder),
            patch.dict(os.environ, self.installation.environment, clear=True),
            patch("sys.argv", words),
            patch("sys.stdin", io.StringIO(typed)),
            patch("stepwell.cli.waiting.start_workers", start_workers),
            patch.object(terminal, "LOG_SECONDS", math.inf),
            redirect_stdout(output),
            redirect_stderr(notes),
        ):
            try:
                if words[0] == "python":
                    runpy.run_path(words[1], run_name="__main__")
                else:
                    main()
            except SystemExit as end:
                if end.code:
                    print(end.code, file=sys.stderr)
        return notes.getvalue(), output.buffer.getvalue().decode()
