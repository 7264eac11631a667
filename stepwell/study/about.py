"""Old import paths, until nothing uses them."""

# ruff: noqa
from stepwell.options import About as About
from stepwell.options import Setting as Setting
from stepwell.options import setting as setting
from stepwell.study.settings import SAMPLES as SAMPLES
from stepwell.study.settings import CLASSES as CLASSES
