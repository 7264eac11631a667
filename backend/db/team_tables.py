"""The tables of people and of what they say and share. A change here needs a migration too."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stepwell.backend.db.database import Now
from stepwell.backend.db.tables import NEVER_REUSE_IDS, Authored, Table, refers

VIEWER, MEMBER, ADMIN = ROLES = ("viewer", "member", "admin")
"""Each may do all that those before it may."""
SESSION, TOKEN, INVITATION = "session", "token", "invitation"


class User(Table):
    """An account is disabled and never deleted, so that its name stays its own on its work."""

    __tablename__ = "users"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    login: Mapped[str] = mapped_column(unique=True)
    """The name without its letter case."""
    password: Mapped[str]
    """An Argon2 hash."""
    role: Mapped[str]
    disabled: Mapped[bool] = mapped_column(default=False)
    created: Mapped[float] = mapped_column(default=Now())


class Credential(Authored, Table):
    """A session, an API token or an invitation. Only the secret's hash is kept."""

    __tablename__ = "credentials"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    """An invitation that has one sets that user's password."""
    label: Mapped[str]
    """A token's name, or the role that an invitation gives."""
    created: Mapped[float] = mapped_column(default=Now())
    expires: Mapped[float | None]
    user: Mapped[User | None] = relationship(lazy="joined", foreign_keys=user_id)
    author: Mapped[User | None] = relationship(foreign_keys="Credential.author_id")
    """The admin who made an invitation."""


class LoginAttempt(Table):
    __tablename__ = "login_attempts"
    id: Mapped[int] = mapped_column(primary_key=True)
    login: Mapped[str]
    address: Mapped[str]
    created: Mapped[float] = mapped_column(default=Now())


class Comment(Authored, Table):
    __tablename__ = "comments"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    comparison_id: Mapped[int] = refers("comparisons.id", index=True)
    author: Mapped[str]
    text: Mapped[str]
    created: Mapped[float] = mapped_column(default=Now())


class Share(Table):
    """A read-only link. It holds its page as HTML, so it shows nothing else and nothing new."""

    __tablename__ = "shares"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(unique=True)
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"))
    comparison_id: Mapped[int | None] = mapped_column(
        ForeignKey("comparisons.id", ondelete="CASCADE")
    )
    title: Mapped[str]
    page: Mapped[str] = mapped_column(deferred=True)
    images: Mapped[bool]
    author: Mapped[str]
    created: Mapped[float] = mapped_column(default=Now())
    expires: Mapped[float | None]
