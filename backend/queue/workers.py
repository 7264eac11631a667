"""Which workers are alive."""

from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from stepwell.backend.db.database import Now
from stepwell.backend.db.tables import Json, WorkerRow


def report_alive(
    session: Session, name: str, environment: Json, queues: list[str], seconds: float
) -> None:
    until = Now() + seconds
    session.merge(WorkerRow(name=name, environment=environment, queues=queues, alive_until=until))


def report_gone(session: Session, name: str) -> None:
    session.execute(delete(WorkerRow).where(WorkerRow.name == name))


def live_workers(session: Session) -> Sequence[WorkerRow]:
    alive = select(WorkerRow).where(WorkerRow.alive_until >= Now())
    return session.scalars(alive.order_by(WorkerRow.name)).all()
