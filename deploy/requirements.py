"""Prints what an image installs, from pyproject.toml: `python requirements.py server|worker`."""

import re
import sys
import tomllib
from pathlib import Path

ONLY_FOR_WORKERS = {"pot", "safetensors", "timm", "torch", "torchvision", "transformers"}


def requirements(target: str) -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    every = [*project["dependencies"], *extras["s3"], *extras["lxmert"]]
    left_out = ONLY_FOR_WORKERS if target == "server" else set()
    return [line for line in every if re.split(r"[^\w-]", line)[0] not in left_out]


if __name__ == "__main__":
    print(*requirements(sys.argv[1]), sep="\n")
