"""A run's attempts, where it was resumed, and the episodes that a resumption abandoned.

In doubt, a run was not resumed. Going back to an earlier checkpoint is not enough: people also fill
in checkpoints, add seeds, and repeat evaluations.

The marks follow from the stored episodes alone, so the order of arrival does not matter, and later
episodes can take them back.
"""

import copy
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, cast

import sqlalchemy as sa

from rollreel.core.episode import derive_id
from rollreel.library.database import Database, in_chunks
from rollreel.library.policy_files import own_file
from rollreel.library.selection import Clause
from rollreel.library.tables import attempts, episodes, runs
from rollreel.library.tallies import Tally

_MOST_CHECKPOINTS = 10
_MOST_EPISODES = 500
"""Both bound what is read of a chain that went back, as each of its batches asks again."""
_PACE_TOLERANCE = 1.5

Row = Mapping[str, Any]
_Key = tuple[str, str]

_NAME = sa.func.coalesce(episodes.c.attempt, episodes.c.job_id, "")
_PHASE = sa.func.coalesce(episodes.c.phase, "")


class Attempt(NamedTuple):
    name: str
    """Empty for the episodes that name none."""
    phase: str
    is_job: bool
    file: str | None
    """The name of a job's policy file, of which the attempt is one version."""
    first: int
    last: int
    started_at: datetime
    ended_at: datetime
    abandoned_from: int | None = None
    resumed_from: int | None = None
    examined_until: datetime | None = None
    """With `resumed_from`, the verdict on the chain that it starts, as of that chain's end."""


@dataclass
class _Chain:
    """Attempts that overlap in time, or follow each other with rising checkpoints."""

    first: int
    last: int
    started_at: datetime
    ended_at: datetime

    def take_in(self, other: "_Chain") -> None:
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.ended_at = max(self.ended_at, other.ended_at)


class _Resumption(NamedTuple):
    phase: str
    checkpoint: int
    started_at: datetime
    left_at: datetime
    """When the attempts before it ended."""


def name_version(checkpoint: int | None, policy: str | None) -> str | None:
    """A job's attempt is the version of the file that it played, whichever job that was."""
    file = own_file(policy)
    return derive_id(checkpoint, *file) if file and checkpoint is not None else None


def lock_attempts(connection: sa.Connection, rows: Iterable[Row]) -> None:
    """Before these episodes are inserted, so that each writer sees what the last one stored."""
    ids = {row["run_id"] for row in rows if _takes_part(row)}
    if ids and connection.dialect.name == "postgresql":
        chosen = sa.select(runs.c.id).where(runs.c.id.in_(ids)).order_by(runs.c.id)
        connection.execute(chosen.with_for_update(key_share=True))


def follow_attempts(
    database: Database, connection: sa.Connection, tally: Tally, rows: Mapping[int, Row]
) -> None:
    """For the episodes that a transaction has just inserted, by number."""
    arrived: dict[str, dict[_Key, dict[int, Row]]] = defaultdict(lambda: defaultdict(dict))
    for number, row in rows.items():
        if _takes_part(row):
            key = row["attempt"] or row["job_id"] or "", row["phase"] or ""
            arrived[row["run_id"]][key][number] = row
    for run_id, new in arrived.items():
        stored = _read(connection, run_id)
        known = dict(stored)
        for key, own in new.items():
            # One that was cut short may be stored long after its attempt, when the process ends.
            if whole := [row for row in own.values() if row["ended"] != "interrupted"]:
                known[key] = _extend(known.get(key), key, whole)
        since = min(row["created_at"] for own in new.values() for row in own.values())
        judged = _judge_attempts(connection, run_id, list(known.values()), since)
        for (key, old), attempt in zip(known.items(), judged, strict=True):
            if attempt != stored.get(key):
                _write(database, connection, run_id, attempt)
            if attempt.abandoned_from != old.abandoned_from:
                _mark(connection, tally, attempt, _episodes_of(run_id, attempt))
            elif attempt.abandoned_from is not None and key in new:
                _mark(connection, tally, attempt, episodes.c.number.in_(list(new[key])))


