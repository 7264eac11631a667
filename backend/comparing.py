"""Saving comparisons. One keeps its items, so it follows their studies as they gain seeds."""

from stepwell.backend.services import Services
from stepwell.backend.store.lookup import get
from stepwell.backend.store.tables import Comparison
from stepwell.errors import FieldError, InputError
from stepwell.study.values import clean_name


def save(services: Services, saved_id: int | None, items: list[str], title: str, notes: str) -> int:
    if len(items) < 2:
        raise InputError("A comparison needs at least two arms or runs.")
    try:
        title = clean_name(title)
    except InputError as error:
        raise FieldError({"title": str(error)}) from error
    with services.database.write() as session:
        saved = Comparison() if saved_id is None else get(session, Comparison, saved_id)
        saved.items, saved.title, saved.notes = items, title, notes.replace("\0", "").strip()
        session.add(saved)
    return saved.id


def delete(services: Services, comparison_id: int) -> None:
    with services.database.write() as session:
        session.delete(get(session, Comparison, comparison_id))
