"""Saved comparisons."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.store.tables import Comparison


def all_comparisons(session: Session) -> Sequence[Comparison]:
    return session.scalars(select(Comparison).order_by(Comparison.id.desc())).all()
