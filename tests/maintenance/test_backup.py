import json
import shutil
import stat
import threading
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from rollreel.errors import ConflictError, InputError
from rollreel.library import database, tables
from rollreel.library.episodes import get_episode
from rollreel.library.library import Library
from rollreel.library.maintenance import backup
from rollreel.library.maintenance.backup import restore_backup, write_backup
from rollreel.library.maintenance.pruning import PruningRule, check_media, prune
from rollreel.library.review.notes import add_note
from rollreel.library.stats.run_lists import list_runs
from rollreel.settings import Settings
from tests.support.commands import call
from tests.support.stock import episode, stock

FILE = Path("backup.zip")


@pytest.fixture
def source(tmp_path):
    """A library on SQLite, whatever the test's own is on, and its backup."""
    with Library(Settings(tmp_path / "source")) as source:
        odd = {"seed": 2**100, "return_": 1e-300, "metrics": {"é": 0.1}, "tags": ("風",)}
        first, _ = stock(source, [episode(**odd), episode(run="b")], film=True)
        add_note(source, first.id, 'two\nlines, "quoted"', "reviewer", 0, 1)
        write_backup(source, FILE)
        yield source


def dump(library):
    with library.database.read() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(table.select())))
            for table in tables.metadata.sorted_tables
        }


def rewrite(member, change):
    with zipfile.ZipFile(FILE) as old, zipfile.ZipFile("changed.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return Path("changed.zip")


def test_every_row_and_file_comes_back_and_recording_goes_on(each_database, library, source):
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600
    restore_backup(library, FILE)
    assert dump(library) == dump(source)
    stock(library, [episode()], film=True)
    found = check_media(library, timedelta(0))
    assert (found.used, found.is_clean) == (6, True)
    before = dump(library)
    with pytest.raises(ConflictError, match="not empty"):
        restore_backup(library, FILE)
    assert dump(library) == before


def test_a_backup_is_one_moment_despite_writers_and_prunes(
    each_database, library, monkeypatch, caplog, tmp_path
):
    stock(library, [episode()], film=True)
    before, write_table = dump(library), backup._write_table
    pruner = threading.Thread(target=prune, args=(library, PruningRule(budget=0)))

    def write_amid_changes(*arguments):
        count = write_table(*arguments)
        stock(library, [episode(run=arguments[1].name)])
        if not pruner.ident:
            pruner.start()
            while pruner.is_alive() and "Waiting" not in caplog.text:
                pruner.join(0.01)
        return count

    monkeypatch.setattr(backup, "_write_table", write_amid_changes)
    assert write_backup(library, FILE).faulty == []
    pruner.join()
    assert list(library.media.list()) == []
    with Library(Settings(tmp_path / "copy")) as copy:
        restore_backup(copy, FILE)
        assert dump(copy) == before
        assert check_media(copy, timedelta(0)).is_clean


@pytest.mark.slow
def test_a_bad_backup_is_named_and_leaves_the_library_empty(each_database, library, source):
    def newer(**fields):
        return lambda text: json.dumps(json.loads(text) | fields | {"rollreel": "99.0"})

    for member, change, message in [
        ("backup.json", newer(format=2, tables=None), r"rollreel 99\.0, which is newer"),
        ("backup.json", newer(schema="9999"), r"rollreel 99\.0, which is newer"),
        ("backup.json", lambda _: "[]", "not a whole backup"),
        ("tables/traces.jsonl", lambda text: text[:-9], "is damaged"),
        ("tables/traces.jsonl", lambda text: text * 2, "is damaged"),
        ("tables/notes.jsonl", lambda _: "", "is damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            restore_backup(library, rewrite(member, change))
        assert list_runs(library) == []
    restore_backup(library, FILE)
    assert dump(library) == dump(source)


def test_a_backup_of_an_older_schema_is_migrated(
    each_database, library, source, monkeypatch, tmp_path
):
    folder, last = shutil.copytree(database._FOLDER, tmp_path / "later"), database.REVISIONS[-1]
    (folder / "versions" / "9999_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {last!r}\n"
        "def upgrade(): op.execute('ALTER TABLE notes RENAME COLUMN author TO writer')"
    )
    monkeypatch.setattr(database, "_FOLDER", folder)
    monkeypatch.setattr(database, "REVISIONS", [*database.REVISIONS, "9999"])
    database.migrate(library.database)
    restore_backup(library, FILE)
    with library.database.read() as connection:
        assert connection.scalar(sa.text("SELECT writer FROM notes")) == "reviewer"


def test_a_backup_overwrites_nothing_and_tells_of_lost_files(library, monkeypatch):
    (own,) = stock(library, [episode()], film=True)
    library.media.delete(next(library.media.list()).key)
    assert "1 missing or damaged file" in call("backup", FILE, status=1).stderr
    assert "exists already" in call("backup", FILE, status=1).stderr
    monkeypatch.setenv("ROLLREEL_HOME", "new")
    assert "1 run, 1 episode" in call("restore", FILE).stdout
    with Library() as copy:
        assert get_episode(copy, own.id) == get_episode(library, own.id)
