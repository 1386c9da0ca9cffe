"""Renaming, grouping, archiving and deleting runs."""

import shutil
import time
from dataclasses import dataclass

import sqlalchemy as sa

from rollreel.core.quota import quota_folder
from rollreel.core.units import counted, size
from rollreel.core.values import check_group, check_run_name
from rollreel.errors import ConflictError
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import Job, end_job, list_open
from rollreel.library.library import Library
from rollreel.library.maintenance import files
from rollreel.library.maintenance.files import find_citations, lock_media
from rollreel.library.review.reports import list_reports
from rollreel.library.run_values import store_group
from rollreel.library.runs import get_run_name, is_named, lock_names
from rollreel.library.tables import episodes, former_names, notes, runs, shares
from rollreel.library.tallies import keeping_tally

# A worker looks at its job several times a second, and then commits what it has.
_WIND_DOWN_SECONDS = 2
# SQLite's waiting writers poll for the lock, and would seldom find it free.
_PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class DeletionSummary:
    """What goes with a run. `reports` has the titles of those that show its episodes."""

    episodes: int
    filmed: int
    media_bytes: int
    pinned: int
    starred: int
    notes: int
    share_links: int
    reports: list[str]
    open_jobs: int

    def describe(self) -> list[str]:
        counts = {
            "episode": self.episodes,
            "pinned episode": self.pinned,
            "starred episode": self.starred,
            "note": self.notes,
            "share link": self.share_links,
            "unfinished job": self.open_jobs,
        }
        lines = [counted(n, noun) for noun, n in counts.items() if n]
        if self.filmed:
            lines[0] += f", {self.filmed:,} with video ({size(self.media_bytes)})"
        lines += [f"its footage in the report “{title}”" for title in self.reports]
        return lines or ["no episodes: it is empty"]


def rename_run(library: Library, run_id: str, name: str) -> None:
    """The old name keeps leading to the run, so no other run can have it."""
    get_run_name(library, run_id)
    name, own = check_run_name(name), runs.c.id == run_id
    with library.database.write() as connection:
        lock_names(connection, shared=False)
        if other := connection.scalar(sa.select(runs.c.name).where(is_named([name]), ~own)):
            holder = "another run" if other == name else f"links to the run {other!r}, which had it"
            raise ConflictError(f"The name {name!r} is in use by {holder}. Choose another.")
        old = sa.select(runs.c.name, runs.c.id).where(own)
        connection.execute(former_names.insert().from_select(["name", "run_id"], old))
        connection.execute(former_names.delete().where(former_names.c.name == name))
        connection.execute(runs.update().where(own).values(name=name))


def set_archived(library: Library, run_id: str, archived: bool) -> None:
    get_run_name(library, run_id)
    with library.database.write() as connection:
        connection.execute(runs.update().where(runs.c.id == run_id).values(archived=archived))


def set_group(library: Library, run_id: str, group: str | None) -> None:
    get_run_name(library, run_id)
    with library.database.write() as connection:
        store_group(library.database, connection, run_id, check_group(group))


def count_loss(library: Library, run_id: str) -> DeletionSummary:
    jobs, own = _list_open_jobs(library, run_id), episodes.c.run_id == run_id
    count = sa.func.count()
    totals = sa.select(
        count,
        count.filter(files.IS_FILMED),
        sa.func.sum(episodes.c.media_bytes),
        count.filter(episodes.c.pinned),
        count.filter(episodes.c.starred),
    )
    with library.database.read() as connection:
        total, filmed, used, pinned, starred = connection.execute(totals.where(own)).one()
        noted, shared = (
            connection.execute(
                sa.select(count).select_from(table.join(episodes)).where(own)
            ).scalar_one()
            for table in (notes, shares)
        )
        cited = find_citations(connection)
        ids = connection.scalars(sa.select(episodes.c.id).where(own)) if cited else ()
        citing = {report for id in ids for report in cited.get(id, ())}
    titles = [report.title for report in list_reports(library) if report.id in citing]
    return DeletionSummary(
        total, filmed, int(used or 0), pinned, starred, noted, shared, titles, len(jobs)
    )


def delete_run(library: Library, run_id: str, *, wait: bool = True) -> None:
    """In batches, so that others can write in between. If it is cut short, call it again."""
    with lock_media(library, wait=wait):
        _stop_jobs(library, run_id)
        # Or a new run of the same name would find its film quotas spent.
        counted = quota_folder(library.settings.home, get_run_name(library, run_id))
        shutil.rmtree(counted, ignore_errors=True)
        while _delete_batch(library, run_id):
            time.sleep(_PAUSE_SECONDS)


def _list_open_jobs(library: Library, run_id: str) -> list[Job]:
    name = get_run_name(library, run_id)
    return [job for job in list_open(library) if job.run == name]


def _stop_jobs(library: Library, run_id: str) -> None:
    """Episodes that arrived after the deletion would start a new run of the same name."""
    jobs = _list_open_jobs(library, run_id)
    for job in jobs:
        end_job(library, job.id, "cancelled")
    if any(job.state == "running" for job in jobs):
        time.sleep(_WIND_DOWN_SECONDS)
    store_spool(library)


def _delete_batch(library: Library, run_id: str) -> bool:
    """The run itself goes with its last episodes. Returns whether there is more."""
    some = sa.select(episodes.c.number).where(episodes.c.run_id == run_id).limit(files.BATCH_SIZE)
    with keeping_tally(library.database) as (connection, tally):
        lock_names(connection, shared=False)
        numbers = connection.scalars(some.order_by(episodes.c.number).with_for_update()).all()
        tally.about_to_change(numbers)
        deletion = episodes.delete().where(episodes.c.number.in_(numbers))
        deleted = connection.scalars(deletion.returning(episodes.c.views)).all()
        if is_last := len(deleted) < files.BATCH_SIZE:
            tally.settle()
            connection.execute(runs.delete().where(runs.c.id == run_id))
    library.searcher.clear()
    library.descriptions.forget(numbers)
    files.delete_unused(library, {key for views in deleted for key in files.keys_of(views)})
    return not is_last
