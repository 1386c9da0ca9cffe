"""The one way in: media first, rows last, and safe to repeat because producers choose the ids."""

import contextlib
import functools
import itertools
import json
import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from rollreel import limits
from rollreel.core.bundle import Blob, DamagedBundleError, NewerBundleError, Record, read_bundle
from rollreel.core.episode import (
    ID_PATTERN,
    Episode,
    Footage,
    Observations,
    Run,
    derive_id,
    read_missing_view,
    to_stored,
)
from rollreel.core.redaction import redact_episode
from rollreel.core.trace import Extremes, Trace, list_extremes
from rollreel.core.values import as_number, clean_text, finite, read_task_facts
from rollreel.errors import StorageError, disk_errors
from rollreel.library import tables
from rollreel.library.attempts import follow_attempts, lock_attempts, name_version
from rollreel.library.imports import add_facts
from rollreel.library.library import Library
from rollreel.library.maintenance.files import delete_unused, keys_of
from rollreel.library.policy_files import replace_outdated
from rollreel.library.runs import add_config, ensure_runs, lock_names
from rollreel.library.tallies import Tally, keeping_tally

log = logging.getLogger("rollreel")
STORING_SECONDS = 1
"""How often a server looks at the spool. The sync process looks sooner, and holds up no page."""
_BATCH_RECORDS = 500
_BATCH_BYTES = 32 << 20
_RUN, _EPISODE, _FOOTAGE = TypeAdapter(Run), TypeAdapter(Episode), TypeAdapter(Footage)
_OBSERVATIONS = TypeAdapter(Observations)


def store_spool(library: Library) -> int:
    """Store every waiting bundle, and return how many episodes were new."""
    stored = 0
    with disk_errors(library.settings.home):
        for bundle in library.spool.waiting():
            # Another process may store the same bundle, and delete it, at any moment.
            with contextlib.suppress(FileNotFoundError):
                stored += _store_waiting(library, bundle)
    return stored


def catch_up(library: Library) -> None:
    """Before reading: a client, another host or a killed trainer may have left episodes."""
    try:
        store_spool(library)
    except StorageError as error:
        log.warning("The episodes that wait in %s are left out. %s", library.spool.folder, error)


def _store_waiting(library: Library, bundle: Path) -> int:
    try:
        stored = ingest(library, bundle)
    except NewerBundleError as error:
        _warn_once(f"{bundle} waits for an upgrade: {error}.")
    except DamagedBundleError as error:
        log.warning("Kept %s aside: %s.", library.spool.set_aside(bundle), error)
    else:
        library.spool.retire(bundle)
        return stored
    return 0


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def ingest(library: Library, bundle: Path) -> int:
    """Store a bundle, and return how many episodes were new. Records before any damage count."""
    return ingest_records(library, read_bundle(bundle))


def ingest_records(library: Library, records: Iterable[Record], uploader: str | None = None) -> int:
    """An uploader's records add only to that uploader's episodes."""
    stored, batch = 0, _Batch(uploader)
    try:
        for record in records:
            batch.add(record)
            # Footage may come just before its episode, and the two must stay together.
            if record.kind in ("episode", "observations") and batch.is_full():
                stored += _store(library, batch)
                batch = _Batch(uploader)
    except DamagedBundleError:
        _store(library, batch)
        raise
    return stored + _store(library, batch)


def find_uploaders(library: Library, ids: Collection[str]) -> dict[str, str | None]:
    """For those episodes that exist."""
    episodes = tables.episodes
    owners = sa.select(episodes.c.id, episodes.c.uploader).where(episodes.c.id.in_(ids))
    with library.database.read() as connection:
        return {row.id: row.uploader for row in connection.execute(owners)}


