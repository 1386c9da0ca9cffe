"""A server in place of a library: reading its episodes, and running a job for it.

`ServerReader` answers as library/reader.py does. Running a job and filming by replay need a
library, so the job gets a scratch one for as long as it runs. Each bundle that this has stored
moves on to the spool that goes to the server.
"""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pydantic import TypeAdapter

from rollreel import limits
from rollreel.core.episode import ID_PATTERN, derive_id
from rollreel.core.spool import Spool
from rollreel.core.trace import Trace
from rollreel.errors import InputError, NotFoundError
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.reader import LibraryReader, Medium, Reader, SelectionCounts
from rollreel.library.records import EpisodeRecord
from rollreel.library.stats.diffs import Diff
from rollreel.library.stats.summaries import Summary
from rollreel.recording.writer import BackgroundWriter
from rollreel.remote.client import Client, ServerError
from rollreel.settings import Settings

_RECORD = TypeAdapter(EpisodeRecord)
_MEDIA = {"video": ("video.mp4", ".mp4"), "poster": ("poster", ".jpg")}
_POLL_SECONDS = 0.5


def open_reader() -> Reader:
    """Traces are read later, perhaps after a fork, so no connection stays open between reads."""
    if (settings := Settings.from_env()).server:
        return ServerReader(Client(settings, keeps_connections=False))
    return LibraryReader(Library.existing(pooled=False))


class ServerReader:
    def __init__(self, client: Client) -> None:
        self._client = client

    def address(self) -> str:
        return self._client.settings.public_url or self._client.address

    def survey(self, query: Query) -> SelectionCounts:
        return self._client.get(SelectionCounts, f"/api/commands/survey?{query}")

    def find_all(self, query: Query) -> Iterator[EpisodeRecord]:
        query = query.replace(limit=limits.MAX_PAGE_SIZE)
        while True:
            page = self._client.get(dict[str, Any], f"/api/episodes?{query}")
            yield from map(_as_record, page["episodes"])
            if page["next"] is None:
                return
            query = query.replace(cursor=page["next"])

    def get_episode(self, episode_id: str) -> EpisodeRecord:
        return _as_record(self._client.get(dict[str, Any], _path_of(episode_id)))

    def get_trace(self, episode_id: str) -> Trace:
        answer = self._client.request("GET", "/api/commands/trace", params={"id": episode_id})
        return Trace.from_bytes(answer.content)

    def media_path(self, episode_id: str, kind: Medium, view: str | None = None) -> Path:
        """A copy, fetched once, since footage never changes under its id."""
        name, suffix = _MEDIA[kind]
        path = (
            self._client.downloads / f"{derive_id(self._client.address, episode_id, view)}{suffix}"
        )
        if not path.exists():
            params = {} if view is None else {"view": view}
            self._client.download(f"{_path_of(episode_id)}/{name}", path, params=params)
        return path

    def summarise(self, query: Query, by: Sequence[str], measure: str | None) -> Summary:
        asked = [*query.parameters(), *(("by", key) for key in by), ("measure", measure or "")]
        return self._client.get(Summary, f"/api/summary?{urlencode(asked)}")

    def diff(
        self, before: str, after: str | None, where: Sequence[str], measure: str | None
    ) -> Diff:
        asked = {"a": before, "b": after, "where": list(where), "measure": measure}
        given = {name: value for name, value in asked.items() if value is not None}
        return self._client.get(Diff, f"/api/commands/diff?{urlencode(given, doseq=True)}")

    def film(self, ids: Sequence[str]) -> list[EpisodeRecord]:
        """Have the server's workers replay those that need it. Returns each as it is then."""
        wanted = [e.id for e in map(self.get_episode, ids) if e.video.state != "ready"]
        for episode_id in wanted:
            with contextlib.suppress(InputError):  # its video's state says why
                self._client.request("POST", f"{_path_of(episode_id)}/render")
        for episode_id in wanted:
            while self.get_episode(episode_id).video.state == "rendering":
                self.wait_for_workers()
        return list(map(self.get_episode, ids))

    def wait_for_workers(self) -> None:
        """Pause a moment, unless there is nobody to wait for."""
        jobs = self._client.get(dict[str, Any], "/api/jobs", params={"kind": "replay"})["jobs"]
        waits = [job["waiting_for"] for job in jobs if not job["finished_at"]]
        if waits and all(waits):
            raise ServerError(f"{self._client.address} cannot film now. {waits[0]}")
        time.sleep(_POLL_SECONDS)


def _path_of(episode_id: str) -> str:
    if not ID_PATTERN.fullmatch(episode_id):
        raise NotFoundError(f"There is no episode {episode_id[:60]!r} in this library.")
    return f"/api/episodes/{episode_id}"


def _as_record(fields: dict[str, Any]) -> EpisodeRecord:
    return _RECORD.validate_python(fields | {"return_": fields["return"]})


@contextlib.contextmanager
def scratch_library(settings: Settings) -> Iterator[Library]:
    """At its end the server has everything, or a warning says what still waits and why."""
    writer = BackgroundWriter.acquire(settings)
    # Inside a workspace, so that after a kill its bundles are rescued and the rest is cleared.
    home = writer.spool_writer.workspace.folder / "library"
    try:
        with Library(Settings(home, public_url=settings.public_url or settings.server)) as library:
            library.spool = Spool(home, onward=writer.spool_writer.spool)
            yield library
    finally:
        writer.release(patience=math.inf)
