"""Merged into `results`."""

from stepwell.frontend.figures.results import *  # noqa: F403
