"""Old import paths, until nothing uses them."""

# ruff: noqa
from stepwell.plugins import MODELS as MODELS
from stepwell.plugins import SCORES as SCORES
from stepwell.plugins import PACINGS as PACINGS
from stepwell.plugins import GROUPS as GROUPS
from stepwell.plugins import Option as Option
from stepwell.plugins import Plugin as Plugin
from stepwell.plugins import Mention as Mention
from stepwell.plugins import is_plugin as is_plugin
from stepwell.plugins import installed as installed
from stepwell.plugins import discovered as discovered
from stepwell.plugins import function_of as function_of
from stepwell.plugins import plugin_of as plugin_of
