"""A judgement that is worked out in full before anything is written, and then applied.

So a rule that fails changes nothing, and what is applied is what was shown. The patches wait in a
temporary file. Each batch is written with its history, so one that is cut short can be finished or
undone.
"""

import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any, Self

import sqlalchemy as sa

from rollreel.core.episode import new_id
from rollreel.core.units import counted
from rollreel.errors import disk_errors
from rollreel.library.database import in_chunks
from rollreel.library.history import lock_episodes
from rollreel.library.judging.judgements import (
    State,
    find_latest,
    read_judgement,
    spell_selection,
)
from rollreel.library.judging.patches import PATCHED, Patch, Row, forget_unused, write_patches
from rollreel.library.judging.previews import (
    Flip,
    Flipped,
    JudgingPreview,
    count_rules,
    list_rate_changes,
    scope_of,
)
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.runs import list_run_names, lock_names
from rollreel.library.stats.summaries import SUCCESS, Measure
from rollreel.library.tables import episodes, judgements, patches, runs
from rollreel.library.tallies import keeping_tally

BATCH_SIZE = 1000
# SQLite's waiting writers poll for the lock, and would seldom find it free.
_PAUSE_SECONDS = 0.05
_SHOWN_RUNS, _SHOWN_OF_A_KIND, _SHOWN_CAUSES = 10, 3, 3


