"""Users, their credentials, and attempts to sign in."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from stepwell.backend.db.database import Now
from stepwell.backend.db.tables import INVITATION, Credential, LoginAttempt, User

CURRENT = or_(Credential.expires.is_(None), Credential.expires > Now())


def all_users(session: Session) -> Sequence[User]:
    return session.scalars(select(User).order_by(User.login)).all()


def has_users(session: Session) -> bool:
    return session.scalar(select(User.id).limit(1)) is not None


def user_with_login(session: Session, login: str) -> User | None:
    return session.scalar(select(User).where(User.login == login))


def issue(
    session: Session, kind: str, user_id: int | None, label: str, seconds: float | None,
    author_id: int | None = None,
) -> str:  # fmt: skip
    """A new secret, which cannot be had again."""
    secret, expires = secrets.token_urlsafe(32), None if seconds is None else Now() + seconds
    session.execute(delete(Credential).where(Credential.expires < Now()))
    own = {"user_id": user_id, "author_id": author_id, "label": label, "expires": expires}
    session.add(Credential(kind=kind, digest=_digest(secret), **own))
    return secret


def credential_of(session: Session, kind: str, secret: str) -> Credential | None:
    own = select(Credential).where(Credential.kind == kind, Credential.digest == _digest(secret))
    found = session.scalar(own.where(CURRENT))
    return None if found and found.user and found.user.disabled else found


def credentials(session: Session, kind: str, user_id: int | None = None) -> Sequence[Credential]:
    found = select(Credential).where(Credential.kind == kind, CURRENT).order_by(Credential.id)
    return session.scalars(found.where(Credential.user_id == user_id) if user_id else found).all()


def withdraw(session: Session, user_id: int, *kinds: str) -> None:
    own = delete(Credential).where(Credential.user_id == user_id, Credential.kind.in_(kinds))
    session.execute(own)


def withdraw_invitations_by(session: Session, user_id: int) -> None:
    """And those of an unknown author, who may be this one."""
    authored = or_(Credential.author_id == user_id, Credential.author_id.is_(None))
    session.execute(delete(Credential).where(Credential.kind == INVITATION, authored))


def recent_attempts(session: Session, seconds: float) -> Sequence[LoginAttempt]:
    session.execute(delete(LoginAttempt).where(LoginAttempt.created < Now() - seconds))
    return session.scalars(select(LoginAttempt)).all()


def forget_attempts(session: Session, login: str, address: str | None = None) -> None:
    own = delete(LoginAttempt).where(LoginAttempt.login == login)
    session.execute(own.where(LoginAttempt.address == address) if address else own)


def _digest(secret: str) -> str:
    """The secret is 256 random bits, so a quick hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
