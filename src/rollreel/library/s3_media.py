"""Videos and posters in an S3-compatible bucket."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from obstore.exceptions import BaseError, PermissionDeniedError

from rollreel.errors import StorageError, disk_errors
from rollreel.library import s3_client
from rollreel.library.media import (
    MissingMediaError,
    RemoteMedia,
    StoredFile,
    checked_key,
    whole_file,
)
from rollreel.library.media_cache import MediaCache

_READ_BYTES = 2 << 20
_PART_BYTES = 8 << 20


class S3Media(RemoteMedia):
    def __init__(self, url: str, cache: Path) -> None:
        self._store = s3_client.connect(url)
        self._where = " at ".join(filter(None, [url, s3_client.endpoint()]))
        self._cache = MediaCache(cache)

    def __str__(self) -> str:
        return self._where

    def put_file(self, key: str, path: Path) -> None:
        with path.open("rb") as file, self._failures():
            self._store.put(checked_key(key), file, chunk_size=_PART_BYTES, max_concurrency=2)

    def copy_to(self, key: str, path: Path) -> None:
        with disk_errors(path.parent), whole_file(path) as draft, draft.open("wb") as file:
            file.writelines(self.read(key, range(self.size(key))))

    def local_path(self, key: str) -> Path:
        return self._cache.get(checked_key(key), self.copy_to)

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
        self._cache.forget(checked_key(key))
        # Amazon answers 204 for a file that is gone already, and some other services 404.
        with contextlib.suppress(MissingMediaError), self._failures(key):
            self._store.delete(key)

    def probe(self) -> None:
        with self._failures():
            self._store.list_with_delimiter("no-such-folder")

    @contextlib.contextmanager
    def _failures(self, key: str | None = None) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if key and isinstance(error, FileNotFoundError | PermissionDeniedError):
                self.probe()  # a bare 404 or 403 may be about the whole bucket, and this says so
            if key and isinstance(error, FileNotFoundError):
                raise MissingMediaError(key, self) from None
            raise StorageError(f"Cannot use {self}. {s3_client.explain(error)}") from None
