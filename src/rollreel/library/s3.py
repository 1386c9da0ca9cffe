"""Videos and posters in an S3-compatible bucket."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import S3Store

from rollreel import limits
from rollreel.errors import InputError, StorageError, disk_errors
from rollreel.library.cache import DiskCache
from rollreel.library.media import (
    MissingMediaError,
    RemoteMedia,
    StoredFile,
    checked_key,
    whole_file,
)

_READ_BYTES = 2 << 20
_PART_BYTES = 8 << 20

_MEDIA_URL = re.compile(r"s3://([\w.-]+)(?:/([\w./=+-]*))?", re.ASCII)
_CURES = {
    "NoSuchBucket": "The bucket does not exist. Create it, or correct ROLLREEL_MEDIA_URL.",
    "InvalidAccessKeyId": "The server does not know AWS_ACCESS_KEY_ID. Correct it.",
    "SignatureDoesNotMatch": "The server refuses AWS_SECRET_ACCESS_KEY. Correct it.",
    "ExpiredToken": "AWS_SESSION_TOKEN has expired. Restart with a new one.",
    "RequestTimeTooSkewed": "This machine's clock is too far from the server's. Set it.",
    "AuthorizationHeaderMalformed|redirect without": "Set AWS_REGION to the bucket's region.",
    "AccessDenied|403 Forbidden|401 Unauthorized": (
        "The server refuses the AWS_* keys. They must be able to list, read, write and delete."
    ),
    "non-2xx status code": "The server reports a fault of its own. See its log.",
}
_NO_ANSWER = "The server does not answer. See that it runs, and check AWS_ENDPOINT_URL."


class S3Media(RemoteMedia):
    def __init__(self, url: str, cache: Path) -> None:
        self._store = _connect(url)
        self._where = " at ".join(filter(None, [url, _endpoint()]))
        self._cache_folder = cache

    def __str__(self) -> str:
        return self._where

    def put_file(self, key: str, path: Path) -> None:
        with path.open("rb") as file, self._failures():
            self._store.put(checked_key(key), file, chunk_size=_PART_BYTES, max_concurrency=2)

    def copy_to(self, key: str, path: Path) -> None:
        with disk_errors(path.parent), whole_file(path) as draft, draft.open("wb") as file:
            file.writelines(self.read(key, range(self.size(key))))

    def local_path(self, key: str) -> Path:
        return self._cache.get(_cached_name(key), lambda path: self.copy_to(key, path))

    def size(self, key: str) -> int:
        with self._failures(key):
            return self._store.head(checked_key(key))["size"]

    def read(self, key: str, span: range) -> Iterator[bytes]:
        # A request a piece, so that a paused viewer holds no connection to the bucket.
        for start in span[::_READ_BYTES]:
            with self._failures(key):
                end = min(start + _READ_BYTES, span.stop)
                piece = self._store.get_range(checked_key(key), start=start, end=end)
            yield bytes(piece)

    def list(self) -> Iterator[StoredFile]:
        with self._failures():
            for page in self._store.list():
                for each in page:
                    yield StoredFile(each["path"], each["size"], each["last_modified"])

    def delete(self, key: str) -> None:
        self._cache.forget(_cached_name(key))
        # Amazon answers 204 for a file that is gone already, and some other services 404.
        with contextlib.suppress(MissingMediaError), self._failures(key):
            self._store.delete(key)

    def probe(self) -> None:
        with self._failures():
            self._store.list_with_delimiter("no-such-folder")

    @property
    def _cache(self) -> DiskCache:
        return DiskCache(self._cache_folder, limits.MAX_CACHED_MEDIA, limits.MAX_CACHED_MEDIA_BYTES)

    @contextlib.contextmanager
    def _failures(self, key: str | None = None) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if key and isinstance(error, FileNotFoundError | PermissionDeniedError):
                self.probe()  # a bare 404 or 403 may be about the whole bucket, and this says so
            if key and isinstance(error, FileNotFoundError):
                raise MissingMediaError(key, self) from None
            raise StorageError(f"Cannot use {self}. {_explain(error)}") from None


def _cached_name(key: str) -> str:
    """A key names its content, so a copy is never stale."""
    return checked_key(key).replace("/", "-")


def _connect(media_url: str) -> S3Store:
    """Sends nothing yet. With keys in hand, obstore never asks a cloud's metadata service."""
    match = _MEDIA_URL.fullmatch(media_url)
    if not match or {"", ".", ".."} & set((match[2] or "x").split("/")):
        raise InputError(
            "ROLLREEL_MEDIA_URL must look like s3://bucket or s3://bucket/prefix. "
            "The server's address goes in AWS_ENDPOINT_URL, and the keys in other AWS_* variables."
        )
    return S3Store(
        match[1],
        prefix=match[2],
        config={
            "access_key_id": _required("AWS_ACCESS_KEY_ID"),
            "secret_access_key": _required("AWS_SECRET_ACCESS_KEY"),
            "disable_bulk_delete": True,  # not every service has it, and we delete one at a time
        },
        client_options={
            "allow_http": _endpoint().startswith("http://"),
            "connect_timeout": "5s",
            "timeout": "120s",
        },
        # Callers keep their work and come back, so an outage should be told soon.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )


def _endpoint() -> str:
    """The server's address as obstore reads it; empty for Amazon's own."""
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    for name in (name for name in names if name in os.environ):
        address = os.environ[name]
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", address, re.ASCII) or (
            not _has_host(address)
        ):
            raise InputError(
                f"{name} must look like https://s3.example.org:9000, with no keys in it. "
                "For Amazon's own S3, unset it."
            )
        return address
    return ""


def _explain(error: BaseError | OSError) -> str:
    """In our words only, because a server's own may quote the request and its keys."""
    said = str(error)
    return next((cure for sign, cure in _CURES.items() if re.search(sign, said)), _NO_ANSWER)


def _has_host(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _required(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value or not value.isascii() or not value.isprintable():
        raise InputError(
            f"ROLLREEL_MEDIA_URL names S3, but {name} holds no key. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY: rollreel reads no profile and asks no metadata service."
        )
    return value
