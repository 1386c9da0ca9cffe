"""Posters of unfilmed episodes, and what looking has cost."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "previews",
        sa.Column("episode", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("medium", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("poster", sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["episode"], ["episodes.number"], name="fk_previews_episode", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("episode", "medium", name="pk_previews"),
    )
    op.create_index(
        "ix_previews_made_at_medium_seconds_size",
        "previews",
        ["made_at", "medium", "seconds", "size"],
    )
