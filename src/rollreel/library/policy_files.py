"""Replacing the episodes of a file that has changed.

An episode's `policy` lists names, each of which stands for some files, with a digest of their
content. At a run's checkpoint, each name has one latest digest. Once that has an episode, those
with another digest under the name are replaced, for good. Until then they count, so a file that
does not load costs no results.

A job on a folder of checkpoints skips what earlier jobs played. It cannot see them from a scratch
library, nor those that come later. So its episodes name their work, and each seed counts only once.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from rollreel.core.episode import WORK, derive_id, read_policy, write_policy
from rollreel.library.database import in_chunks
from rollreel.library.library import Library
from rollreel.library.selection import Clause
from rollreel.library.tables import episodes, jobs, policy_files
from rollreel.library.tallies import Tally, keeping_tally

Digests = Mapping[str, str]
"""By name. An empty digest is an unknown one."""
POLICY_PREFIX = "policy:"
"""Starts the name of the policy's own file."""
_Source = Literal["reading", "job here", "job elsewhere"]
"""What tells of a digest: a job as it reads the file, or a job's episode as it arrives."""


def own_file(policy: str | None) -> tuple[str, str] | None:
    """The name and digest of the policy's own file."""
    found = (each for each in read_policy(policy).items() if each[0].startswith(POLICY_PREFIX))
    return next(found, None)


def own_digest(policy: str | None) -> str | None:
    return (file[1] or None) if (file := own_file(policy)) else None


def _read_digests(policy: str | None) -> Digests:
    return {name: digest for name, digest in read_policy(policy).items() if name != WORK}


class _PolicyFile(NamedTuple):
    run_id: str
    checkpoint: int | None
    uploader: str | None
    name: str

    @property
    def key(self) -> str:
        return derive_id(*self)

    def outdated(self, digest: str) -> Clause:
        """Its episodes that count, though they have another digest."""
        listed = " " + episodes.c.policy + " "
        return sa.and_(
            episodes.c.run_id == self.run_id,
            episodes.c.checkpoint == self.checkpoint,
            episodes.c.uploader == self.uploader,
            ~episodes.c.is_replaced,
            listed.contains(f" {self.name}=", autoescape=True),
            ~listed.contains(f" {self.name}={digest} ", autoescape=True),
        )


def note_reading(
    library: Library,
    job_id: str,
    checkpoint: int | None,
    digests: Digests,
    same_file: Collection[str],
) -> None:
    """A job has just read these digests.

    `same_file` are the jobs that named the same file. Their episodes from before digests were
    kept are of an unknown version of it.
    """
    if not digests:
        return
    with library.database.write() as connection:
        for file, digest in _list_files(connection, job_id, checkpoint, digests):
            _write_digest(library, connection, file, digest, datetime.now(UTC), "reading")
        undigested = episodes.update().where(
            episodes.c.job_id.in_(same_file),
            episodes.c.checkpoint == checkpoint,
            episodes.c.policy.is_(None),
        )
        connection.execute(undigested.values(policy=write_policy({next(iter(digests)): ""})))


def count_outdated(library: Library, job_id: str, checkpoint: int | None, digests: Digests) -> int:
    """How many episodes these digests would replace."""
    with library.database.read() as connection:
        files = _list_files(connection, job_id, checkpoint, digests)
        outdated = sa.or_(sa.false(), *(file.outdated(digest) for file, digest in files))
        return connection.scalar(sa.select(sa.func.count()).where(outdated)) or 0


def note_played(library: Library, job_id: str, checkpoint: int | None, digests: Digests) -> None:
    """Needed where no episode has arrived, because a copy of the file had been played."""
    with keeping_tally(library.database) as (connection, tally):
        for file, digest in _list_files(connection, job_id, checkpoint, digests):
            _take_in(connection, tally, file, {digest: []})


