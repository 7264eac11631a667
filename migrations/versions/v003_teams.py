"""Accounts, comments, share links, and a study's author, tags and archiving."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "003"
down_revision = "002"


def upgrade() -> None:
    op.add_column("studies", sa.Column("author", sa.Text()))
    op.add_column("studies", _column("archived", sa.Boolean(), server_default=sa.false()))
    op.add_column("comparisons", sa.Column("author", sa.Text()))
    op.create_table(
        "tags",
        *_link("tags", "study_id", "studies"),
        _column("name", sa.Text()),
        sa.PrimaryKeyConstraint("study_id", "name", name="pk_tags"),
    )
    _table(
        "users",
        *_texts("name", "login", "password", "role"),
        _column("disabled", sa.Boolean()),
        sa.UniqueConstraint("login", name="uq_users_login"),
    )
    _table(
        "credentials",
        *_texts("kind", "digest", "label"),
        *_link("credentials", "user_id", "users", nullable=True),
        sa.Column("expires", sa.Double()),
        sa.UniqueConstraint("digest", name="uq_credentials_digest"),
    )
    _table("login_attempts", *_texts("login", "address"))
    _table(
        "comments", *_link("comments", "comparison_id", "comparisons"), *_texts("author", "text")
    )
    op.create_index("ix_comments_comparison_id", "comments", ["comparison_id"])
    _table(
        "shares",
        *_texts("token", "title", "page", "author"),
        *_link("shares", "study_id", "studies", nullable=True),
        *_link("shares", "comparison_id", "comparisons", nullable=True),
        _column("images", sa.Boolean()),
        sa.Column("expires", sa.Double()),
        sa.UniqueConstraint("token", name="uq_shares_token"),
    )


def _table(name: str, *parts: Any) -> None:
    own = _column("id", sa.Integer()), _column("created", sa.Double())
    key = sa.PrimaryKeyConstraint("id", name=f"pk_{name}")
    op.create_table(name, *own, *parts, key, sqlite_autoincrement=True)


def _column(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [_column(name, sa.Text()) for name in names]


def _link(table: str, column: str, target: str, nullable: bool = False) -> list[Any]:
    name = f"fk_{table}_{column}"
    return [
        sa.Column(column, sa.Integer(), nullable=nullable),
        sa.ForeignKeyConstraint([column], [f"{target}.id"], name=name, ondelete="CASCADE"),
    ]
