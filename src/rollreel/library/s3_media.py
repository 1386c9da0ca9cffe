"""Videos and posters in an S3-compatible bucket."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from obstore.exceptions import BaseError

from rollreel.errors import StorageError, disk_errors
from rollreel.library import s3_client
from rollreel.library.media import Media, MissingMediaError, StoredFile, checked_key, whole_file
from rollreel.library.media_cache import MediaCache

_READ_BYTES = 256 << 10
_PART_BYTES = 16 << 20


class S3Media(Media):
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
            file.writelines(self.read(key))

    def local_path(self, key: str) -> Path:
        return self._cache.get(checked_key(key), self.copy_to)

    def size(self, key: str) -> int:
        with self._failures(key):
            return self._store.head(checked_key(key))["size"]

    def read(self, key: str, span: range | None = None) -> Iterator[bytes]:
        """The file, or these bytes of it, fetched as they are taken."""
        with self._failures(key):
            found = self._store.get(
                checked_key(key), options={"range": (span.start, span.stop)} if span else {}
            )
            yield from map(bytes, found.stream(_READ_BYTES))

    def list(self) -> Iterator[StoredFile]:
        with self._failures():
            for page in self._store.list():
                for each in page:
                    yield StoredFile(each["path"], each["size"], each["last_modified"])

    def delete(self, key: str) -> None:
        self._cache.forget(checked_key(key))
        with self._failures():
            self._store.delete(key)

    def probe(self) -> None:
        with self._failures():
            self._store.list_with_delimiter("no-such-folder")

    @contextlib.contextmanager
    def _failures(self, reading: str | None = None) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if reading and isinstance(error, FileNotFoundError):
                self.probe()  # a bucket that is gone gives the same 404
                raise MissingMediaError(reading, self) from None
            raise StorageError(f"Cannot use {self}. {s3_client.explain(error)}") from None