def _judge_attempts(
    connection: sa.Connection, run_id: str, attempts: Sequence[Attempt], news_since: datetime
) -> list[Attempt]:
    """The same attempts with their verdicts. No episode that has just arrived is older than
    `news_since`, so what was found before then stands."""
    verdicts: dict[Attempt, tuple[int | None, datetime]] = {}
    found = []
    for head, chain, earlier in _list_returns([each for each in attempts if not each.is_job]):
        checkpoint = head.resumed_from
        if not head.examined_until == chain.ended_at < news_since:
            evidence = _Evidence(connection, run_id, head.phase, chain, earlier.last)
            checkpoint = evidence.find_checkpoint()
        verdicts[head] = checkpoint, chain.ended_at
        if checkpoint is not None:
            found.append(_Resumption(head.phase, checkpoint, chain.started_at, earlier.ended_at))
    abandoned = {each: each.first for each in _find_stale_versions(attempts)}
    for resumption in found:
        for attempt, start in _list_left_behind(resumption, found, attempts):
            abandoned[attempt] = min(start, abandoned.get(attempt, start))
    judged = []
    for each in attempts:
        checkpoint, until = verdicts.get(each, (None, None))
        verdict: dict[str, Any] = {"resumed_from": checkpoint, "examined_until": until}
        judged.append(each._replace(abandoned_from=abandoned.get(each), **verdict))
    return judged


def _list_left_behind(
    resumption: _Resumption, found: Sequence[_Resumption], attempts: Sequence[Attempt]
) -> Iterator[tuple[Attempt, int]]:
    """The other phases follow. They keep the checkpoint itself, unless they play it again."""
    phase, checkpoint, moment, left_at = resumption
    ahead = {each.phase for each in found if left_at < each.started_at < moment}
    later = (each for each in attempts if each.started_at > left_at and not each.is_job)
    again = {phase} | {each.phase for each in later if each.first == checkpoint}
    for each in attempts:
        if each.is_job:
            start, is_before = checkpoint + 1, each.started_at < moment
        else:
            start = checkpoint if each.phase in again or not each.name else checkpoint + 1
            has_resumed = each.phase in ahead and each.started_at > left_at
            is_before = each.ended_at < moment and not has_resumed
        if is_before and each.last >= start:
            yield each, start


def _find_stale_versions(attempts: Sequence[Attempt]) -> Iterator[Attempt]:
    """Files that are older than two overwritten ones in a row before them."""
    by_checkpoint = defaultdict(list)
    for each in attempts:
        if each.file:
            by_checkpoint[each.first].append(each)
    first_rewritten_at = resumed_at = None
    previous: Attempt | None = None
    for at, (_, versions) in enumerate(sorted(by_checkpoint.items())):
        if len({each.file for each in versions}) > 1:  # of several trainers, perhaps
            previous = None
            continue
        current = max(versions, key=lambda each: each.ended_at)
        is_overwritten = any(each.started_at < current.started_at for each in versions)
        if is_overwritten and not at:
            first_rewritten_at = current.started_at
        # A run that began anew was not resumed.
        is_own = not first_rewritten_at or first_rewritten_at < current.started_at
        if resumed_at and is_own and current.started_at < resumed_at:
            yield current
        if is_overwritten and previous:
            moment = min(previous.started_at, current.started_at)
            resumed_at = max(resumed_at or moment, moment)
        previous = current if is_overwritten else None


def _list_returns(trainers: Sequence[Attempt]) -> Iterator[tuple[Attempt, _Chain, _Chain]]:
    """Each chain that starts within the run: its first attempt, itself, and all before it."""
    for phase in {each.phase for each in trainers if each.name}:
        # Episodes without an attempt are from before phases were kept, so they may be of any.
        own = sorted(
            (each for each in trainers if each.phase == phase or not each.name),
            key=lambda each: each.name,
        )
        heads = {each.started_at: each for each in own if each.name}
        earlier, *chains = _list_chains(own)
        for chain in chains:
            if earlier.first < chain.first < earlier.last and chain.started_at in heads:
                yield heads[chain.started_at], chain, copy.copy(earlier)
            earlier.take_in(chain)


def _list_chains(attempts: Sequence[Attempt]) -> list[_Chain]:
    chains = [_Chain(a.first, a.last, a.started_at, a.ended_at) for a in attempts]
    chains.sort(key=lambda chain: chain.started_at)
    chains = _join(chains, lambda before, after: after.started_at <= before.ended_at)
    return _join(chains, lambda before, after: after.first > before.last)