@dataclass
class _Batch:
    """The records of one transaction."""

    uploader: str | None
    runs: list[Run] = field(default_factory=list)
    episodes: dict[str, tuple[Episode, bytes | None]] = field(default_factory=dict)
    footage: list[tuple[Footage, list[Blob]]] = field(default_factory=list)
    observations: list[tuple[Observations, list[Blob]]] = field(default_factory=list)
    size: int = 0

    def add(self, record: Record) -> None:
        try:
            if record.kind == "run":
                self.runs.append(_RUN.validate_python(record.arguments))
            elif record.kind == "episode":
                self._add_episode(_EPISODE.validate_python(record.arguments), record.blobs)
            elif record.kind == "observations":
                result = _OBSERVATIONS.validate_python(record.arguments)
                self.observations.append((result, record.blobs))
            else:
                self._add_footage(_FOOTAGE.validate_python(record.arguments), record.blobs)
        except ValidationError as error:
            problem = error.errors()[0]
            raise DamagedBundleError(f"{problem['loc']}: {problem['msg']}") from error
        self.size += sum(blob.size for blob in record.blobs)

    def is_full(self) -> bool:
        records = len(self.episodes) + len(self.footage) + len(self.observations)
        return records >= _BATCH_RECORDS or self.size > _BATCH_BYTES

    def _add_episode(self, episode: Episode, blobs: list[Blob]) -> None:
        if not ID_PATTERN.fullmatch(episode.id):
            raise DamagedBundleError(f"{episode.id[:60]!r} is not an episode id")
        episode = redact_episode(episode)
        self.episodes.setdefault(episode.id, (episode, blobs[0].read() if blobs else None))

    def _add_footage(self, footage: Footage, blobs: list[Blob]) -> None:
        if not ID_PATTERN.fullmatch(footage.episode) or len(blobs) // 2 != len(footage.views):
            raise DamagedBundleError(f"the footage of {footage.episode[:60]!r} is incomplete")
        self.footage.append((footage, blobs))


def _store(library: Library, batch: _Batch) -> int:
    filmed = [
        (footage, blobs, _put_media(library, footage, blobs)) for footage, blobs in batch.footage
    ]
    with keeping_tally(library.database) as (connection, tally):
        _drop_orphans(connection, batch)
        names = [run.name for run in batch.runs] + [e.run for e, _ in batch.episodes.values()]
        run_ids = ensure_runs(library, connection, names)
        for run in sorted(batch.runs, key=lambda run: run_ids[run.name]):  # against deadlocks
            add_config(library, connection, run_ids[run.name], run)
        stored = _insert_episodes(library, connection, tally, batch, run_ids)
        unused = [
            key for entry in filmed for key in _attach(connection, tally, batch.uploader, *entry)
        ]
        _add_observations(connection, tally, batch.observations)
    delete_unused(library, set(unused))
    for footage, blobs, views in filmed:
        # Until the rows were there, a prune or a check could take the same files for unused.
        if not all(map(library.media.has, keys_of(views).difference(unused))):
            _put_media(library, footage, blobs)
    return stored


def _drop_orphans(connection: sa.Connection, batch: _Batch) -> None:
    """A branch that arrives after its parent was deleted must not bring the run back."""
    parents = {id: each.parent[0] for id, (each, _) in batch.episodes.items() if each.parent}
    if parents:
        lock_names(connection, shared=True)
        ids = tables.episodes.c.id
        stored = set(connection.scalars(sa.select(ids).where(ids.in_(parents.values()))))
        for id in (id for id, parent in parents.items() if parent not in stored):
            del batch.episodes[id]


def _put_media(library: Library, footage: Footage, blobs: list[Blob]) -> list[dict[str, Any]]:
    with library.spool.workspace() as workspace:
        return [
            {
                "view": to_stored(view),
                "video": library.media.put(footage.episode, video, ".mp4", workspace),
                "poster": library.media.put(footage.episode, poster, ".jpg", workspace),
            }
            for view, video, poster in zip(footage.views, blobs[::2], blobs[1::2], strict=False)
        ]


