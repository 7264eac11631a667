"""Task curricula: epochs record their tasks, and a study may have no scoring."""

import sqlalchemy as sa
from alembic import op

revision = "002"
down_revision = "001"


def upgrade() -> None:
    op.add_column("epochs", sa.Column("tasks", sa.JSON(), nullable=True))
    with op.batch_alter_table("study_runs") as table:
        table.alter_column("scoring_id", existing_type=sa.Integer(), nullable=True)
