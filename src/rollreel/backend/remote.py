"""The backend that asks a server. app/routes/commands.py answers what the public API does not."""

import contextlib
import functools
import io
import logging
import re
import time
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, unquote, urlencode

from pydantic import TypeAdapter

from rollreel import limits
from rollreel.backend import Backend, Medium, Observed, user_name
from rollreel.backend.scratch import open_scratch_library
from rollreel.clips.exporting import Export
from rollreel.clips.sources import ClipRequest
from rollreel.core.episode import ID_PATTERN, StoredRecipe, derive_id
from rollreel.core.spool import Spool
from rollreel.core.trace import Trace
from rollreel.errors import InputError, NotFoundError
from rollreel.library.cache import DiskCache
from rollreel.library.database import in_chunks
from rollreel.library.imports import Stored
from rollreel.library.library import Library
from rollreel.library.observations import Chosen, ObservationReceipt, Unobserved
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord, caption
from rollreel.library.review.notes import Note
from rollreel.library.stats.diffs import Diff
from rollreel.library.stats.run_lists import RunList, RunRow
from rollreel.library.stats.summaries import Summary
from rollreel.library.stats.totals import SelectionCounts
from rollreel.library.stats.why import Why
from rollreel.library.step_cache import Progress
from rollreel.remote.client import PATIENT, BusyError, Client, ServerError
from rollreel.remote.sync import send_spool
from rollreel.settings import Settings

if TYPE_CHECKING:
    from rollreel.app.reports.editing import ReportSource
    from rollreel.backend import Follow
    from rollreel.library.judging.orders import Order
    from rollreel.library.judging.previews import JudgingPreview

log = logging.getLogger("rollreel")
_RECORD = TypeAdapter(EpisodeRecord)
_RECIPE: TypeAdapter[StoredRecipe | None] = TypeAdapter(StoredRecipe | None)
_MEDIA = {"video": ("video.mp4", ".mp4"), "poster": ("poster", ".jpg")}
_POLL_SECONDS = 0.5

T = TypeVar("T")


