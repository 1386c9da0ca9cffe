"""Which episodes have their observations, and which wait for a replay to bring them."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("is_observed", sa.Boolean()))
    op.create_table(
        "wanted_observations",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("episode", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("failure", sa.Text()),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_wanted_observations_job_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["episode"],
            ["episodes.number"],
            name="fk_wanted_observations_episode",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("job_id", "episode", name="pk_wanted_observations"),
    )
    op.create_index("ix_wanted_observations_episode", "wanted_observations", ["episode"])
