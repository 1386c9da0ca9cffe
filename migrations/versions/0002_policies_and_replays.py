"""Which files played an episode, and whether a replay has reproduced it.

Columns are only added: on SQLite, rebuilding `episodes` would delete every row that refers to it.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("policy", sa.Text()))
    for name in "is_replaced", "was_replayed":
        op.add_column(
            "episodes", sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)
        )
    op.create_index(
        "ix_episodes_is_replaced_run_id",
        "episodes",
        ["is_replaced", "run_id"],
        sqlite_where=sa.text("is_replaced = 1"),
        postgresql_where=sa.text("is_replaced"),
    )
    op.create_table(
        "policy_files",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("read_at", sa.DateTime(), nullable=False),
        sa.Column("is_played", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_policy_files_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name="pk_policy_files"),
    )
