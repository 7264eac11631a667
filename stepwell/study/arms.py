"""Old import paths, until nothing uses them."""

# ruff: noqa
from stepwell.methods import order_of as order_of
from stepwell.methods.logged import LOGGED as LOGGED
from stepwell.methods.before_review import BEFORE_REVIEW as BEFORE_REVIEW
from stepwell.study.design import Arm as Arm
