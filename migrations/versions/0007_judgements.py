"""Rules and metrics that were applied to stored episodes, and what a correction overrules."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_RowNumber = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_Json = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.create_table(
        "judgements",
        sa.Column("number", _RowNumber, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text()),
        sa.Column("rule", sa.Text()),
        sa.Column("selection", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("episodes", sa.BigInteger(), nullable=False),
        sa.Column("unanswered", sa.BigInteger(), nullable=False),
        sa.Column("changed", sa.BigInteger(), nullable=False),
        sa.Column("undone_by", sa.Text()),
        sa.Column("undone_at", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_judgements_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="pk_judgements"),
        sa.UniqueConstraint("run_id", "id", name="uq_judgements_run_id_id"),
    )
    op.create_table(
        "patches",
        sa.Column("episode", _RowNumber, autoincrement=False, nullable=False),
        sa.Column("judgement", _RowNumber, autoincrement=False, nullable=False),
        sa.Column("was", _Json, nullable=False),
        sa.Column("now", _Json, nullable=False),
        sa.ForeignKeyConstraint(
            ["episode"], ["episodes.number"], name="fk_patches_episode", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["judgement"], ["judgements.number"], name="fk_patches_judgement", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("episode", "judgement", name="pk_patches"),
    )
    op.create_index("ix_patches_judgement_episode", "patches", ["judgement", "episode"])
    op.add_column("episodes", sa.Column("overruled", _Json))
    _note_overruled()


def _note_overruled() -> None:
    """Until now, a correction stood unless the last one gave the original back."""
    texts = (sa.column(name, _Json) for name in ("corrections", "overruled"))
    episodes = sa.table("episodes", sa.column("number"), *texts)
    corrected = sa.select(*episodes.c["number", "corrections"]).where(
        episodes.c.corrections.is_not(None)
    )
    standing = []
    for number, history in op.get_bind().execute(corrected):
        original = {"outcome": history[0]["was_outcome"], "reason": history[0]["was_reason"]}
        if any(history[-1][name] != value for name, value in original.items()):
            standing.append({"row": number, "overruled": original})
    if standing:
        own = episodes.c.number == sa.bindparam("row")
        op.get_bind().execute(episodes.update().where(own), standing)
