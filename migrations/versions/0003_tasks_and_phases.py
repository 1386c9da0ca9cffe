"""An episode's task, instruction, phase and attempt, and tallies that tell these apart.

Columns are only added: on SQLite, rebuilding `episodes` would delete every row that refers to it.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

from rollreel.core.episode import derive_id
from rollreel.core.parsing import parse_seeds
from rollreel.core.values import read_task_facts

revision = "0003"
down_revision = "0002"

_KINDS = ("run_id", "env", "task", "phase", "outcome", "reason", "ended", "left_out")
# A job of checkpoints skipped the episodes of an earlier one that differed only in these.
_INCIDENTAL = "run seeds max_seeds sweep policy checkpoints watch step_timeout film fps stride size"
_WHOLE = "NOT is_replaced AND (ended IS NULL OR ended IN ('terminated', 'truncated'))"
_RETURN = f'CASE WHEN {_WHOLE} AND "return" BETWEEN -1e100 AND 1e100 THEN "return" END'
_LENGTH = f"CASE WHEN {_WHOLE} THEN CAST(length AS DOUBLE PRECISION) END"
_COUNTS = {
    "episodes": "COUNT(CASE WHEN NOT is_replaced THEN 1 END)",
    "filmed": "COUNT(CASE WHEN NOT is_replaced AND video_state = 'ready' THEN 1 END)",
    "media_bytes": "CAST(SUM(media_bytes) AS BIGINT)",
    "returns": f"COUNT({_RETURN})",
    "lengths": f"COUNT({_LENGTH})",
}
_SUMS = {
    "return_sum": f"COALESCE(SUM({_RETURN}), 0)",
    "return_squares": f'COALESCE(SUM(CASE WHEN ABS("return") > 1e-100 THEN ({_RETURN}) * "return" END), 0)',  # noqa: E501
    "length_sum": f"COALESCE(SUM({_LENGTH}), 0)",
    "length_squares": f"COALESCE(SUM(({_LENGTH}) * length), 0)",
}


def upgrade() -> None:
    for name in "task", "instruction", "phase", "attempt", "left_out":
        op.add_column("episodes", sa.Column(name, sa.Text()))
    op.execute("UPDATE episodes SET task = env, phase = CASE WHEN origin = 'job' THEN 'eval' END")
    _fill_from_params()
    _mark_extra_seeds()
    _create_attempts()
    _rebuild_tallies()


def _fill_from_params() -> None:
    columns: list[Any] = [sa.column(name) for name in ("number", "task", "instruction", "phase")]
    episodes = sa.table("episodes", *columns, sa.column("params", sa.JSON))
    named = "SELECT episode FROM episode_values WHERE name IN ('task', 'instruction', 'phase')"
    rows = op.get_bind().execute(sa.select(episodes).where(sa.text(f"number IN ({named})")))
    changes = [
        {"own": row.number, "task": row.task, "instruction": None, "phase": row.phase} | facts
        for row in rows
        if (facts := read_task_facts(row.params))
    ]
    if changes:
        own = episodes.c.number == sa.bindparam("own")
        op.get_bind().execute(episodes.update().where(own), changes)


def _mark_extra_seeds() -> None:
    """Those that a job drew beyond its own, unless a later job asked for them and skipped them."""
    connection = op.get_bind()
    listed = "SELECT id, run_id, spec FROM jobs WHERE kind = 'record' ORDER BY created_at"
    jobs = connection.execute(sa.text(listed).columns(spec=sa.JSON)).all()
    for at, job in enumerate(jobs):
        if not job.spec.get("max_seeds"):
            continue
        later = [
            each
            for each in jobs[at + 1 :]
            if each.spec.get("checkpoints") and _work_of(each) == _work_of(job)
        ]
        asked = {
            str(s) for each in (job, *later) for s in parse_seeds(each.spec.get("seeds", "0-9"))
        }
        own = sa.text("SELECT number, seed FROM episodes WHERE job_id = :job")
        played = connection.execute(own, {"job": job.id})
        if extra := [{"own": row.number} for row in played if row.seed not in asked]:
            mark = sa.text("UPDATE episodes SET left_out = 'extra' WHERE number = :own")
            connection.execute(mark, extra)


def _work_of(job: sa.Row[Any]) -> object:
    return job.run_id, {k: v for k, v in job.spec.items() if k not in _INCIDENTAL.split()}


def _create_attempts() -> None:
    op.create_table(
        "attempts",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("run_id", "name", "phase")),
        sa.Column("is_job", sa.Boolean(), nullable=False),
        sa.Column("file", sa.Text()),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("first", "last")),
        *(sa.Column(name, sa.DateTime(), nullable=False) for name in ("started_at", "ended_at")),
        *(sa.Column(name, sa.BigInteger()) for name in ("abandoned_from", "resumed_from")),
        sa.Column("examined_until", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_attempts_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "name", "phase", name="pk_attempts"),
    )
    op.execute(
        'INSERT INTO attempts (run_id, name, phase, is_job, "first", "last", started_at, ended_at) '
        "SELECT run_id, COALESCE(job_id, ''), COALESCE(phase, ''), COUNT(job_id) > 0, "
        "MIN(checkpoint), MAX(checkpoint), MIN(created_at), MAX(created_at) FROM episodes "
        "WHERE checkpoint IS NOT NULL AND key IS NULL AND origin != 'import' "
        "AND COALESCE(ended, '') != 'interrupted' GROUP BY 1, 2, 3"
    )


def _rebuild_tallies() -> None:
    op.drop_table("tallies")
    tallies = op.create_table(
        "tallies",
        sa.Column("key", sa.Text(), nullable=False),
        *(
            sa.Column(name, sa.Text(), nullable=name not in ("run_id", "outcome"))
            for name in _KINDS
        ),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in _COUNTS),
        *(sa.Column(name, sa.Double(), nullable=False) for name in _SUMS),
        sa.Column("latest", sa.DateTime(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False, server_default="1"),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_tallies_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name="pk_tallies"),
    )
    op.create_index("ix_tallies_run_id", "tallies", ["run_id"])
    kinds = ", ".join(_KINDS)
    sums = ", ".join(f"{total} AS {name}" for name, total in (_COUNTS | _SUMS).items())
    select = f"SELECT {kinds}, {sums}, MAX(created_at) AS latest FROM episodes GROUP BY {kinds}"
    rows: list[dict[str, Any]] = [
        {**row, "key": derive_id(*(row[name] for name in _KINDS))}
        for row in op.get_bind().execute(sa.text(select).columns(latest=sa.DateTime)).mappings()
    ]
    if rows:
        op.bulk_insert(tallies, rows)
