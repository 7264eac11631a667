"""Read-only links to a study or a comparison, frozen as it was when shared."""

import secrets

from stepwell.backend.comparisons.views import compare_view, saved_record
from stepwell.backend.db.database import Now
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Comparison, Share
from stepwell.backend.exports.views import report_context
from stepwell.backend.services import Services
from stepwell.frontend.reports import report_body


def share(
    services: Services, kind: str, subject_id: int, images: bool, days: float | None, author: str,
    items: list[str] | None = None,
) -> str:  # fmt: skip
    """`kind` is `study` or `comparison`, whose saved arms `items` replace. Returns the token."""
    with services.database.read() as session:
        if kind == "study":
            context = report_context(session, services.files, subject_id, images)
        else:
            saved = saved_record(get(session, Comparison, subject_id))
            view = compare_view(session, services.files, items or saved["items"]) | {"saved": saved}
            context = {"title": saved["title"], "view": view | ({} if images else {"images": None})}
    made = Share(
        token=secrets.token_urlsafe(24),
        title=context["title"],
        page=report_body(kind, context),
        images=images,
        author=author,
        expires=None if days is None else Now() + days * 24 * 3600,
        **{f"{kind}_id": subject_id},
    )
    with services.database.write() as session:
        session.add(made)
    return made.token


def revoke(services: Services, share_id: int) -> None:
    with services.database.write() as session:
        session.delete(get(session, Share, share_id))
