import re
import shlex
import tomllib

import pytest
from typer.main import get_command

import stepwell
from stepwell.backend.config import Config
from stepwell.cli.main import app
from stepwell.study.reading import read_design
from tests.support.manual import PAGES, ROOT, blocks, commands

COMMANDS = commands(get_command(app))
TEXTS = {page.name: text for page, text in PAGES.items()}


def code_in(*texts):
    """Each span of code, and each line of a block."""
    fenced = re.compile(r"^```\w*\n(.*?)^```", re.S | re.M)
    return [
        piece
        for text in texts
        for piece in (
            *"".join(fenced.findall(text)).replace("\\\n", "").splitlines(),
            *re.findall(r"`([^`]+)`", fenced.sub("", text)),
        )
    ]


def names(name, pieces):
    return any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", piece) for piece in pieces)


def first_cells(text):
    """Each table row, by the code in its first cell."""
    rows = re.findall(r"^\| (`.*?) \| (.*)", text, re.M)
    return {piece: rest for first, rest in rows for piece in code_in(first)}


def undocumented(texts):
    rows, everywhere = first_cells(texts["reference.md"]), code_in(*texts.values())
    for name, command in COMMANDS.items():
        own = " ".join(rest for piece, rest in rows.items() if names(name, [piece]))
        yield from [name] * (not own)
        # An option stands beside its command, in the command's row, or on a page that it links to.
        linked = (texts[page] for page in re.findall(r"\]\((\w[\w-]*\.md)", own))
        pieces = [piece for piece in code_in(own, *linked) if piece.startswith("--")]
        pieces += [piece for piece in everywhere if names(name, [piece])]
        options = (o for p in command.params if not p.hidden for o in p.opts if o.startswith("--"))
        yield from (f"{name} {option}" for option in options if not names(option, pieces))
    variables = (f"STEPWELL_{name.upper()}" for name in Config.model_fields)
    yield from (name for name in variables if name not in first_cells("\n".join(texts.values())))
    library = code_in(texts["library.md"], texts["plugins.md"])
    # A class's name is unmistakable, and a function's is an everyday word.
    public = [name if name[0].isupper() else f"stepwell.{name}" for name in stepwell.__all__]
    public += [f"client.{name}" for name in vars(stepwell.Client) if not name.startswith("_")]
    yield from (name for name in public if not names(name, library))


def test_every_command_option_variable_and_public_name_is_documented():
    assert list(undocumented(TEXTS)) == []


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("stepwell.score(", "stepwell.score"),
        ("stepwell.bins(", "stepwell.bins"),
        ("client.wait(", "client.wait"),
        ("[--bins K]", "stepwell scores from-logits --bins"),
        ("`stepwell migrate` |", "stepwell migrate"),
        ("| `STEPWELL_HOME`", "STEPWELL_HOME"),
    ],
)
def test_a_name_is_missed_though_its_word_stands_elsewhere(words, name):
    assert name in undocumented({page: text.replace(words, "") for page, text in TEXTS.items()})


def test_the_commands_and_study_files_in_them_are_valid():
    lines = [
        line for block in blocks("sh") for line in re.findall(r"\bstepwell [a-z][^#>&\n]*", block)
    ]
    assert len(lines) > 10
    for line in lines:
        name = next(name for name in COMMANDS if f"{line.strip()} ".startswith(f"{name} "))
        COMMANDS[name].make_context(name, shlex.split(line.removeprefix(name)))
    studies = [
        found for block in blocks("toml") if "project" not in (found := tomllib.loads(block))
    ]
    assert len([read_design({"name": "Docs"} | study) for study in studies]) > 3


def test_links_lead_to_files_and_headings_and_the_readme_lists_every_page():
    for page, text in PAGES.items():
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / link).resolve() if link else page
            assert target.exists(), f"{page.name} links to {link}"
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in ("", *anchors), f"{page.name} links to {link}#{anchor}"
    readme, *others = PAGES
    assert [p.name for p in others if p.relative_to(ROOT).as_posix() not in PAGES[readme]] == []
