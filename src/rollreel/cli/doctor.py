"""`rollreel doctor`. Each check returns what it found, or raises with the cause and the cure."""

import contextlib
import importlib.util
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from rollreel.cli.output import plain, stdout
from rollreel.errors import InputError, StorageError, describe, disk_errors
from rollreel.settings import Settings, is_sqlite_too_old

_LOW_DISK = 100 << 20
_WRITE_LOCK = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
_SQLITE_CURE = "Set ROLLREEL_HOME to a local disk, or use Postgres with ROLLREEL_DATABASE_URL."


def doctor() -> None:
    """Check the folder, the database or server, ffmpeg and rendering."""
    failures, settings = 0, Settings.from_env()
    storage = [check_server] if settings.server else [check_locks, check_database, check_media]
    has_sign_on = os.environ.get("ROLLREEL_OIDC_ISSUER") or os.environ.get(
        "ROLLREEL_OIDC_CLIENT_ID"
    )
    access = [check_sign_on] if has_sign_on else []
    for check in check_folder, *storage, *access, check_spool, check_ffmpeg, check_rendering:
        name = check.__name__.removeprefix("check_").replace("_", "-")
        try:
            line = plain(f"✓ {name}: {check(settings)}")
        except Exception as error:
            line = plain(f"✕ {name}: {describe(error)}", "red")
            failures += 1
        stdout.print(line, soft_wrap=True)
    raise typer.Exit(1 if failures else 0)


def check_folder(settings: Settings) -> str:
    with disk_errors(settings.home):
        settings.make_home()
        with tempfile.TemporaryFile(dir=settings.home, buffering=0) as probe:
            probe.write(b"rollreel")
    free = shutil.disk_usage(settings.home).free
    if free < _LOW_DISK:
        raise StorageError(f"{settings.home} has only {free >> 20} MB free. Free some space.")
    return f"{settings.home} is writable, with {free / 1e9:,.1f} GB free"


def check_locks(settings: Settings) -> str:
    if settings.database_url:
        return "not needed with Postgres"
    with disk_errors(settings.home), tempfile.TemporaryDirectory(dir=settings.home) as folder:
        if not _locks_exclude(Path(folder) / "probe.db"):
            raise StorageError(f"SQLite cannot lock files in {settings.home}. {_SQLITE_CURE}")
    return "SQLite's locks keep a second writer out"


def check_database(settings: Settings) -> str:
    from rollreel.library.library import Library
    from rollreel.library.query import Query
    from rollreel.library.stats.totals import count_outcomes

    with Library(settings) as library:
        return f"{library.database} holds {count_outcomes(library, Query()).total:,} episodes"


def check_server(settings: Settings) -> str:
    """Either kind of token will do: one that uploads, or one that reads."""
    from rollreel.remote.client import Client, RefusedError

    with Client(settings) as client:
        try:
            name = client.get(lambda answer: json.loads(answer)["name"], "/api/uploads")
        except RefusedError:
            client.request("GET", "/api/episodes?limit=0")
            return f"{client.address} lets this token read, but not upload"
        return f"{client.address} takes uploads from {name}"


def check_media(settings: Settings) -> str:
    from rollreel.library.library import Library

    with Library(settings) as library:
        library.media.probe()
        return f"videos go to {library.media}"


def check_sign_on(settings: Settings) -> str:
    """Only a person's sign-on can try the client's id and secret."""
    from rollreel.app.sign_on.provider import Provider
    from rollreel.app.sign_on.settings import SignOn

    if (sign_on := SignOn.from_env()) is None:
        return "off"
    Provider(sign_on)
    if not sign_on.allowed:
        raise InputError(f"{sign_on.describe()}.")
    return sign_on.describe()


def check_spool(settings: Settings) -> str:
    from rollreel.core.spool import Spool

    spool = Spool(settings.recording_home)
    for bundle, reason in spool.refusals().items():
        raise StorageError(f"The server refused {bundle}. {reason} `rollreel sync` tries again.")
    if damaged := spool.damaged():
        raise StorageError(
            f"{damaged[0]} is damaged; what could be read of it is stored. Delete it."
        )
    return f"{len(spool.waiting())} bundles wait to be stored"


def check_ffmpeg(settings: Settings) -> str:
    from rollreel.video.ffmpeg import find_ffmpeg

    return f"{find_ffmpeg()} encodes H.264"


def check_rendering(settings: Settings) -> str:
    from rollreel.library.library import Library
    from rollreel.rollout.spec import JobSpec
    from rollreel.worker.runner import JobRunner

    drawn = []
    database_url = settings.database_url if is_sqlite_too_old() else None  # nothing is stored
    for module, env in ("pygame", "CartPole"), ("Box2D", "LunarLander"), ("mujoco", "Hopper"):
        if module == "pygame" or importlib.util.find_spec(module):
            with (
                tempfile.TemporaryDirectory() as home,
                Library(Settings(Path(home), database_url=database_url)) as scratch,
                JobRunner(scratch, 1) as runner,
            ):
                runner.check(JobSpec(env=env, run="doctor"))
            drawn.append(env)
    return f"drew {', '.join(drawn)}"


def _locks_exclude(path: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as first:
            is_wal = first.execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",)
            first.execute("BEGIN IMMEDIATE")
            second = subprocess.run(
                [sys.executable, "-I", "-c", _WRITE_LOCK, path], capture_output=True
            )
    except sqlite3.Error:
        return False
    return is_wal and b"locked" in second.stderr
