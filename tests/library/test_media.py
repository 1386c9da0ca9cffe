import os
from datetime import UTC, datetime, timedelta

import pytest

from rollreel import limits
from rollreel.errors import InputError, StorageError
from rollreel.library.library import Library
from rollreel.library.media import MissingMediaError


def put(library, tmp_path, key, content):
    (tmp_path / "source").write_bytes(content)
    library.media.put_file(key, tmp_path / "source")


@pytest.mark.parametrize("size", [0, 1000, 20 << 20])
def test_a_file_is_stored_listed_copied_and_deleted(each_media, library, tmp_path, size):
    media, content, copy = library.media, os.urandom(size), tmp_path / "new/copy.mp4"
    media.probe()
    assert list(media.list()) == []
    put(library, tmp_path, "ab/abc.mp4", content)

    [listed] = media.list()
    assert (listed.key, listed.size) == ("ab/abc.mp4", size)
    assert abs(listed.modified - datetime.now(UTC)) < timedelta(minutes=10)
    media.copy_to("ab/abc.mp4", copy)
    assert copy.read_bytes() == media.local_path("ab/abc.mp4").read_bytes() == content

    media.delete("ab/abc.mp4")
    media.delete("ab/abc.mp4")
    assert list(media.list()) == []
    with pytest.raises(MissingMediaError, match=r"ab/abc\.mp4 is missing"):
        media.local_path("ab/abc.mp4")
    with pytest.raises(MissingMediaError):
        media.copy_to("ab/abc.mp4", copy.with_name("other.mp4"))
    assert list(copy.parent.iterdir()) == [copy]


def test_no_key_leads_out_of_the_store(each_media, library, tmp_path):
    for key in ["../outside", str(tmp_path / "outside"), "ab/../../outside", ""]:
        with pytest.raises(InputError, match="not the key"):
            put(library, tmp_path, key, b"x")


@pytest.mark.slow
def test_the_cache_drops_what_was_used_least_recently(s3_media, library, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHED_MEDIA_BYTES", 250)
    for key in "abc":
        put(library, tmp_path, key, key.encode() * 100)
    a, b = map(library.media.local_path, "ab")
    os.utime(a, (1, 1))
    os.utime(b, (2, 2))
    library.media.local_path("a")
    c = library.media.local_path("c")
    assert set(a.parent.iterdir()) == {a, c}
    assert library.media.local_path("b").read_bytes() == b"b" * 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value", "cure"),
    [
        ("AWS_ACCESS_KEY_ID", "wrong-key", "does not know AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", "wrong-key", "refuses AWS_SECRET_ACCESS_KEY"),
        ("ROLLREEL_MEDIA_URL", "s3://another", "bucket does not exist"),
    ],
)
def test_a_refusal_names_its_cure_and_no_key(s3, s3_media, monkeypatch, name, value, cure):
    monkeypatch.setenv(name, value)
    with Library() as library:
        with pytest.raises(StorageError, match=cure) as caught:
            library.media.probe()
        with pytest.raises(StorageError, match=cure):
            library.media.local_path("ab/abc.mp4")
    assert not any(key in str(caught.value) for key in ("wrong-key", s3.access_key, s3.secret_key))


@pytest.mark.parametrize(
    ("name", "value", "cure"),
    [
        ("AWS_ACCESS_KEY_ID", "", "asks no metadata service"),
        ("AWS_SECRET_ACCESS_KEY", " ", "AWS_SECRET_ACCESS_KEY holds no key"),
        ("ROLLREEL_MEDIA_URL", "s3://me:hidden@bucket", "must look like s3://bucket"),
        ("ROLLREEL_MEDIA_URL", "/srv/media", "must look like s3://bucket"),
        ("ROLLREEL_MEDIA_URL", "s3://bucket/a/../b", "must look like s3://bucket"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:9000", "AWS_ENDPOINT_URL must look like"),
        ("AWS_ENDPOINT_URL", "http://me:hidden@127.0.0.1", "no keys in it"),
    ],
)
def test_bad_settings_are_refused_before_any_client_exists(monkeypatch, name, value, cure):
    monkeypatch.setattr("rollreel.library.s3.S3Store", lambda *_, **__: pytest.fail())
    good = {"ROLLREEL_MEDIA_URL": "s3://b", "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    for each in (good | {name: value}).items():
        monkeypatch.setenv(*each)
    with pytest.raises(InputError, match=cure) as caught:
        Library()
    assert "hidden" not in str(caught.value)
