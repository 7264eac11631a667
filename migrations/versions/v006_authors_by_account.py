"""Work and invitations belong to an account, not to a name, and a comparison counts its saves."""

import sqlalchemy as sa
from alembic import op

revision = "006"
down_revision = "005"
NAME_COLUMNS = {
    "studies": "author",
    "comparisons": "author",
    "comments": "author",
    "decisions": "who",
}


def upgrade() -> None:
    for table in (*NAME_COLUMNS, "credentials"):
        # In SQL: Alembic would copy and drop an SQLite table, and the drop would cascade.
        op.execute(
            f"ALTER TABLE {table} ADD COLUMN author_id INTEGER "
            f"CONSTRAINT fk_{table}_author_id REFERENCES users (id)"
        )
    # What is older than an account is not its work, whatever name it carries.
    for table, name in NAME_COLUMNS.items():
        op.execute(
            f"UPDATE {table} SET author_id = (SELECT id FROM users "
            f"WHERE users.name = {table}.{name} AND users.created <= {table}.created)"
        )
    # No invitation so far names its author, so any of them may be a disabled admin's.
    op.execute(
        "DELETE FROM credentials WHERE kind = 'invitation' "
        "AND EXISTS (SELECT 1 FROM users WHERE role = 'admin' AND disabled)"
    )
    op.add_column(
        "comparisons", sa.Column("revision", sa.Integer(), nullable=False, server_default="0")
    )
