"""Each run's group and config values, where a filter can reach them."""

import itertools

import sqlalchemy as sa
from alembic import op

from rollreel.core.config import flatten, is_job_spec

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("runs", sa.Column("recorded_group", sa.Text()))
    values = op.create_table(
        "run_values",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("number", sa.Double()),
        sa.Column("is_from_job", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_run_values_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "name", name="pk_run_values"),
    )
    columns = ["name", "text", "run_id", "number"]
    op.create_index("ix_run_values_name_text_run_id_number", "run_values", columns)
    texts = (sa.column(name, sa.JSON) for name in ("config", "provenance"))
    configs = sa.table("run_configs", sa.column("run_id"), *texts)
    stored = op.get_bind().execute(sa.select(configs).order_by(sa.text("run_id, created_at")))
    for run_id, own in itertools.groupby(stored.all(), lambda row: row.run_id):
        kinds = [(is_job_spec(row.config, row.provenance), row.config) for row in own]
        rows = {
            name: {"run_id": run_id, "name": name, "is_from_job": is_job} | value._asdict()
            for is_job, config in sorted(kinds, key=lambda kind: not kind[0])
            for name, value in flatten(config, is_job=is_job).items()
        }
        if rows:
            op.get_bind().execute(values.insert(), list(rows.values()))