def replace_outdated(
    library: Library,
    connection: sa.Connection,
    tally: Tally,
    rows: Mapping[int, dict[str, Any]],
) -> None:
    """For the rows with a policy that a transaction has just inserted, by number."""
    if not rows:
        return
    named = {row["job_id"] for row in rows.values() if row["job_id"]}
    unknown = named - set(connection.scalars(sa.select(jobs.c.id).where(jobs.c.id.in_(named))))
    arrived: dict[_PolicyFile, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    newest: dict[_PolicyFile, tuple[str, datetime, _Source]] = {}
    for number, row in sorted(rows.items(), key=lambda each: each[1]["created_at"]):
        is_foreign = row["uploader"] is not None or row["job_id"] in unknown
        source: _Source = "job elsewhere" if is_foreign else "job here"
        for name, digest in _read_digests(row["policy"]).items():
            file = _PolicyFile(row["run_id"], row["checkpoint"], row["uploader"], name)
            arrived[file][digest].append(number)
            newest[file] = digest, row["created_at"], source
    # In one order, so that writers cannot deadlock.
    for file in sorted(arrived, key=lambda file: file.key):
        _write_digest(library, connection, file, *newest[file])
        _take_in(connection, tally, file, arrived[file])
    _mark_repeated(connection, tally, rows)


def _mark_repeated(
    connection: sa.Connection, tally: Tally, rows: Mapping[int, dict[str, Any]]
) -> None:
    """Errors and extra seeds are no reason to skip a seed, so they take no part."""
    seeds = defaultdict(set)
    for row in rows.values():
        if work := read_policy(row["policy"]).get(WORK):
            seeds[row["run_id"], row["checkpoint"], row["uploader"], work].add(row["seed_order"])
    column, repeated = episodes.c, []
    for (run_id, checkpoint, uploader, work), orders in seeds.items():
        same = sa.select(column.number, column.seed, column.params).where(
            column.run_id == run_id,
            column.checkpoint == checkpoint,
            column.seed_order.in_(orders),
            column.uploader == uploader,
            column.policy.endswith(f" {WORK}={work}", autoescape=True),
            ~column.is_replaced,
            column.ended != "error",
            column.left_out.is_(None) | (column.left_out == "abandoned"),
        )
        played = defaultdict(list)
        for number, *case in connection.execute(same.order_by(column.number)):
            played[derive_id(*case)].append(number)
        repeated += [number for numbers in played.values() for number in numbers[1:]]
    for some in in_chunks(repeated):
        tally.about_to_change(some)
        update = episodes.update().where(column.number.in_(some))
        connection.execute(update.values(left_out="repeated"))


def count_replaced(
    library: Library, job_ids: Collection[str], checkpoint: int | None, digests: Digests
) -> dict[str, int]:
    """By job, its replaced episodes that have these digests, under whatever names."""
    counts: dict[str, int] = defaultdict(int)
    kinds = episodes.c.job_id, episodes.c.policy
    replaced = sa.select(*kinds, sa.func.count()).where(
        episodes.c.is_replaced, episodes.c.job_id.in_(job_ids), episodes.c.checkpoint == checkpoint
    )
    # A retry leaves the files as they are, and the ids of the job's other episodes with them.
    replaced = replaced.where(episodes.c.left_out.is_distinct_from("retried"))
    with library.database.read() as connection:
        for job_id, policy, count in connection.execute(replaced.group_by(*kinds)):
            if list(_read_digests(policy).values()) == list(digests.values()):
                counts[job_id] += count
    return dict(counts)


def _list_files(
    connection: sa.Connection, job_id: str, checkpoint: int | None, digests: Digests
) -> list[tuple[_PolicyFile, str]]:
    """Empty if the job has been deleted with its run."""
    own = connection.scalars(sa.select(jobs.c.run_id).where(jobs.c.id == job_id))
    files = [
        (_PolicyFile(run, checkpoint, None, name), d) for run in own for name, d in digests.items()
    ]
    return sorted(files, key=lambda each: each[0].key)


def _write_digest(
    library: Library,
    connection: sa.Connection,
    file: _PolicyFile,
    digest: str,
    read_at: datetime,
    source: _Source,
) -> None:
    insert = library.database.insert(policy_files)
    old, new = policy_files.c, insert.excluded
    row = {"key": file.key, "run_id": file.run_id, "digest": digest, "read_at": read_at}
    is_later: dict[_Source, Clause] = {
        "reading": sa.true(),  # by the order of writing, as the clocks of machines may differ
        "job here": sa.false(),  # it has noted what it read
        "job elsewhere": new.read_at >= old.read_at,
    }
    is_played = old.is_played & (old.digest == new.digest)
    upsert = insert.on_conflict_do_update(
        index_elements=["key"],
        set_={"digest": new.digest, "read_at": new.read_at, "is_played": is_played},
        where=is_later[source],
    )
    connection.execute(upsert, row | {"is_played": False})


def _take_in(
    connection: sa.Connection, tally: Tally, file: _PolicyFile, arrived: Mapping[str, list[int]]
) -> None:
    """`arrived` has the numbers of new episodes, by digest."""
    own = policy_files.c.key == file.key
    latest = connection.execute(sa.select(policy_files).where(own).with_for_update()).one()
    numbers = [n for digest, some in arrived.items() if digest != latest.digest for n in some]
    if latest.digest in arrived and not latest.is_played:
        connection.execute(policy_files.update().where(own).values(is_played=True))
        outdated = sa.select(episodes.c.number).where(file.outdated(latest.digest))
        numbers += connection.scalars(outdated.order_by(episodes.c.number).with_for_update())
    for some in in_chunks(numbers):
        tally.about_to_change(some)
        replaced = episodes.update().where(episodes.c.number.in_(some))
        connection.execute(replaced.values(is_replaced=True))
