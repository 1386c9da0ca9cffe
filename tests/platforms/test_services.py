"""Poolers, S3 services and names with the characters that URLs reserve."""

import http.server
import threading
from urllib.parse import quote

import psycopg
import pytest

from rollreel.errors import ConflictError, StorageError
from rollreel.library.episodes import find_all, media_path
from rollreel.library.jobs import get_job
from rollreel.library.library import Library
from rollreel.library.maintenance.files import lock_media
from rollreel.library.query import Query
from rollreel.library.s3 import S3Media
from rollreel.settings import Settings
from tests.support.commands import started, wait_for
from tests.support.painted import decode, read_paint
from tests.support.pgbouncer import pooled_database
from tests.support.postgres import Postgres
from tests.support.server import queue_painted

ODD = "a%20b %?c=d#é"


def check_that_a_job_runs(library, *workers):
    job = queue_painted(library, film="all")
    wait_for(lambda: get_job(library, job.id).finished_at or any(each.poll() for each in workers))
    assert [each.poll() for each in workers] == [None] * len(workers)
    assert get_job(library, job.id).state == "done"
    episodes = wait_for(lambda: list(find_all(library, Query(sort="seed"))))
    first_frames = [decode(media_path(library, each.id, "video"))[0] for each in episodes]
    assert list(map(read_paint, first_frames)) == [(0, 0), (1, 0), (2, 0)]


@pytest.mark.slow
def test_the_library_and_two_new_workers_work_behind_pgbouncer(postgres, monkeypatch, capfd):
    with pooled_database(postgres) as url:
        monkeypatch.setenv("ROLLREEL_DATABASE_URL", url)
        with Library(Settings.from_env()) as library:
            with started("worker", "--jobs", 1) as one, started("worker", "--jobs", 1) as other:
                check_that_a_job_runs(library, one, other)
            for _ in range(2):
                with lock_media(library, wait=False), pytest.raises(ConflictError):
                    lock_media(library, wait=False).__enter__()
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
            shown = "SHOW idle_in_transaction_session_timeout"  # would end a backup's turn
            assert {connection.execute(shown).fetchone() for _ in range(20)} == {("0",)}
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.slow
def test_a_worker_keeps_to_a_home_with_reserved_characters(tmp_path, monkeypatch):
    home = tmp_path / "homes" / ODD
    monkeypatch.setenv("ROLLREEL_HOME", str(home))
    with Library(Settings.from_env()) as library, started("worker", "--jobs", 1) as worker:
        check_that_a_job_runs(library, worker)
    assert list(home.parent.iterdir()) == [home]
    assert (home / "queue.db").stat().st_size


@pytest.mark.slow
def test_a_password_may_hold_reserved_characters(monkeypatch):
    server = Postgres(password=f"{ODD}@:/")
    server.start()
    try:
        url = server.new_database().replace("@", f":{quote(server.password, safe='')}@")
        monkeypatch.setenv("ROLLREEL_DATABASE_URL", url)
        with Library(Settings.from_env()) as library, started("worker", "--jobs", 1) as worker:
            check_that_a_job_runs(library, worker)
    finally:
        server.stop()


@pytest.mark.parametrize("password", ["top@127.0.0.1", "top@127.0.0.1:1/secret"])
def test_a_bare_at_sign_in_a_password_is_explained_and_not_shown(password, tmp_path):
    url = f"postgresql://me:{password}@127.0.0.1:1/db"
    with pytest.raises(StorageError, match="write @ as %40") as raised:
        Library(Settings(tmp_path, database_url=url))
    assert "127.0.0.1" not in str(raised.value)


def test_a_service_without_bulk_delete_gets_a_plain_delete(tmp_path, monkeypatch):
    """A stand-in that, like some services, has no POST and answers 404 for what is gone."""
    files = {"/bucket/ab/one.mp4", "/bucket/ab/two.mp4"}

    class Service(http.server.BaseHTTPRequestHandler):
        def do_DELETE(self):
            self.send_response(204 if self.path in files else 404)
            files.discard(self.path)
            self.end_headers()

        def do_GET(self):
            self.send_response(200 if self.path.startswith("/bucket?") else 404)
            self.end_headers()
            self.wfile.write(b"<ListBucketResult></ListBucketResult>")

    with http.server.HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        try:
            for _ in range(2):
                S3Media("s3://bucket", tmp_path).delete("ab/one.mp4")
            with pytest.raises(StorageError):
                S3Media("s3://no-bucket", tmp_path).delete("ab/two.mp4")
        finally:
            server.shutdown()
    assert files == {"/bucket/ab/two.mp4"}
