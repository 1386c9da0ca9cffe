"""Indexes that find filmed episodes, and count checkpoints, without reading rows."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.drop_index("ix_episodes_checkpoint_number_outcome", "episodes")
    _index("checkpoint", "number", "outcome", "ended")
    op.drop_index("ix_episodes_filmed_date_number", "episodes")
    is_filmed = sa.text("filmed_date IS NOT NULL")
    _index("filmed_date", "number", "outcome", "return", "length", only=is_filmed)
    _index("run_id", "outcome", "filmed_date", "number", only=is_filmed)
    _index("checkpoint", "filmed_date", "number", "outcome", only=is_filmed)


def _index(*columns: str, only: sa.TextClause | None = None) -> None:
    name = "_".join(["ix_episodes", *columns])
    op.create_index(name, "episodes", columns, sqlite_where=only, postgresql_where=only)
