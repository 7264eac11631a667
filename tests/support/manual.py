"""The docs, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
DOCS = "\n".join(PAGES.values())


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", DOCS, re.S | re.M)


def commands(command, name="stepwell"):
    """Those that do something, by their whole name."""
    below = getattr(command, "commands", {}).items()
    return {k: v for key, each in below for k, v in commands(each, f"{name} {key}").items()} or {
        name: command
    }
