"""Saving comparisons and commenting on them. One keeps its items, so it follows their studies."""

from stepwell.backend.comparisons.schemas import ComparisonText
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Comment, Comparison
from stepwell.backend.permissions import Person
from stepwell.backend.services import Services
from stepwell.errors import FieldError, InputError, RefusedError
from stepwell.study.values import named

CONFLICT = (
    "This comparison was saved again after you opened it, so yours was not saved over it. "
    "Save a copy to keep both, or reload to see the newer one."
)


def save(
    services: Services, who: Person, saved_id: int | None, items: list[str], text: ComparisonText
) -> int:
    """With a `revision`, the saved comparison is changed only if that is still its own."""
    if len(items) < 2:
        raise InputError("A comparison needs at least two arms or runs.")
    with services.database.exclusive_write() as session:
        if saved_id is None:
            saved = Comparison(author=who.name, author_id=who.id)
        else:
            saved = get(session, Comparison, saved_id)
            if text.revision not in (None, saved.revision):
                raise RefusedError(CONFLICT, 409)
            saved.revision += 1
        saved.items, saved.title = items, named("title", text.title)
        saved.notes = _prose(text.notes)
        session.add(saved)
    return saved.id


def delete(services: Services, comparison_id: int) -> None:
    with services.database.write() as session:
        session.delete(get(session, Comparison, comparison_id))


def comment(services: Services, who: Person, comparison_id: int, text: str) -> int:
    if not _prose(text):
        raise FieldError({"text": "Write something first."})
    with services.database.write() as session:
        on = get(session, Comparison, comparison_id)
        made = Comment(comparison_id=on.id, author=who.name, author_id=who.id, text=_prose(text))
        session.add(made)
    return made.id


def delete_comment(services: Services, comment_id: int) -> None:
    with services.database.write() as session:
        session.delete(get(session, Comment, comment_id))


def _prose(text: str) -> str:
    return text.replace("\0", "").strip()