def _join(chains: list[_Chain], belong_together: Callable[[_Chain, _Chain], bool]) -> list[_Chain]:
    joined = chains[:1]
    for chain in chains[1:]:
        if belong_together(joined[-1], chain):
            joined[-1].take_in(chain)
        else:
            joined.append(chain)
    return joined


class _Evidence:
    """What the episodes say of a chain that went back. `top` is the highest checkpoint before."""

    def __init__(
        self, connection: sa.Connection, run_id: str, phase: str, chain: _Chain, top: int
    ) -> None:
        self._connection, self._phase, self._chain, self._top = connection, phase, chain, top
        column = episodes.c
        played = sa.and_(
            column.run_id == run_id,
            column.origin.in_(["loop", "upload"]),
            column.key.is_(None),
            column.policy.is_(None),
            column.ended.is_distinct_from("interrupted"),
        )
        is_in_phase = column.phase == (phase or None)
        is_meanwhile = column.created_at.between(chain.started_at, chain.ended_at)
        self._new = played & is_in_phase & is_meanwhile
        self._old = sa.and_(
            played, is_in_phase | column.attempt.is_(None), column.created_at < chain.started_at
        )

    def find_checkpoint(self) -> int | None:
        """Where it resumed the run, if it did."""
        old = self._list_checkpoints(self._old, 0, 2)
        if len(old) < 2 or self._chain.first < old[1]:  # from the start, with other numbers
            return None
        new = self._list_checkpoints(self._new, self._chain.first, _MOST_CHECKPOINTS)
        for checkpoint, following in itertools.pairwise(new):
            if self._is_resumed_at(checkpoint, following):
                return checkpoint
        return None

    def _is_resumed_at(self, checkpoint: int, following: int) -> bool:
        """It takes two checkpoints, since a stochastic policy repeats none of its results."""
        before, after = self._previous(checkpoint), self._next(checkpoint)
        if before is None or after is None or self._omits_task(before, after):
            return False
        pace = self._find_pace() or 1
        step = (following - checkpoint) / pace
        if following > self._top and step > _PACE_TOLERANCE:
            return False  # it looked back, and went on from the end
        there, new = self._read(self._old, checkpoint), self._read(self._new, checkpoint)
        if not self._is_evaluation(before, there or self._read(self._old, after)):
            return True
        keeps_pace = 1 / _PACE_TOLERANCE < step < _PACE_TOLERANCE
        if changes := _compare(there, new):
            # The checkpoint that it was resumed from may give the results that it gave before.
            changes += _compare(self._read(self._old, following), self._read(self._new, following))
            return any(changes) and (keeps_pace or following == after)
        if there:
            return keeps_pace and all(row.seed is None for row in new)
        # One that was missed lies in a wider gap than the others.
        return keeps_pace and after - before < pace * _PACE_TOLERANCE

    def _omits_task(self, before: int, after: int) -> bool:
        """A resumed trainer plays all the run's tasks. To play only some is to check on those."""
        at, task = episodes.c.checkpoint, episodes.c.task
        old = (
            sa.select(task).where(self._old, place)
            for place in (at.between(before, after), at == self._top)
        )
        return not all(
            self._connection.scalar(sa.select(sa.exists().where(self._new, task == each)))
            for each in self._connection.scalars(sa.union(*old)).all()
        )

    def _is_evaluation(self, before: int, later: Sequence[sa.Row[Any]]) -> bool:
        """Without a phase, it is one if the checkpoints were played on the same seeds."""
        if self._phase:
            return self._phase == "eval"
        seeds = {row.seed for row in later}
        earlier = {row.seed for row in self._read(self._old, before)}
        return None not in seeds and bool(seeds & earlier)

    def _find_pace(self) -> float | None:
        """The usual distance between checkpoints."""
        before = self._previous(self._chain.first) or 0
        near = self._list_checkpoints(self._old, self._previous(before) or 0, 6)
        gaps = [after - before for before, after in itertools.pairwise(near)]
        return statistics.median_low(gaps) if gaps else None

    def _list_checkpoints(self, chosen: Clause, lowest: int, most: int) -> list[int]:
        at = episodes.c.checkpoint
        found = sa.select(at).where(chosen, at >= lowest).distinct().order_by(at).limit(most)
        return list(self._connection.scalars(found))

    def _next(self, checkpoint: int) -> int | None:
        at = episodes.c.checkpoint
        found = sa.select(at).where(self._old, at > checkpoint).order_by(at).limit(1)
        return cast(int | None, self._connection.scalar(found))

    def _previous(self, checkpoint: int) -> int | None:
        at = episodes.c.checkpoint
        found = sa.select(at).where(self._old, at < checkpoint).order_by(at.desc()).limit(1)
        return cast(int | None, self._connection.scalar(found))

    def _read(self, chosen: Clause, checkpoint: int) -> Sequence[sa.Row[Any]]:
        names = "env task seed params return length outcome rule ended corrections"
        found = sa.select(*(episodes.c[name] for name in names.split()))
        found = found.where(chosen, episodes.c.checkpoint == checkpoint)
        ordered = found.order_by(episodes.c.seed_order).limit(_MOST_EPISODES)
        return self._connection.execute(ordered).all()


