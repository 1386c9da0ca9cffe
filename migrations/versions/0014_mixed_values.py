"""A run that was started with several values of a config key has none of them."""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

from rollreel.core.config import find_mixed, is_job_spec

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    texts = (sa.column(name, sa.JSON) for name in ("config", "provenance"))
    configs = sa.table("run_configs", sa.column("run_id"), *texts)
    columns = (sa.column(name, sa.Text) for name in ("run_id", "name", "text"))
    others = sa.column("number", sa.Double), sa.column("is_from_job", sa.Boolean)
    values = sa.table("run_values", *columns, *others)
    alike = defaultdict(list)
    for run_id, config, provenance in op.get_bind().execute(sa.select(configs)):
        alike[run_id, is_job_spec(config, provenance)].append(config)
    for (run_id, is_job), own in alike.items():
        rows = values.update().where(values.c.run_id == run_id, values.c.is_from_job == is_job)
        for name, value in find_mixed(own, is_job=is_job).items():
            op.get_bind().execute(rows.where(values.c.name == name).values(value._asdict()))
