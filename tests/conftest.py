import contextlib
import gc
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from rollreel.errors import StorageError
from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.postgres import Postgres
from tests.support.s3 import S3Server
from tests.support.tallies import check_tallies

# A shell starts background jobs with Ctrl-C ignored, and our child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests already fill the cores, and torch's threads would only fight them.
os.environ["OMP_NUM_THREADS"] = "1"

# No test may reach the developer's own buckets.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]

ROOT = Path(__file__).parent.parent

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


_frozen_modules = 0


def pytest_runtest_setup():
    """Or each full collection, and each search for a GL context, walks all of PyTorch."""
    global _frozen_modules
    if len(sys.modules) > _frozen_modules + 200:
        _frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and library, and its child processes can import tests."""
    for name in [name for name in os.environ if name.startswith("ROLLREEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROLLREEL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def each_database(request, isolated, monkeypatch):
    """Runs the test on SQLite and again on Postgres."""
    if request.param == "postgres":
        # A test of an upgrade or of a first start needs an empty one.
        is_new = "library" not in request.fixturenames or "release" in request.fixturenames
        template = None if is_new else request.getfixturevalue("migrated_postgres")
        url = request.getfixturevalue("postgres").new_database(template=template)
        monkeypatch.setenv("ROLLREEL_DATABASE_URL", url)
    return request.param


@pytest.fixture(scope="session")
def s3():
    server = S3Server()
    server.start()
    yield server
    server.stop()


@pytest.fixture
def s3_media(s3, isolated, monkeypatch):
    """The test's library keeps its media in S3."""
    for name, value in s3.new_media().items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def each_media(request):
    """Runs the test on a media folder and again on S3."""
    if request.param == "s3":
        request.getfixturevalue("s3_media")
    return request.param


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory):
    """Copying a database is many times quicker than migrating one."""
    home = tmp_path_factory.mktemp("migrated")
    Library(Settings(home)).close()
    return home / "rollreel.db"


@pytest.fixture(scope="session")
def migrated_postgres(postgres, tmp_path_factory):
    Library(
        Settings(tmp_path_factory.mktemp("migrated"), postgres.new_database("migrated"))
    ).close()
    return "migrated"


@pytest.fixture
def library(request, isolated, migrated_database):
    for name in {"each_database", "each_media", "s3_media"} & set(request.fixturenames):
        request.getfixturevalue(name)
    settings = Settings.from_env()
    if not settings.database_url and not settings.home.exists():
        settings.make_home()
        shutil.copy(migrated_database, settings.home)
    with Library(settings) as library:
        yield library
        # So that every test of a change to episodes also tests its effect on the totals.
        with contextlib.suppress(StorageError):
            check_tallies(library)
