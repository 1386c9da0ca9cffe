import sqlite3

import pytest

from rollreel import open_run
from rollreel.cli import doctor
from rollreel.errors import StorageError
from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.commands import call


@pytest.fixture
def old_sqlite(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))


def test_an_old_sqlite_is_refused_before_anything_is_made(old_sqlite, tmp_path):
    with pytest.raises(StorageError, match=r"SQLite 3\.34\.1.*3\.35.*ROLLREEL_DATABASE_URL"):
        Library(Settings(tmp_path / "new"))
    assert not (tmp_path / "new").exists()


def test_a_trainer_hears_of_it_before_it_trains(old_sqlite):
    with pytest.raises(StorageError, match=r"SQLite 3\.34\.1"):
        open_run("a")


def test_the_doctor_names_an_old_sqlite(old_sqlite, monkeypatch):
    monkeypatch.setattr(doctor, "check_rendering", doctor.check_spool)  # which takes seconds
    done = call("doctor", status=1)
    assert "✕ database: This Python has SQLite 3.34.1" in done.stdout + done.stderr
