import dataclasses
import os
import sys

import pytest
from starlette.testclient import TestClient

from rollreel.app import create_app
from rollreel.errors import InputError, StorageError
from rollreel.library.episodes import find_all, media_key, media_path
from rollreel.library.ingest import store_spool
from rollreel.library.query import Query
from tests.support.painted import decode
from tests.support.stock import episode, stock


def store_video(library, tmp_path, content):
    (stored,) = stock(library, [episode()], film=True)
    (tmp_path / "video").write_bytes(content)
    library.media.put_file(media_key(library, stored.id, "video"), tmp_path / "video")
    return f"/api/episodes/{stored.id}/video.mp4"


def test_every_store_answers_ranges_alike(each_media, client, library, tmp_path):
    address = store_video(library, tmp_path, content := os.urandom(5_000_000))
    whole = client.get(address)
    assert (whole.content, whole.headers["content-type"]) == (content, "video/mp4")
    spans = {"0-0": (0, 1), "7-3000000": (7, 3000001), "-10": (4999990, 5000000)}
    for asked, (start, stop) in (spans | {"4999999-9999999": (4999999, 5000000)}).items():
        part = client.get(address, headers={"Range": f"bytes={asked}"})
        assert (part.status_code, part.content) == (206, content[start:stop])
        assert part.headers["content-range"] == f"bytes {start}-{stop - 1}/5000000"
    assert client.get(address, headers={"Range": "bytes=5000000-"}).status_code == 416
    for etag, status in (whole.headers["etag"], 206), ('"other"', 200):
        resumed = client.get(address, headers={"Range": "bytes=1-", "If-Range": etag})
        assert resumed.status_code == status
    for odd in (
        "bytes=-",
        "bytes=5-1",
        "bytes=-0",
        "steps=1-2",
        "bytes=0-1,5-6",
        "bytes=" + "9" * 99,
    ):
        assert client.get(address, headers={"Range": odd}).status_code < 500
    head = client.head(address, params={"download": True})
    assert head.headers["content-length"] == "5000000"
    assert head.headers["content-disposition"].startswith('attachment; filename="a-')


@pytest.mark.slow
def test_a_range_fetches_only_itself_from_s3(s3_media, client, library, tmp_path, monkeypatch):
    address = store_video(library, tmp_path, bytes(5_000_000))
    fetched, read = [], library.media.read
    monkeypatch.setattr(
        library.media, "read", lambda key, span: fetched.append(span) or read(key, span)
    )
    assert len(client.get(address, headers={"Range": "bytes=100-199"}).content) == 100
    assert fetched == [range(100, 200)]


@pytest.mark.slow
def test_an_s3_outage_is_told_and_loses_nothing(s3, s3_media, client, library):
    (before,), during = stock(library, [episode()], film=True), episode()
    s3.kill()
    try:
        with pytest.raises(StorageError, match="does not answer"):
            stock(library, [during], film=True)
        video = client.get(f"/api/episodes/{before.id}/video.mp4")
        assert (video.status_code, video.headers.get("cache-control", "no-")[:3]) == (503, "no-")
        assert s3.access_key not in video.text
        assert client.get("/").status_code == client.get("/healthz").status_code == 200
        ready = client.get("/readyz")
        assert ready.status_code == 503
        assert ready.json()["detail"] == "Cannot use the media store. The server's log says why."
    finally:
        s3.resume()
    assert store_spool(library) == 1
    assert client.get("/readyz").json() == {"status": "ok"}
    assert [
        len(decode(media_path(library, e.id, "video"))) for e in find_all(library, Query())
    ] == [6, 6]


def test_media_left_by_a_store_that_died_is_taken_up_by_the_next(each_media, library, monkeypatch):
    with monkeypatch.context() as dying:
        dying.setattr(library.database, "write", sys.exit)
        with pytest.raises(SystemExit):
            stock(library, [sent := episode()], film=True)
    left = {each.key for each in library.media.list()}
    assert store_spool(library) == 1
    used = {media_key(library, sent.id, kind) for kind in ("video", "poster")}
    assert left == used == {each.key for each in library.media.list()}


def under(library, public_url):
    library.settings = dataclasses.replace(library.settings, public_url=public_url)
    return TestClient(create_app(library), base_url="http://localhost", follow_redirects=False)


@pytest.mark.parametrize("sent", ["", "/our%20lab"])
def test_the_prefix_may_be_stripped_or_not(library, sent):
    client = under(library, "https://example.org/our%20lab")
    assert 'href="/our%20lab/static/' in client.get(f"{sent}/runs").text
    assert client.get(f"{sent}/static/icon.svg").status_code == 200
    assert client.get(f"{sent}/readyz").json() == {"status": "ok"}
    assert "nothing at this address" in client.get(f"{sent}/api/nothing").json()["detail"]
    assert client.get(f"{sent}/runs/?a=1").headers["location"] == "/our%20lab/runs?a=1"


@pytest.mark.parametrize("url", ["example.org/lab", "https://a:b/", "https://example.org/runs"])
def test_a_public_url_that_cannot_work_is_refused(library, url):
    with pytest.raises(InputError, match="ROLLREEL_PUBLIC_URL"):
        under(library, url)
