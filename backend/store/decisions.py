"""Decisions about labels."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.store.tables import Decision

KEEP, RELABEL, EXCLUDE = "keep", "relabel", "exclude"


def history_of(session: Session, dataset_id: int) -> list[Decision]:
    """Those that are not undone, oldest first."""
    standing = select(Decision).where(Decision.dataset_id == dataset_id, Decision.undone.is_(None))
    return list(session.scalars(standing.order_by(Decision.id)))


def in_force(session: Session, dataset_id: int) -> dict[int, Decision]:
    """The latest decision on each sample id."""
    return {decision.sample: decision for decision in history_of(session, dataset_id)}
