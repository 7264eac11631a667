import re
from pathlib import Path

from typer.main import get_command

from stepwell.backend.config import Config
from stepwell.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DOCS = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def commands(command, name):
    below = getattr(command, "commands", {})
    return [full for key, each in below.items() for full in commands(each, f"{name} {key}")] or [
        name
    ]


def test_every_command_and_environment_variable_is_documented():
    variables = [f"STEPWELL_{name.upper()}" for name in Config.model_fields]
    names = [*commands(get_command(app), "stepwell"), *variables]
    assert "stepwell dataset add" in names
    assert [name for name in names if name not in DOCS] == []


def test_links_lead_to_files_and_the_readme_lists_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
