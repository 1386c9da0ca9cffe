"""The schema. A test proves that the migrations arrive at it."""

import zlib
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER.
RowNumber = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Json = sa.JSON(none_as_null=True)


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, which SQLite would hand back without its zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Compressed(sa.TypeDecorator[bytes]):
    """Compressed here and not by the producer, which may be a trainer with no time to spare."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return value and compress(value)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return value and zlib.decompress(value)


def compress(data: bytes) -> bytes:
    # Most traces are small, and setting up zlib's usual tables takes longer than filling them.
    packer = zlib.compressobj(1, wbits=12, memLevel=5)
    return packer.compress(data) + packer.flush()


def _episode_key() -> sa.Column[int]:
    owner = sa.ForeignKey("episodes.number", ondelete="CASCADE")
    return sa.Column("episode", RowNumber, owner, primary_key=True, autoincrement=False)


def _only(condition: str) -> dict[str, Any]:
    """Makes an index partial."""
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


_ONLY_FILMED = _only("filmed_date IS NOT NULL")


def _names_table(name: str) -> sa.Table:
    """The names that a run's episodes use, for suggestions that need no scan."""
    owner = sa.ForeignKey("runs.id", ondelete="CASCADE")
    run = sa.Column("run_id", sa.Text, owner, primary_key=True)
    return sa.Table(name, metadata, run, sa.Column("name", sa.Text, primary_key=True))


def _account_key() -> sa.Column[str]:
    owner = sa.ForeignKey("accounts.id", ondelete="CASCADE")
    return sa.Column("account_id", sa.Text, owner, nullable=False)


def _secrets_table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    """Rows that are found by a secret, of which only the digest is kept."""
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("expires_at", Moment),
        *columns,
    )


