"""Old import paths, until nothing uses them."""

# ruff: noqa
from stepwell.study.settings import field_label as field_label
