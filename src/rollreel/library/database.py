"""Connections to SQLite or Postgres, and bringing a database up to this version's schema."""

import contextlib
import ctypes
import functools
import itertools
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from rollreel import __version__, migrations
from rollreel.core.episode import ID_PATTERN
from rollreel.errors import StorageError
from rollreel.library.claims import Claim
from rollreel.library.tables import about
from rollreel.settings import Settings, check_sqlite_version

P = ParamSpec("P")
T = TypeVar("T")
Insert = sqlite.Insert | postgresql.Insert

BUSY_SECONDS = 30
_FOLDER = Path(migrations.__file__).parent
REVISIONS = sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))
_POSTGRES_LOCK = 0x726F6C6C
# Alembic keeps the running migration in module globals.
_one_at_a_time = threading.Lock()


def database_url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.home / "rollreel.db"))
    spelled = re.sub(
        r"^postgres(ql)?(\+\w+)?:", "postgresql+psycopg:", settings.database_url.strip()
    )
    with contextlib.suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(spelled)
        # After a bare @ in a password, the rest of it would be looked up and shown as the host.
        if url.drivername == "postgresql+psycopg" and "@" not in f"{url.host}{url.database}":
            return url
    raise StorageError(
        "ROLLREEL_DATABASE_URL is not a Postgres URL. Write it as "
        "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, or unset it to use SQLite. "
        "In a password, write @ as %40 and % as %25."
    )


def has_id(table: sa.Table, id: str) -> sa.ColumnElement[bool]:
    """For an id from outside, which may hold what no database takes."""
    return table.c.id == id if ID_PATTERN.fullmatch(id) else sa.false()


def in_chunks(items: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """By default, few enough for the parameters of one statement."""
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, size)), [])


def asked_once(ask: Callable[P, T]) -> Callable[P, T]:
    """For a function of a connection and hashable values. Reads that are together share its answer,
    so nobody may change that."""

    @functools.wraps(ask)
    def answer(connection: sa.Connection, *values: Hashable) -> Any:
        answers = connection.get_execution_options().get("answers", {})
        if (ask, values) not in answers:
            answers[ask, values] = cast(Callable[..., T], ask)(connection, *values)
        return answers[ask, values]

    return cast(Callable[P, T], answer)


class Database:
    def __init__(self, url: sa.URL, *, pooled: bool = True, is_brief: bool = False) -> None:
        """`is_brief` promises other hosts that its connections are closed again soon."""
        self.url = url
        self.is_sqlite = url.drivername == "sqlite"
        pool = {"max_overflow": 40, "pool_use_lifo": True} if pooled else {"poolclass": sa.NullPool}
        self._claim = Claim(Path(url.database or "").parent, is_brief=is_brief)
        if self.is_sqlite:
            self.engine = _sqlite_engine(url, pool, self._claim)
        else:
            self.engine = _postgres_engine(url, pool)
        self._thread = threading.local()

    def __str__(self) -> str:
        shown = self.url.set(drivername="postgresql", query={})
        return str(self.url.database) if self.is_sqlite else shown.render_as_string()

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        if shared := getattr(self._thread, "connection", None):
            yield shared
        else:
            with self._transaction("BEGIN") as connection:
                yield connection

    @contextlib.contextmanager
    def reading_together(self) -> Iterator[None]:
        """This thread's reads share one transaction and see one state, without later writes."""
        with self._transaction("BEGIN") as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._thread.connection = connection.execution_options(answers={})
            try:
                yield
            finally:
                self._thread.connection = None

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        # SQLite waits for the write lock only at the start; asking for it later fails at once.
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def insert(self, table: sa.Table) -> Insert:
        """An INSERT that has the `on_conflict` methods."""
        return _insert(table, self.is_sqlite)

    def insert_new(self, table: sa.Table, *returning: str) -> Insert:
        """An INSERT that passes over the rows that are there already."""
        return _insert_new(self.insert(table), returning)

    def now(self) -> sa.ColumnElement[float]:
        """Seconds since 1970 on the database's clock, the one clock that all machines share."""
        if self.is_sqlite:
            return (sa.func.julianday("now", type_=sa.Double) - 2440587.5) * 86400
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)

    @contextlib.contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[sa.Connection]:
        self._claim.confirm()
        try:
            with self.engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError):
            raise
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().splitlines()[0]
            cure = (
                "Check that its disk is writable and not full, or set ROLLREEL_HOME."
                if self.is_sqlite
                else "Check that Postgres is running and that ROLLREEL_DATABASE_URL is right."
            )
            raise StorageError(f"Cannot use the database {self}: {cause}. {cure}") from error


# Statements are kept, since building one takes longer than storing a few episodes with it.
@functools.cache
def _insert(table: sa.Table, is_sqlite: bool) -> Insert:
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


@functools.cache
def _insert_new(insert: Insert, returning: tuple[str, ...]) -> Insert:
    insert = insert.on_conflict_do_nothing()
    return cast(Insert, insert.returning(*insert.table.c[returning])) if returning else insert


def _postgres_engine(url: sa.URL, pool: Mapping[str, Any]) -> sa.Engine:
    timeout = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
    # Behind a pooler each transaction may get another session, which lacks what was prepared.
    options = {"prepare_threshold": None, **timeout}
    return sa.create_engine(url, pool_pre_ping=True, connect_args=options, **pool)


def _sqlite_engine(url: sa.URL, pool: Mapping[str, Any], claim: Claim) -> sa.Engine:
    class ClaimedConnection(sqlite3.Connection):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            with contextlib.ExitStack() as stack:
                claim.add_connection()
                stack.callback(claim.remove_connection)
                super().__init__(*arguments, **options)
                self._claiming = stack.pop_all()

        def close(self) -> None:
            if claim.is_lost():
                # Closing, even at exit, would write its old log over the other host's work.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
                return
            with self._claiming:
                super().close()

    check_sqlite_version()
    options = {"timeout": BUSY_SECONDS, "factory": ClaimedConnection}
    engine = sa.create_engine(url, connect_args=options, **pool)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None
        _use_wal(connection)
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _use_wal(connection: sqlite3.Connection) -> None:
    # Changing the journal mode ignores the busy timeout, and new processes race to do it.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def migrate(database: Database) -> None:
    """Safe to call from many processes at once: one migrates, and the others wait for it."""
    with database.read() as connection:
        if _is_current(database, connection):
            return
    with _one_at_a_time, database.write() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        if not _is_current(database, connection):
            upgrade(connection)


def _is_current(database: Database, connection: sa.Connection) -> bool:
    if migrations.VERSION_TABLE not in sa.inspect(connection).get_table_names():
        return False
    revision = connection.scalar(sa.text(f"SELECT version_num FROM {migrations.VERSION_TABLE}"))
    if revision not in REVISIONS:
        writer = connection.scalar(sa.select(about.c.value).where(about.c.name == "version"))
        raise StorageError(
            f"The library {database} was written by rollreel {writer} (schema {revision}), "
            f"which is newer than this rollreel {__version__} (schema {REVISIONS[-1]}). "
            "Upgrade rollreel to open it."
        )
    return bool(revision == REVISIONS[-1])


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    # Imported here, because most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
    connection.execute(about.delete().where(about.c.name == "version"))
    connection.execute(about.insert().values(name="version", value=__version__))
