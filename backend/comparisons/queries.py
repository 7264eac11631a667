"""Saved comparisons, and the comments on them."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.db.tables import Comment, Comparison


def all_comparisons(session: Session) -> Sequence[Comparison]:
    return session.scalars(select(Comparison).order_by(Comparison.id.desc())).all()


def comments_on(session: Session, comparison_id: int) -> Sequence[Comment]:
    own = select(Comment).where(Comment.comparison_id == comparison_id)
    return session.scalars(own.order_by(Comment.id)).all()