class JudgingPlan:
    """Close it after use. `metric` is None for a success rule."""

    def __init__(
        self, library: Library, query: Query, metric: str | None, rule: str | None
    ) -> None:
        self._library, self._query = library, query
        self.metric, self.rule = metric, rule
        self.undoes: list[Row] = []
        """The rows of `judgements` that it takes back."""
        self.notes: list[str] = []
        self.causes = Counter[str]()
        """Why episodes got no outcome or value."""
        with disk_errors(library.settings.home):
            self._file: IO[str] = tempfile.TemporaryFile(  # noqa: SIM115
                "w+", encoding="utf-8", dir=library.settings.home
            )
        self._judged, self._unanswered, self._patched = (Counter[str]() for _ in range(3))
        self._changes: dict[int, Any] = {}
        self._flips = Counter[tuple[Any, Any]]()
        self._examples: dict[object, list[Row]] = defaultdict(list)
        self._dropped: set[tuple[str, str]] = set()
        self._rule_name: str | None = None
        self._corrected = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def is_answered(self) -> bool:
        return self._judged.total() > self._unanswered.total()

    def add(self, row: Row, patch: Patch, cause: str | None = None) -> None:
        """Give a `cause` if the episode gets no outcome or value."""
        self._judged[row.run_id] += 1
        self._dropped |= {(row.run_id, name) for name in patch.dropped}
        if cause:
            self._unanswered[row.run_id] += 1
            self.causes[cause] += 1
        if patch.ruling:
            self._rule_name = patch.ruling.rule
            self._corrected += bool(row.overruled)
        if patch == patch.inverse(row):
            return
        self._patched[row.run_id] += 1
        with disk_errors(self._library.settings.home):
            self._file.write(json.dumps([row.number, row.id, patch.to_json()]) + "\n")
        if self.metric is not None:
            self._changes[row.number] = patch.metrics.get(self.metric)
            self._offer(self.metric in patch.dropped, row)
        elif patch.ruling and patch.flips(row):
            self._changes[row.number] = patch.ruling.outcome
            self._flips[kind := (row.outcome, patch.ruling.outcome)] += 1
            self._offer(kind, row)

    def preview(self) -> JudgingPreview:
        names = list_run_names(self._library)
        ids = [id for id, _ in (self._patched or self._judged).most_common() if id in names]
        scopes = [scope_of(self._query, names[id]) for id in ids[:_SHOWN_RUNS]]
        measure = SUCCESS if self.metric is None else Measure(self.metric, self.metric)
        notes = [*self._list_notes(scopes), *self.notes]
        if len(ids) > _SHOWN_RUNS:
            notes.append(f"The rates of {len(ids) - _SHOWN_RUNS:,} more runs are not shown.")
        return JudgingPreview(
            metric=self.metric,
            rule=self.rule,
            undoes=read_judgement(self.undoes[0]) if self.undoes else None,
            episodes=self._judged.total(),
            changed=len(self._changes),
            unanswered=self._unanswered.total(),
            is_needed=bool(self._patched or self.undoes or self._find_unfinished()),
            flips=[Flip(*kind, count) for kind, count in self._flips.most_common()],
            examples=list(self._list_examples(names)),
            rates=[
                change
                for scope in scopes
                for change in list_rate_changes(self._library, scope, measure, self._changes)
            ],
            notes=notes,
        )

    def apply(self, author: str) -> int:
        """Returns how many outcomes or values changed. One plan at a time is made and applied."""
        numbers = self._begin_undoing(author) if self.undoes else self._begin(author)
        changed = 0
        self._file.seek(0)
        for index, lines in enumerate(in_chunks(self._file, BATCH_SIZE)):
            time.sleep(_PAUSE_SECONDS if index and self._library.database.is_sqlite else 0)
            changed += self._write(numbers, list(map(json.loads, lines)))
        state: State = "undone" if self.undoes else "applied"
        with self._library.database.write() as connection:
            for run_id, name in sorted(self._dropped):
                forget_unused(connection, run_id, name)
            own = judgements.c.number.in_(numbers.values())
            connection.execute(judgements.update().where(own).values(state=state))
        return changed

    def _offer(self, kind: object, row: Row) -> None:
        """The latest of each kind, and those with a video before all others."""
        shown = self._examples[kind]
        shown.append(row)
        shown.sort(key=lambda each: (each.video_state == "ready", each.number), reverse=True)
        del shown[_SHOWN_OF_A_KIND:]

    def _list_examples(self, names: dict[str, str]) -> Iterator[Flipped]:
        for kind in [kind for kind, _ in self._flips.most_common()] or self._examples:
            for row in self._examples[kind]:
                was = row.outcome if self.metric is None else row.metrics.get(self.metric)
                run, now = names.get(row.run_id, ""), self._changes[row.number]
                yield Flipped(row.id, run, row.seed, row.checkpoint, was, now)

    def _list_notes(self, scopes: list[Query]) -> Iterator[str]:
        if total := self.causes.total():
            gap = "The outcome is unknown" if self.metric is None else "There is no value"
            causes = self.causes.most_common(_SHOWN_CAUSES)
            why = "; ".join(c if n == total else f"{c} ({n:,})" for c, n in causes)
            yield f"{gap} for {counted(total, 'episode')}: {why}."
            if lost := sum(n for (_, now), n in self._flips.items() if now == "unknown"):
                yield f"That takes away the known outcome of {counted(lost, 'episode')}."
        if self._corrected:
            yield f"A person's correction stays on {counted(self._corrected, 'episode')}."
        if self.metric is None and not self.undoes and spell_selection(self._query):
            left = Counter[str | None]()
            for scope in scopes:
                left += count_rules(self._library, scope)
                left -= count_rules(self._library, scope, self._query)
            if others := left.total() - left[self._rule_name]:
                yield (
                    f"These rates would mix rules: another one stays on "
                    f"{counted(others, 'episode')} outside the selection."
                )

    def _find_unfinished(self) -> dict[str, int]:
        """By run, the same judgement where it was cut short, so that one undo takes all back."""
        same = self.metric, self.rule, spell_selection(self._query), "applying"
        with self._library.database.read() as connection:
            return {
                row.run_id: row.number
                for run_id in self._judged
                if (row := find_latest(connection, run_id))
                and (row.metric, row.rule, row.selection, row.state) == same
            }

    def _begin(self, author: str) -> dict[str, int]:
        """The number of its row in `judgements`, by run."""
        numbers = self._find_unfinished()
        alike = {"id": new_id(), "metric": self.metric, "rule": self.rule, "author": author}
        alike |= {"selection": spell_selection(self._query), "state": "applying"}
        insert = judgements.insert().values(**alike, created_at=datetime.now(UTC), changed=0)
        with self._library.database.write() as connection:
            lock_names(connection, shared=True)  # against the deletion of a run
            for id in sorted(self._patched.keys() - numbers.keys()):
                if connection.scalar(sa.select(runs.c.id).where(runs.c.id == id)):
                    sizes = {"episodes": self._judged[id], "unanswered": self._unanswered[id]}
                    new = insert.values(run_id=id, **sizes).returning(judgements.c.number)
                    numbers[id] = connection.execute(new).scalar_one()
        return numbers

    def _begin_undoing(self, author: str) -> dict[str, int]:
        numbers = {row.run_id: row.number for row in self.undoes}
        update = judgements.update().where(judgements.c.number.in_(numbers.values()))
        with self._library.database.write() as connection:
            now = datetime.now(UTC)
            connection.execute(update.values(state="undoing", undone_by=author, undone_at=now))
        return numbers

    def _write(self, numbers: dict[str, int], lines: list[Any]) -> int:
        """From the rows as they are now, since a person may have corrected one meanwhile."""
        # By id, since SQLite gives the numbers of deleted episodes to new ones.
        wanted = {id: Patch.from_json(patch) for _, id, patch in lines}
        chosen = episodes.c.number.in_([number for number, _, _ in lines])
        database = self._library.database
        with keeping_tally(database) as (connection, tally):
            lock_episodes(connection, chosen)
            patched = [
                (row, patch)
                for row in connection.execute(sa.select(*PATCHED).where(chosen)).all()
                if (patch := wanted.get(row.id)) and (self.undoes or row.run_id in numbers)
                if patch != patch.inverse(row)
            ]
            write_patches(database, connection, tally, patched)
            is_metric = self.metric is not None
            changed = Counter(row.run_id for row, own in patched if is_metric or own.flips(row))
            if patched and not self.undoes:
                self._remember(connection, numbers, patched, changed)
        return changed.total()

    def _remember(
        self,
        connection: sa.Connection,
        numbers: dict[str, int],
        patched: list[tuple[Row, Patch]],
        changed: Counter[str],
    ) -> None:
        insert = self._library.database.insert(patches)
        upsert = insert.on_conflict_do_update(
            index_elements=["episode", "judgement"], set_={"now": insert.excluded.now}
        )
        rows = [
            {"episode": row.number, "judgement": numbers[row.run_id]}
            | {"was": patch.inverse(row).to_json(), "now": patch.to_json()}
            for row, patch in patched
        ]
        connection.execute(upsert, rows)
        for run_id, count in sorted(changed.items()):
            update = judgements.update().where(judgements.c.number == numbers[run_id])
            connection.execute(update.values(changed=judgements.c.changed + count))
