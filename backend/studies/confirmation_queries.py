"""The studies that try another study's chosen order on fresh seeds."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.db.tables import Study


def confirming_studies(session: Session, study_ids: Sequence[int]) -> Sequence[Study]:
    """The oldest first. A study that has gained seeds may have chosen several orders in turn."""
    found = select(Study).where(Study.confirms_id.in_(study_ids))
    return session.scalars(found.order_by(Study.id)).all()
