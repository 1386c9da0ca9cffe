"""A log of what episodes were before they were filmed or marked."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_RowNumber = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "changes",
        sa.Column("number", _RowNumber, nullable=False),
        sa.Column("episode", _RowNumber, nullable=False),
        sa.Column("fact", sa.Text(), nullable=False),
        sa.Column("was", sa.Text()),
        sa.ForeignKeyConstraint(
            ["episode"], ["episodes.number"], name="fk_changes_episode", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="pk_changes"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_changes_fact_number", "changes", ["fact", "number"])
    op.create_index("ix_changes_episode_fact_number", "changes", ["episode", "fact", "number"])