class RemoteBackend(Backend):
    def __init__(self, settings: Settings, keeps_connections: bool) -> None:
        super().__init__(settings, keeps_connections)
        self._downloads = DiskCache(
            settings.home / "downloads", limits.MAX_CACHED_MEDIA, limits.MAX_CACHED_MEDIA_BYTES
        )

    @functools.cached_property
    def _client(self) -> Client:
        """Made on first use, since a job goes on whatever is wrong with the server's address."""
        return self._opened.enter_context(
            Client(self.settings, keeps_connections=self._keeps_connections)
        )

    def address(self) -> str:
        return self.settings.public_url or str(self.settings.server)

    def count_selection(self, query: Query) -> SelectionCounts:
        return self._client.get(_reader(SelectionCounts), f"/api/commands/survey?{query}")

    def prepare_search(self, query: Query) -> Progress:
        return self._client.get(_reader(Progress), f"/api/commands/prepare?{query}")

    def find_all(self, query: Query) -> Iterator[EpisodeRecord]:
        query = query.replace(limit=limits.MAX_PAGE_SIZE)
        while True:
            page = self._client.get(_reader(dict[str, Any]), f"/api/episodes?{query}")
            yield from map(_as_record, page["episodes"])
            if page["next"] is None:
                return
            query = query.replace(cursor=page["next"])

    def get_episode(self, episode_id: str) -> EpisodeRecord:
        return _as_record(self._client.get(_reader(dict[str, Any]), _path_of(episode_id)))

    def get_trace(self, episode_id: str) -> Trace:
        answer = self._client.request("GET", "/api/commands/trace", params={"id": episode_id})
        return Trace.from_bytes(answer.content)

    def find_recipe(self, episode_id: str) -> StoredRecipe | None:
        path = "/api/commands/recipe"
        return self._client.get(_RECIPE.validate_json, path, params={"id": episode_id})

    def list_notes(self, episode_id: str) -> list[Note]:
        return self._client.get(_reader(list[Note]), f"{_path_of(episode_id)}/notes")

    def media_path(self, episode_id: str, kind: Medium, view: str | None = None) -> Path:
        """A copy, fetched once, since footage never changes under its id."""
        name, suffix = _MEDIA[kind]
        fetch = functools.partial(
            self._download, f"{_path_of(episode_id)}/{name}", {} if view is None else {"view": view}
        )
        return self._downloads.get(
            derive_id(self._client.address, episode_id, view) + suffix, fetch
        )

    def list_runs(self, where: Sequence[str], sort: str, archived: bool) -> list[RunRow]:
        asked = urlencode({"where": where, "sort": sort, "archived": archived}, doseq=True)
        return self._client.get(_reader(RunList), f"/api/runs?{asked}").runs

    def summarise(self, query: Query, by: Sequence[str], measure: str | None) -> Summary:
        asked = [*query.parameters(), *(("by", key) for key in by), ("measure", measure or "")]
        return self._client.get(_reader(Summary), f"/api/summary?{urlencode(asked)}")

    def diff(self, a: str, b: str | None, where: Sequence[str], measure: str | None) -> Diff:
        asked = {"a": a, "b": b, "where": list(where), "measure": measure}
        given = {name: value for name, value in asked.items() if value is not None}
        return self._client.get(_reader(Diff), f"/api/commands/diff?{urlencode(given, doseq=True)}")

    def explain(self, a: str, b: str | None, where: Sequence[str]) -> Why:
        asked = urlencode({"a": a, "b": b or "", "where": list(where)}, doseq=True)
        return self._client.get(_reader(Why), f"/api/why?{asked}")

    def judge(
        self,
        query: Query,
        order: "Order",
        show: "Callable[[JudgingPreview], None]",
        *,
        dry_run: bool,
    ) -> "JudgingPreview":
        from rollreel.library.judging.previews import JudgingPreview

        asked = {"selection": str(query)} | order.to_json()
        show(preview := self._write(JudgingPreview, "/api/judgements", asked | {"dry_run": True}))
        if dry_run or not preview.is_needed:
            return preview
        same = {"undo": preview.undoes.id} if preview.undoes else {}
        return self._write(JudgingPreview, "/api/judgements", asked | same)

    def add_metric(self, name: str, values: Mapping[str, float | None]) -> int:
        fields = {"name": name, "values": values}
        return self._write(dict[str, int], "/api/metrics", fields)["episodes"]

    def film(
        self, ids: Sequence[str], processes: int | None = None, follow: "Follow | None" = None
    ) -> bool:
        """The server's workers do it."""
        wanted = [e.id for e in map(self.get_episode, ids) if e.video.state != "ready"]
        for episode_id in wanted:
            with contextlib.suppress(InputError):  # its video's state says why
                self._client.request("POST", f"{_path_of(episode_id)}/render")
        for episode_id in wanted:
            while self.get_episode(episode_id).video.state == "rendering":
                self._wait_for_workers()
        return True

    def observe(self, query: Chosen, processes: int | None, follow: "Follow") -> Observed:
        """The server's workers do it, and go on after Ctrl-C."""
        client = self._client
        selection, ids = (query, None) if isinstance(query, Query) else ("", query)

        def ask(kind: type[T], path: str) -> T:
            return client.post(
                _reader(kind), f"/api/commands/{path}?{selection}", json={"ids": ids}
            )

        queued = ask(ObservationReceipt, "observations").jobs
        jobs = []
        for id in dict.fromkeys([*queued, *ask(Unobserved, "unobserved").jobs]):
            log.warning(
                "The server replays them. Its progress is at %s/jobs/%s", self.address(), id
            )
            while not (job := client.get(_reader(dict[str, Any]), f"/api/jobs/{id}"))[
                "finished_at"
            ]:
                self._wait_for_workers("observations")
            jobs.append(job)
        return Observed(
            sum(job["done"] - job["errors"] for job in jobs),
            ask(Unobserved, "unobserved"),
            [job["error"] for job in jobs if job["error"]],
            any(job["state"] == "cancelled" for job in jobs),
        )

    def export_clip(self, request: ClipRequest) -> Export:
        """Fetched each time, since a renamed run or a corrected outcome changes a caption."""
        params, headers = _spell_clip(request), None
        path = (
            self._downloads.folder / f"{derive_id(self._client.address, params)}.{request.format}"
        )
        while headers is None:
            try:
                headers = self._download(
                    f"/api/clips/clip.{request.format}", params, path, timeout=PATIENT
                )
            except BusyError:
                self._wait_for_workers()
        self._downloads.trim()
        ids = dict.fromkeys(part.episode_id for part in request.parts)
        captions = tuple(caption(self.get_episode(id)) for id in ids)
        reduced = unquote(headers.get("Rollreel-Reduced", ""))
        reductions = tuple(filter(None, re.split(r"(?<=\.) ", reduced)))
        return Export(path, reductions, captions, f"{'-'.join(ids)}.{request.format}")

    def find_gaps(self, source: "ReportSource") -> tuple[list[str], list[str]]:
        gaps = self._client.get(
            _reader(dict[str, list[str]]), "/api/commands/gaps", params=_spell(source)
        )
        return gaps["unfilmed"], gaps["absences"]

    def save_draft(self, run: str) -> str:
        saved = self._client.post(
            _reader(dict[str, Any]), "/api/reports", json={"run": run}, may_repeat=False
        )
        return str(saved["id"])

    def export_page(self, source: "ReportSource") -> bytes:
        return self._export_report(source, "html")

    def export_folder(self, source: "ReportSource") -> dict[str, bytes]:
        with zipfile.ZipFile(io.BytesIO(self._export_report(source, "zip"))) as archive:
            return {PurePosixPath(name).name: archive.read(name) for name in archive.namelist()}

    def open_job_library(self) -> contextlib.AbstractContextManager[Library]:
        return open_scratch_library(self.settings, self.address())

    @contextlib.contextmanager
    def importing(self, *, dry_run: bool) -> Iterator[None]:
        spool, start = Spool(self.home), time.time()
        yield
        if refusal := next(iter(spool.refusals(start).values()), None):
            raise InputError(
                f"The server refused part of the import, which is kept in {spool.folder}. {refusal}"
            )

    def look_up(self, keys: Collection[str]) -> dict[str, Stored]:
        found: dict[str, Stored] = {}
        for some in in_chunks(keys, limits.MAX_PAGE_SIZE):
            found |= self._client.post(
                _reader(dict[str, Stored]), "/api/uploads/keys", json={"keys": some}
            )
        return found

    def count_episodes(self, run: str) -> int:
        return self._client.get(_reader(int), "/api/uploads/count", params={"run": run})

    def store_spool(self) -> int:
        return send_spool(self._client, Spool(self.home))

    def _write(self, kind: type[T], path: str, fields: dict[str, Any]) -> T:
        """The name counts only on a server without sign-in."""
        author = {"Rollreel-Author": quote(user_name())}
        return self._client.post(
            _reader(kind), path, json=fields, headers=author, timeout=PATIENT, may_repeat=False
        )

    def _download(
        self, path: str, params: Mapping[str, Any], target: Path, **options: Any
    ) -> Mapping[str, str]:
        self.settings.make_home()
        return self._client.download(path, target, params=params, **options)

    def _export_report(self, source: "ReportSource", format: str) -> bytes:
        path = f"/api/commands/report.{format}"
        return self._client.request("GET", path, params=_spell(source), timeout=PATIENT).content

    def _wait_for_workers(self, kind: str = "replay") -> None:
        """Pause a moment, unless there is nobody to wait for."""
        jobs = self._client.get(_reader(dict[str, Any]), f"/api/jobs?kind={kind}")["jobs"]
        waits = [job["waiting_for"] for job in jobs if not job["finished_at"]]
        if waits and all(waits):
            doing = "film" if kind == "replay" else "replay"
            raise ServerError(f"{self._client.address} cannot {doing} now. {waits[0]}")
        time.sleep(_POLL_SECONDS)


def _spell_clip(request: ClipRequest) -> dict[str, Any]:
    parts = (f"{p.episode_id}:{p.steps}" if p.steps else p.episode_id for p in request.parts)
    views = dict.fromkeys(part.view for part in request.parts if part.view is not None)
    return {
        "e": list(parts)[:: len(views) or 1],
        "view": list(views),
        "layout": request.layout,
        "overlay": request.overlay,
        "signal": list(request.signals),
        "max_mb": request.max_megabytes,
        **({"frames": request.frames} if request.frames else {}),
    }


def _spell(source: "ReportSource") -> dict[str, str]:
    return {"report": source.report} if source.run is None else {"run": source.run}


def _path_of(episode_id: str) -> str:
    if not ID_PATTERN.fullmatch(episode_id):
        raise NotFoundError(f"There is no episode {episode_id[:60]!r} in this library.")
    return f"/api/episodes/{episode_id}"


def _as_record(fields: dict[str, Any]) -> EpisodeRecord:
    return _RECORD.validate_python(fields | {"return_": fields["return"]})


def _reader(kind: type[T]) -> Callable[[bytes], T]:
    return TypeAdapter(kind).validate_json
