"""Old import paths, until nothing uses them."""

# ruff: noqa
from stepwell.study.jobs import branches as branches
