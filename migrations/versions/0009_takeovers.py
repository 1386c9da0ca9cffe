"""A branch's parent, and the results of rescues."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("parent_id", sa.Text()))
    op.add_column("episodes", sa.Column("parent_step", sa.BigInteger()))
    op.add_column("episodes", sa.Column("taken_over_by", sa.Text()))
    is_branch = sa.text("parent_id IS NOT NULL")
    op.create_index(
        "ix_episodes_parent_id",
        "episodes",
        ["parent_id"],
        sqlite_where=is_branch,
        postgresql_where=is_branch,
    )
    op.create_table(
        "rescues",
        sa.Column("episode", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("witness", sa.Text()),
        sa.Column("tried", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("branches", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode"], ["episodes.number"], name="fk_rescues_episode", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("episode", "policy", name="pk_rescues"),
    )
