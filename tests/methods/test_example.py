"""The contributing guide's example is one new file and one line in the registry."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_example_appears_everywhere_with_no_other_edit(tmp_path):
    package = tmp_path / "stepwell"
    package.mkdir()
    for each in (ROOT / "stepwell").iterdir():
        if each.name not in ("methods", "__pycache__"):
            (package / each.name).symlink_to(each.resolve())
    shutil.copytree(ROOT / "stepwell" / "methods", package / "methods")
    shutil.copy(ROOT / "examples" / "skip_learned.py", package / "methods")
    registry = package / "methods" / "__init__.py"
    registry.write_text(registry.read_text().replace('"logged",\n', '"logged",\n"skip_learned",\n'))
    (tmp_path / "tests").symlink_to(ROOT / "tests")

    tests = ["tests/methods/test_contract.py", "tests/methods/with_example.py"]
    options = ["--disable-plugin-autoload", "--import-mode=importlib", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-v",
            *options,
            *tests,
            "-k",
            "skip-learned or with_example",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "a_field_for_each_option[skip-learned] PASSED" in done.stdout
    assert "draws_the_same[skip-learned] PASSED" in done.stdout
