"""Old import paths, until nothing uses them."""

# ruff: noqa
from stepwell.study.settings import Tasks as Tasks
