import shutil

import psycopg
import pytest

from rollreel.library.library import Library
from rollreel.library.maintenance.backup import restore_backup
from rollreel.settings import Settings
from tests.released.contents import FOLDER, read_database
from tests.support.tallies import check_tallies


@pytest.fixture(params=sorted(path.name for path in FOLDER.glob("[0-9]*")))
def release(request, tmp_path):
    """A copy of one release's fixtures, so that no test can change them."""
    return shutil.copytree(FOLDER / request.param, tmp_path / "release")


@pytest.fixture
def upgraded(release, each_database):
    """The release's library, which today's code has opened for the first time."""
    settings = Settings.from_env()
    shutil.copytree(release / "media", settings.home / "media")
    if settings.database_url:
        with psycopg.connect(settings.database_url) as connection:
            connection.execute((release / "postgres.sql").read_bytes())
    else:
        (settings.home / "rollreel.db").write_bytes(read_database(release))
    with Library(settings) as library:
        yield library
        check_tallies(library)


@pytest.fixture
def restored(release, each_database, library):
    restore_backup(library, release / "backup.zip")
    return library


@pytest.fixture(params=["upgraded", "restored"])
def old_library(request, release, each_database):
    """By each way in which a release's library reaches today's code."""
    return request.getfixturevalue(request.param)
