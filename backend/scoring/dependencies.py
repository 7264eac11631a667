"""The selection of samples that a route's address names."""

from typing import Annotated, Literal

from fastapi import Depends, Query

from stepwell.backend.scoring.selection import Selection


async def _selection(selection: Annotated[Selection, Query()]) -> Selection:
    return selection


SelectionDep = Annotated[Selection, Depends(_selection)]
Axis = Literal["log", "linear"] | None
