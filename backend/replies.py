"""Builds a reply from values that mypy cannot check, such as a row's. Pydantic checks them."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

Model = TypeVar("Model", bound=Mapping[str, object])

_adapter = cache(TypeAdapter[Any])


def validated(model: type[Model], values: Mapping[str, object]) -> Model:
    reply: Model = _adapter(model).validate_python(values)
    return reply


def from_attributes(model: type[Model], source: object, **given: object) -> Model:
    """Each of the model's keys that is not `given` is the attribute of `source` with that name.

    Pydantic's option of this name does not work for a TypedDict.
    """
    copied = {key: getattr(source, key) for key in model.__annotations__ if key not in given}
    return validated(model, copied | given)