def _compare(old: Sequence[sa.Row[Any]], new: Sequence[sa.Row[Any]]) -> list[bool]:
    """For each new episode whose seed was played before, whether its result is another."""
    results = defaultdict(list)
    for row in old:
        if row.seed is not None and row.ended != "error":
            results[_case_of(row)].append(row)
    pairs = ((row, results.get(_case_of(row))) for row in new if row.ended != "error")
    return [all(_differ(row, each) for each in earlier) for row, earlier in pairs if earlier]


def _case_of(row: sa.Row[Any]) -> str:
    return derive_id(row.env, row.task, row.seed, row.params)


def _differ(one: sa.Row[Any], other: sa.Row[Any]) -> bool:
    is_judged_alike = one.rule == other.rule and not (one.corrections or other.corrections)
    names = ["return", "length", *["outcome"] * is_judged_alike]
    return any(getattr(one, name) != getattr(other, name) for name in names)


def _takes_part(row: Row) -> bool:
    """The times and order of imports and branches say nothing about the training."""
    is_apart = row["key"] or row["origin"] == "import" or row["parent_id"]
    return row["checkpoint"] is not None and not is_apart


def _episodes_of(run_id: str, attempt: Attempt) -> sa.ColumnElement[bool]:
    return sa.and_(
        episodes.c.run_id == run_id,
        episodes.c.checkpoint >= attempt.first,
        episodes.c.key.is_(None),
        episodes.c.origin != "import",
        sa.tuple_(_NAME, _PHASE) == (attempt.name, attempt.phase),
    )


def _read(connection: sa.Connection, run_id: str) -> dict[_Key, Attempt]:
    own = sa.select(*attempts.c[Attempt._fields]).where(attempts.c.run_id == run_id)
    return {(row.name, row.phase): Attempt(*row) for row in connection.execute(own)}


def _write(database: Database, connection: sa.Connection, run_id: str, attempt: Attempt) -> None:
    row = attempt._asdict()
    upsert = database.insert(attempts).on_conflict_do_update(
        index_elements=["run_id", "name", "phase"], set_=row
    )
    connection.execute(upsert, row | {"run_id": run_id})


def _extend(old: Attempt | None, key: _Key, rows: list[Row]) -> Attempt:
    checkpoints = [row["checkpoint"] for row in rows] + ([old.first, old.last] if old else [])
    times = [row["created_at"] for row in rows] + ([old.started_at, old.ended_at] if old else [])
    file = own_file(rows[0]["policy"])
    return Attempt(
        *key,
        is_job=bool(rows[0]["job_id"] or rows[0]["policy"]),
        file=file[0] if file else None,
        first=min(checkpoints),
        last=max(checkpoints),
        started_at=min(times),
        ended_at=max(times),
        abandoned_from=old.abandoned_from if old else None,
    )


def _mark(
    connection: sa.Connection, tally: Tally, attempt: Attempt, chosen: sa.ColumnElement[bool]
) -> None:
    start, cause = attempt.abandoned_from, episodes.c.left_out
    is_lost = sa.false() if start is None else episodes.c.checkpoint >= max(start, attempt.first)
    for value, is_wrong in (
        ("abandoned", is_lost & cause.is_(None)),
        (None, ~is_lost & (cause == "abandoned")),
    ):
        wrong = sa.select(episodes.c.number).where(chosen, is_wrong).order_by(episodes.c.number)
        for some in in_chunks(connection.scalars(wrong.with_for_update()).all()):
            tally.about_to_change(some)
            change = episodes.update().where(episodes.c.number.in_(some))
            connection.execute(change.values(left_out=value))