def _insert_episodes(
    library: Library,
    connection: sa.Connection,
    tally: Tally,
    batch: _Batch,
    run_ids: dict[str, str],
) -> int:
    def insert_new(table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
        if rows := list(rows):
            connection.execute(library.database.insert_new(table), rows)

    if not batch.episodes:
        return 0
    # Rows go in sorted where two writers could share them, so that they cannot deadlock.
    episodes = [episode for episode, _ in batch.episodes.values()]
    recipe_ids: dict[str, str] = {}
    for recipe, same in itertools.groupby(episodes, lambda episode: episode.recipe):
        if recipe:
            recipe_ids |= dict.fromkeys((each.id for each in same), derive_id(recipe))
    recipes = {id: batch.episodes[each][0].recipe for each, id in recipe_ids.items()}
    insert_new(tables.recipes, ({"id": id, "recipe": recipes[id]} for id in sorted(recipes)))
    facts = {id: _examine(trace) for id, (_, trace) in batch.episodes.items()}
    rows: list[dict[str, Any]] = [
        _episode_row(each, run_ids[each.run], recipe_ids.get(each.id))
        | {"uploader": batch.uploader, "is_observed": facts[each.id].is_observed}
        for each in episodes
    ]
    lock_attempts(connection, rows)
    insert = library.database.insert_new(tables.episodes, "number", "id")
    inserted = {id: number for number, id in connection.execute(insert, rows)}
    tally.added(inserted.values())
    arrived = {inserted[row["id"]]: row for row in rows if row["id"] in inserted}
    replace_outdated(library, connection, tally, {n: r for n, r in arrived.items() if r["policy"]})
    follow_attempts(library.database, connection, tally, arrived)
    retold = (row for row in rows if row["key"] and row["id"] not in inserted)
    filled = {
        row["id"]: number
        for row in retold
        if (number := add_facts(connection, tally, row | {"trace": batch.episodes[row["id"]][1]}))
    }
    new = [(number, *batch.episodes[id]) for id, number in (inserted | filled).items()]
    insert_new(tables.traces, ({"episode": n, "data": trace} for n, _, trace in new if trace))
    insert_new(tables.tags, ({"episode": n, "tag": tag} for n, e, _ in new for tag in e.tags))
    values = (row for n, e, _ in new for row in value_rows(n, e.params | e.metrics))
    insert_new(tables.episode_values, values)
    names = {(run_ids[e.run], name) for _, e, _ in new for name in e.params | e.metrics}
    insert_new(tables.value_names, ({"run_id": id, "name": name} for id, name in sorted(names)))
    extremes = [(n, e, found) for n, e, _ in new for found in facts[e.id].extremes]
    insert_new(
        tables.signal_extremes, ({"episode": n, **found._asdict()} for n, _, found in extremes)
    )
    names = {(run_ids[e.run], found.name) for _, e, found in extremes}
    insert_new(tables.signal_names, ({"run_id": id, "name": name} for id, name in sorted(names)))
    return len(inserted)


class _TraceFacts(NamedTuple):
    extremes: list[Extremes]
    is_observed: bool | None


def _examine(packed: bytes | None) -> _TraceFacts:
    # The row is worth keeping even if its trace cannot be read.
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
        if packed:
            trace = Trace.from_bytes(packed)
            extremes = list(itertools.islice(list_extremes(trace), limits.MAX_METRICS))
            return _TraceFacts(extremes, not trace.lacks_observations)
    return _TraceFacts([], None)


def _episode_row(episode: Episode, run_id: str, recipe_id: str | None) -> dict[str, Any]:
    same = "id origin env checkpoint length outcome reason rule ended metrics params agents error"
    named = read_task_facts(episode.params)
    parent_id, parent_step, taken_over_by = episode.parent or (None, None, None)
    return {name: getattr(episode, name) for name in same.split()} | {
        "task": episode.task or named.get("task") or episode.env,
        "instruction": episode.instruction or named.get("instruction"),
        "phase": episode.phase or ("eval" if episode.origin == "job" else named.get("phase")),
        "attempt": episode.attempt or name_version(episode.checkpoint, episode.policy),
        "left_out": "branch" if parent_id else "extra" if episode.is_extra else None,
        "is_replaced": bool(parent_id),
        "parent_id": parent_id,
        "parent_step": parent_step,
        "taken_over_by": taken_over_by,
        "key": episode.key,
        "file": episode.file,
        "is_window": episode.is_window,
        "policy": episode.policy,
        "run_id": run_id,
        "job_id": episode.job,
        "recipe_id": recipe_id,
        "created_at": datetime.fromtimestamp(episode.created_at, UTC),
        "seed": None if episode.seed is None else str(episode.seed),
        "seed_order": None if episode.seed is None else tables.seed_order(episode.seed),
        "return": finite(episode.return_),
        "warnings": episode.warnings,
        "video_state": "renderable" if episode.recipe else "none",
        "video_cause": episode.no_video_cause,
        "views": [],
    }


def value_rows(number: int, values: dict[str, Any]) -> Iterable[dict[str, Any]]:
    for name, value in values.items():
        row = {"episode": number, "name": name, "number": finite(as_number(value)), "text": None}
        if row["number"] is not None:
            yield row
        elif value is not None:
            yield row | {"text": clean_text(value if isinstance(value, str) else json.dumps(value))}


def _attach(
    connection: sa.Connection,
    tally: Tally,
    uploader: str | None,
    footage: Footage,
    blobs: list[Blob],
    views: list[dict[str, Any]],
) -> set[str]:
    """Give footage to its episode, unless that has some. Returns the media keys left unused."""
    episodes = tables.episodes
    own = episodes.c.id == footage.episode
    row = connection.execute(sa.select(episodes).where(own).with_for_update()).first()
    if row is None or (row.views and not row.key) or uploader not in (None, row.uploader):
        return keys_of(views) - keys_of(row.views if row else [])
    if row.views:
        return _add_views(connection, tally, row, blobs, views)
    warnings = list(dict.fromkeys([*row.warnings, *footage.warnings]))
    state = {"video_state": "ready" if views else "failed", "video_cause": footage.failure}
    size = sum(blob.size for blob in blobs[: 2 * len(views)])
    # Only a replay sends a fuller trace. That it worked for an uploader proves nothing here.
    was_replayed = len(blobs) % 2 == 1 and uploader is None
    filmed = {
        "views": views,
        "warnings": warnings,
        "media_bytes": size,
        "was_replayed": was_replayed,
    }
    tally.about_to_change([row.number])
    connection.execute(episodes.update().where(own).values(filmed | state))
    if len(blobs) % 2 and not row.is_observed:
        _replace_traces(connection, tally, {row.number: (fuller := blobs[-1].read())})
        _mark_observed(connection, [row.number] if _examine(fuller).is_observed else [])
    return set()


def _add_observations(
    connection: sa.Connection, tally: Tally, results: list[tuple[Observations, list[Blob]]]
) -> None:
    if not results:
        return
    episodes, wanted = tables.episodes, tables.wanted_observations
    is_named = episodes.c.id.in_([result.episode for result, _ in results])
    rows = sa.select(*episodes.c["id", "number"]).where(
        is_named, episodes.c.is_observed.is_not(True)
    )
    locked = connection.execute(rows.order_by(episodes.c.number).with_for_update())
    numbers: dict[str, int] = {row.id: row.number for row in locked}
    fuller = {}
    for result, blobs in results:
        if (number := numbers.get(result.episode)) and blobs:
            fuller[number] = blobs[0].read()
        elif number:
            own = wanted.c.job_id == result.job, wanted.c.episode == number
            connection.execute(wanted.update().where(*own).values(failure=result.failure))
    _replace_traces(connection, tally, fuller)
    _mark_observed(connection, list(fuller))


def _replace_traces(connection: sa.Connection, tally: Tally, fuller: dict[int, bytes]) -> None:
    """By the numbers of episodes that the caller has locked. The step cache knows a changed trace
    by its run's revision and by its size, so each is padded until it has grown."""
    traces = tables.traces
    tally.about_to_change(fuller)
    sizes = sa.select(traces.c.episode, sa.func.length(traces.c.data))
    rows = [
        {"number": number, "packed": tables.compress(fuller[number]).ljust(size + 1, b"\0")}
        for number, size in connection.execute(sizes.where(traces.c.episode.in_(fuller)))
    ]
    if not rows:
        return
    update = traces.update().where(traces.c.episode == sa.bindparam("number"))
    connection.execute(update.values(data=sa.bindparam("packed", type_=sa.LargeBinary)), rows)


def _mark_observed(connection: sa.Connection, numbers: list[int]) -> None:
    episodes, wanted = tables.episodes, tables.wanted_observations
    connection.execute(
        episodes.update().where(episodes.c.number.in_(numbers)).values(is_observed=True)
    )
    connection.execute(wanted.delete().where(wanted.c.episode.in_(numbers)))


def _add_views(
    connection: sa.Connection,
    tally: Tally,
    row: sa.Row[Any],
    blobs: list[Blob],
    views: list[dict[str, Any]],
) -> set[str]:
    """Those that an import had to leave out. The ones that it has never change."""
    held = {each["view"]["name"]: each for each in row.views}
    size, warnings = row.media_bytes, row.warnings
    for view, video, poster in zip(views, blobs[::2], blobs[1::2], strict=False):
        name = view["view"]["name"]
        others = [each for each in warnings if read_missing_view(each) != name]
        if others != warnings and name not in held and len(held) < limits.MAX_UPLOADED_VIEWS:
            held[name], warnings = view, others
            size += video.size + poster.size
    tally.about_to_change([row.number])
    update = tables.episodes.update().where(tables.episodes.c.number == row.number)
    connection.execute(update.values(views=[*held.values()], media_bytes=size, warnings=warnings))
    return keys_of(views) - keys_of([*held.values()])
