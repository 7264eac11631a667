"""What the reply models of all features share.

A reply model is a TypedDict, which Pydantic takes as a route's response model. So mypy checks the
view that builds it, /openapi.json describes it, and a template or a figure reads it as plain data.
"""

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict


@with_config(ConfigDict(extra="allow"))
class Reply(TypedDict):
    """A key that a model does not declare is sent all the same, and a test fails for it."""


class Created(Reply):
    id: int