about = sa.Table(
    "about",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("archived", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("created_at", Moment, nullable=False),
    # What a producer last said. The group itself is among the run's values.
    sa.Column("recorded_group", sa.Text),
)

# So that a link which names a run, and a trainer that still writes to it, survive a renaming.
former_names = sa.Table(
    "former_names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
)

# A row for each different config that a run was started with, so that a restart overwrites none.
run_configs = sa.Table(
    "run_configs",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("config", Json, nullable=False),
    sa.Column("provenance", Json, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
)

# The group, and the configs again as flat values. run_values.py keeps them.
run_values = sa.Table(
    "run_values",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("text", sa.Text),
    sa.Column("number", sa.Double),
    sa.Column("is_from_job", sa.Boolean, nullable=False),
    sa.Index(None, "name", "text", "run_id", "number"),
)

recipes = sa.Table(
    "recipes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("recipe", Json, nullable=False),
)

episodes = sa.Table(
    "episodes",
    metadata,
    sa.Column("number", RowNumber, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("uploader", sa.Text),
    sa.Column("key", sa.Text),
    sa.Column("is_window", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("job_id", sa.Text),
    sa.Column("recipe_id", sa.Text, sa.ForeignKey("recipes.id")),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("env", sa.Text),
    sa.Column("task", sa.Text),
    sa.Column("instruction", sa.Text),
    sa.Column("phase", sa.Text),
    sa.Column("attempt", sa.Text),
    sa.Column("left_out", sa.Text),
    sa.Column("seed", sa.Text),
    sa.Column("seed_order", sa.Text),
    sa.Column("checkpoint", sa.BigInteger),
    sa.Column("return", sa.Double),
    sa.Column("length", sa.BigInteger),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("rule", sa.Text),
    sa.Column("ended", sa.Text),
    sa.Column("metrics", Json, nullable=False),
    sa.Column("params", Json, nullable=False),
    sa.Column("agents", Json, nullable=False),
    sa.Column("warnings", Json, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("video_state", sa.Text, nullable=False),
    sa.Column("video_cause", sa.Text),
    sa.Column("views", Json, nullable=False),
    sa.Column("media_bytes", sa.BigInteger, nullable=False, server_default="0"),
    # Episodes without a sort value come last, so this puts those that have a video first.
    sa.Column(
        "filmed_date",
        Moment,
        sa.Computed("CASE WHEN video_state = 'ready' THEN created_at END", persisted=True),
    ),
    sa.Column("starred", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("reviewed_by", sa.Text),
    # People's changes of the outcome, the oldest first.
    sa.Column("corrections", Json),
    # policy_files.py reads the first and sets the second.
    sa.Column("policy", sa.Text),
    sa.Column("is_replaced", sa.Boolean, nullable=False, server_default=sa.false()),
    # Whether a replay on the library's own machines made its latest video. A recipe proves nothing.
    sa.Column("was_replayed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("file", sa.Text),
    # The outcome and reason by its `rule`, while a person's correction stands in their place.
    sa.Column("overruled", Json),
    # Whether its trace has all the observations that a replay would give. Null is unknown.
    sa.Column("is_observed", sa.Boolean),
    # Of a branch. It is in its parent's run, and so goes with it; `is_replaced` keeps it unlisted.
    sa.Column("parent_id", sa.Text),
    sa.Column("parent_step", sa.BigInteger),
    sa.Column("taken_over_by", sa.Text),
    sa.Index(None, "parent_id", **_only("parent_id IS NOT NULL")),
    sa.Index(None, "created_at", "number"),
    sa.Index(None, "run_id", "outcome", "number"),
    sa.Index(None, "run_id", "checkpoint", "seed_order"),
    sa.Index(None, "job_id", **_only("job_id IS NOT NULL")),
    # These serve sorting and filtering across all runs.
    sa.Index(None, "return", "number", "outcome"),
    sa.Index(None, "length", "number", "outcome"),
    sa.Index(None, "checkpoint", "number", "outcome", "ended"),
    sa.Index(None, "seed_order", "number", **_only("seed_order IS NOT NULL")),
    # The gallery's usual order. An episode without a video adds nothing to these.
    sa.Index(None, "filmed_date", "number", "outcome", "return", "length", **_ONLY_FILMED),
    sa.Index(None, "run_id", "outcome", "filmed_date", "number", **_ONLY_FILMED),
    sa.Index(None, "checkpoint", "filmed_date", "number", "outcome", **_ONLY_FILMED),
    sa.Index(
        None, "starred", sqlite_where=sa.text("starred = 1"), postgresql_where=sa.text("starred")
    ),
    sa.Index(None, "key", unique=True, **_only("key IS NOT NULL")),
    sa.Index(
        None,
        "is_replaced",
        "run_id",
        sqlite_where=sa.text("is_replaced = 1"),
        postgresql_where=sa.text("is_replaced"),
    ),
)

# The latest digest of each file that was evaluated at a run's checkpoint.
policy_files = sa.Table(
    "policy_files",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("read_at", Moment, nullable=False),
    sa.Column("is_played", sa.Boolean, nullable=False),
)

# A row for each attempt and phase of a run, so that ingest need not read the run's episodes.
attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("phase", sa.Text, primary_key=True),
    sa.Column("is_job", sa.Boolean, nullable=False),
    sa.Column("file", sa.Text),
    sa.Column("first", sa.BigInteger, nullable=False),
    sa.Column("last", sa.BigInteger, nullable=False),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("ended_at", Moment, nullable=False),
    sa.Column("abandoned_from", sa.BigInteger),
    sa.Column("resumed_from", sa.BigInteger),
    sa.Column("examined_until", Moment),
)

# Returns beyond this would overflow the arithmetic of bins and means.
IS_USUAL_RETURN = episodes.c["return"].between(-1e100, 1e100)

# A row for each kind of episode in a run. tallies.py keeps them.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("env", sa.Text),
    sa.Column("task", sa.Text),
    sa.Column("phase", sa.Text),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("ended", sa.Text),
    sa.Column("left_out", sa.Text),
    sa.Column("episodes", sa.BigInteger, nullable=False),
    sa.Column("filmed", sa.BigInteger, nullable=False),
    sa.Column("media_bytes", sa.BigInteger, nullable=False),
    sa.Column("returns", sa.BigInteger, nullable=False),
    sa.Column("return_sum", sa.Double, nullable=False),
    sa.Column("return_squares", sa.Double, nullable=False),
    sa.Column("lengths", sa.BigInteger, nullable=False),
    sa.Column("length_sum", sa.Double, nullable=False),
    sa.Column("length_squares", sa.Double, nullable=False),
    sa.Column("latest", Moment, nullable=False),
    # Rises with every change to the row's episodes, also one that leaves the sums as they were.
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="1"),
    sa.Index(None, "run_id"),
)

# What a fact of an episode was before each change. history.py keeps and reads them.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("number", RowNumber, primary_key=True),
    sa.Column(
        "episode", RowNumber, sa.ForeignKey("episodes.number", ondelete="CASCADE"), nullable=False
    ),
    sa.Column("fact", sa.Text, nullable=False),
    sa.Column("was", sa.Text),
    sa.Index(None, "fact", "number"),
    sa.Index(None, "episode", "fact", "number"),
    sqlite_autoincrement=True,
)

# A rule or a metric that was applied to stored episodes, with a row for each of their runs.
judgements = sa.Table(
    "judgements",
    metadata,
    sa.Column("number", RowNumber, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("metric", sa.Text),
    sa.Column("rule", sa.Text),
    sa.Column("selection", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("episodes", sa.BigInteger, nullable=False),
    sa.Column("unanswered", sa.BigInteger, nullable=False),
    sa.Column("changed", sa.BigInteger, nullable=False),
    sa.Column("undone_by", sa.Text),
    sa.Column("undone_at", Moment),
    sa.UniqueConstraint("run_id", "id"),
)

# What a judgement changed in an episode. judging/patches.py gives the format.
patches = sa.Table(
    "patches",
    metadata,
    _episode_key(),
    sa.Column(
        "judgement",
        RowNumber,
        sa.ForeignKey("judgements.number", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    sa.Column("was", Json, nullable=False),
    sa.Column("now", Json, nullable=False),
    sa.Index(None, "judgement", "episode"),
)

traces = sa.Table(
    "traces",
    metadata,
    _episode_key(),
    sa.Column("data", Compressed, nullable=False),
)

# Metrics and parameters again, where an index can reach them: a filter on JSON reads every row.
episode_values = sa.Table(
    "episode_values",
    metadata,
    _episode_key(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("number", sa.Double),
    sa.Column("text", sa.Text),
    sa.Index(None, "name", "number", "episode"),
    sqlite_with_rowid=False,
)

value_names = _names_table("value_names")

signal_extremes = sa.Table(
    "signal_extremes",
    metadata,
    _episode_key(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("min", sa.Double, nullable=False),
    sa.Column("min_step", sa.BigInteger, nullable=False),
    sa.Column("max", sa.Double, nullable=False),
    sa.Column("max_step", sa.BigInteger, nullable=False),
    sa.Column("last", sa.Double, nullable=False),
    sa.Column("last_step", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

signal_names = _names_table("signal_names")

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column(
        "episode", RowNumber, sa.ForeignKey("episodes.number", ondelete="CASCADE"), nullable=False
    ),
    sa.Column("first_step", sa.BigInteger),
    sa.Column("last_step", sa.BigInteger),
    sa.Column("text", sa.Text, nullable=False),
    # The text casefolded, for search: SQLite folds only ASCII.
    sa.Column("folded", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("edited_by", sa.Text),
    sa.Column("edited_at", Moment),
    sa.Column("resolved_by", sa.Text),
    sa.Index(None, "episode"),
)

saved_views = sa.Table(
    "saved_views",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("parameters", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
)

reports = sa.Table(
    "reports",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
)

# Every save adds a row, so that no editor's text is lost.
report_versions = sa.Table(
    "report_versions",
    metadata,
    sa.Column("report", sa.Text, sa.ForeignKey("reports.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    # What each cited link showed when it was first saved, by the link as it is written.
    sa.Column("citations", Json, nullable=False),
    sa.Column("edited_by", sa.Text, nullable=False),
    sa.Column("edited_at", Moment, nullable=False),
)

# library/rating/ keeps these four.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("closed_at", Moment),
    sa.Column("questions", Json, nullable=False),
    sa.Column("raters", sa.Integer, nullable=False),
    sa.Column("sample", Json, nullable=False),
)

review_items = sa.Table(
    "review_items",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("review", sa.Text, sa.ForeignKey("reviews.id", ondelete="CASCADE"), nullable=False),
    sa.Column("place", sa.Integer, nullable=False),
    # No foreign keys, and their facts again, so that the results outlast the episodes.
    sa.Column("episodes", Json, nullable=False),
    sa.Column("settled", Json, nullable=False),
    sa.Index(None, "review"),
)

review_answers = sa.Table(
    "review_answers",
    metadata,
    sa.Column(
        "item", sa.Text, sa.ForeignKey("review_items.id", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("folded", sa.Text, primary_key=True),
    sa.Column("rater", sa.Text, nullable=False),
    sa.Column("options", Json, nullable=False),
    sa.Column("on_left", sa.Text),
    sa.Column("saw_results", sa.Boolean, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("edited_at", Moment),
)

# Who has seen a review's results, and so no longer rates blind.
review_readers = sa.Table(
    "review_readers",
    metadata,
    sa.Column("review", sa.Text, sa.ForeignKey("reviews.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("folded", sa.Text, primary_key=True),
)

tags = sa.Table(
    "tags",
    metadata,
    _episode_key(),
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Index(None, "tag", "episode"),
    sqlite_with_rowid=False,
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("takes_jobs", sa.Boolean, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE")),
    sa.Column("spec", Json, nullable=False),
    sa.Column("python", sa.Text, nullable=False),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("retry_of", Json, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("activity", sa.Text),
    sa.Column("notes", Json, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("worker_id", sa.Text, sa.ForeignKey("workers.id", ondelete="SET NULL")),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("started_at", Moment),
    sa.Column("finished_at", Moment),
    sa.Index(None, "state"),
)

# The episodes whose observations a job has yet to bring back, or could not. See observations.py.
wanted_observations = sa.Table(
    "wanted_observations",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    _episode_key(),
    sa.Column("failure", sa.Text),
    sa.Index(None, "episode"),
)

# What was replayed only because somebody looked. A size of 0 is a failure. See previews.py.
previews = sa.Table(
    "previews",
    metadata,
    _episode_key(),
    sa.Column("medium", sa.Text, primary_key=True),
    sa.Column("made_at", Moment, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("poster", sa.LargeBinary),
    sa.Index(None, "made_at", "medium", "seconds", "size"),
)

# The latest rescue of an episode by each policy. See takeovers.py.
rescues = sa.Table(
    "rescues",
    metadata,
    _episode_key(),
    sa.Column("policy", sa.Text, primary_key=True),
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("witness", sa.Text),
    sa.Column("tried", Json, nullable=False),
    sa.Column("branches", Json, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
)

accounts = sa.Table(
    "accounts",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("folded", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("password_hash", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
)

sign_ins = _secrets_table("sign_ins", _account_key(), sa.Column("browser", sa.Text, nullable=False))

tokens = _secrets_table(
    "tokens",
    _account_key(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("upload_only", sa.Boolean, nullable=False),
    sa.Column("used_at", Moment),
)

invitations = _secrets_table(
    "invitations",
    # None for the first admin's link.
    sa.Column("invited_by", sa.Text, sa.ForeignKey("accounts.id", ondelete="CASCADE")),
    sa.Column("role", sa.Text, nullable=False),
)

identities = sa.Table(
    "identities",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("issuer", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("address", sa.Text, nullable=False),
    # None once the account is removed, so that its next sign-on does not make a new one.
    sa.Column(
        "account_id", sa.Text, sa.ForeignKey("accounts.id", ondelete="SET NULL"), unique=True
    ),
    sa.UniqueConstraint("issuer", "subject"),
)

sign_on_trips = _secrets_table(
    "sign_on_trips",
    sa.Column("browser", sa.Text, nullable=False),
    sa.Column("next", sa.Text, nullable=False),
    sa.Column("account_id", sa.Text, sa.ForeignKey("accounts.id", ondelete="CASCADE")),
)

# Either steps of an episode or a version of a report.
shares = _secrets_table(
    "shares",
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id", ondelete="CASCADE"), index=True),
    sa.Column("first_step", sa.BigInteger),
    sa.Column("last_step", sa.BigInteger),
    sa.Column("report_id", sa.Text, sa.ForeignKey("reports.id", ondelete="CASCADE")),
    sa.Column("version", sa.Integer),
)

password_attempts = sa.Table(
    "password_attempts",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("counter", sa.Text, primary_key=True, index=True),
    sa.Column("created_at", Moment, nullable=False, index=True),
)


def seed_order(seed: int) -> str:
    """Text that sorts as the number does: no integer column holds 128 bits."""
    return f"{len(str(seed)):02}{seed}"
