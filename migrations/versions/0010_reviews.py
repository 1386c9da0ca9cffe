"""Reviews, their items and answers, and who has seen their results."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    json = sa.JSON(none_as_null=True)
    op.create_table(
        "reviews",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("closed_at", sa.DateTime()),
        sa.Column("questions", json, nullable=False),
        sa.Column("raters", sa.Integer(), nullable=False),
        sa.Column("sample", json, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_reviews"),
    )
    op.create_table(
        "review_items",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("review", sa.Text(), nullable=False),
        sa.Column("place", sa.Integer(), nullable=False),
        sa.Column("episodes", json, nullable=False),
        sa.Column("settled", json, nullable=False),
        sa.ForeignKeyConstraint(
            ["review"], ["reviews.id"], name="fk_review_items_review", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_review_items"),
    )
    op.create_index("ix_review_items_review", "review_items", ["review"])
    op.create_table(
        "review_answers",
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.Column("rater", sa.Text(), nullable=False),
        sa.Column("options", json, nullable=False),
        sa.Column("on_left", sa.Text()),
        sa.Column("saw_results", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("edited_at", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["item"], ["review_items.id"], name="fk_review_answers_item", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("item", "folded", name="pk_review_answers"),
    )
    op.create_table(
        "review_readers",
        sa.Column("review", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["review"], ["reviews.id"], name="fk_review_readers_review", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("review", "folded", name="pk_review_readers"),
    )
