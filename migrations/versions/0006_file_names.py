"""The name of the file that an episode was imported from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("file", sa.Text()))
