"""Saving comparisons and commenting on them. One keeps its items, so it follows their studies."""

from stepwell.backend.access import Person
from stepwell.backend.services import Services
from stepwell.backend.store.lookup import get
from stepwell.backend.store.tables import Comparison
from stepwell.backend.store.team_tables import Comment
from stepwell.errors import FieldError, InputError
from stepwell.study.values import named


def save(
    services: Services, who: Person, saved_id: int | None, items: list[str], title: str, notes: str
) -> int:
    if len(items) < 2:
        raise InputError("A comparison needs at least two arms or runs.")
    with services.database.write() as session:
        saved = get(session, Comparison, saved_id) if saved_id else Comparison(author=who.name)
        who.check_owns(saved.author, "change a comparison")
        saved.items, saved.title, saved.notes = items, named("title", title), _prose(notes)
        session.add(saved)
    return saved.id


def delete(services: Services, who: Person, comparison_id: int) -> None:
    with services.database.write() as session:
        saved = get(session, Comparison, comparison_id)
        who.check_owns(saved.author, "delete a comparison")
        session.delete(saved)


def comment(services: Services, who: Person, comparison_id: int, text: str) -> int:
    if not _prose(text):
        raise FieldError({"text": "Write something first."})
    with services.database.write() as session:
        on = get(session, Comparison, comparison_id)
        session.add(made := Comment(comparison_id=on.id, author=who.name, text=_prose(text)))
    return made.id


def delete_comment(services: Services, who: Person, comment_id: int) -> None:
    with services.database.write() as session:
        found = get(session, Comment, comment_id)
        who.check_owns(found.author, "delete a comment")
        session.delete(found)


def _prose(text: str) -> str:
    return text.replace("\0", "").strip()
