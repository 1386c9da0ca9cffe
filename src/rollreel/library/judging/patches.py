"""What a judgement sets on one episode. Its inverse is a patch too, and undoes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from rollreel.core.episode import Result
from rollreel.library.database import Database
from rollreel.library.ingest import value_rows
from rollreel.library.tables import episode_values, episodes, value_names
from rollreel.library.tallies import Tally

Row = sa.Row[*tuple[Any, ...]]
PATCHED = episodes.c[
    "number", "id", "run_id", "outcome", "reason", "rule", "overruled", "metrics", "params"
]
"""The columns of the rows that this module takes."""


class Ruling(NamedTuple):
    outcome: Result
    reason: str | None
    rule: str | None

    @classmethod
    def of(cls, row: Row) -> Self:
        """What the episode's rule says, also under a person's correction."""
        said = row.overruled or {"outcome": row.outcome, "reason": row.reason}
        return cls(said["outcome"], said["reason"], row.rule)


@dataclass(frozen=True)
class Patch:
    ruling: Ruling | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()
    """The metrics that the episode is not to have."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        ruling = Ruling(*stored["ruling"]) if "ruling" in stored else None
        return cls(ruling, stored.get("metrics", {}), frozenset(stored.get("dropped", ())))

    def to_json(self) -> dict[str, Any]:
        parts = {"ruling": self.ruling, "metrics": self.metrics, "dropped": sorted(self.dropped)}
        return {name: part for name, part in parts.items() if part}

    def inverse(self, row: Row) -> "Patch":
        """What the episode has in its place. The two are equal if it would change nothing."""
        names, own = self.dropped.union(self.metrics), row.metrics
        held = {name: own[name] for name in own if name in names}
        return Patch(self.ruling and Ruling.of(row), held, names.difference(held))

    def flips(self, row: Row) -> bool:
        """Whether the outcome that counts would be another. A person's correction stays."""
        return bool(self.ruling and not row.overruled and self.ruling.outcome != row.outcome)

    def set_on(self, row: Row) -> dict[str, Any]:
        """The columns that change."""
        kept = {name: value for name, value in row.metrics.items() if name not in self.dropped}
        columns: dict[str, Any] = {"metrics": kept | self.metrics}
        if self.ruling:
            said = {"outcome": self.ruling.outcome, "reason": self.ruling.reason}
            columns |= {"rule": self.ruling.rule} | ({"overruled": said} if row.overruled else said)
        return columns


def write_patches(
    database: Database,
    connection: sa.Connection,
    tally: Tally,
    patched: Sequence[tuple[Row, Patch]],
) -> None:
    """The caller holds the lock on these rows."""
    tally.about_to_change(row.number for row, _ in patched)  # for a metric, the revision rises
    updates: dict[frozenset[str], list[dict[str, Any]]] = {}
    values: list[dict[str, Any]] = []
    gone, names = [], set()
    for row, patch in patched:
        columns = patch.set_on(row)
        updates.setdefault(frozenset(columns), []).append(columns | {"row": row.number})
        before, after = row.params | row.metrics, row.params | columns["metrics"]
        for name in patch.dropped.union(patch.metrics):
            if before.get(name) != after.get(name):
                tally.log.value_changes(row.number, name, before.get(name))
                gone.append({"row": row.number, "own": name})
                values += value_rows(row.number, {name: after.get(name)})
        names |= {(row.run_id, name) for name in patch.metrics}
    for alike in updates.values():
        connection.execute(episodes.update().where(episodes.c.number == sa.bindparam("row")), alike)
    own = episode_values.c.episode == sa.bindparam("row")
    named = [{"run_id": id, "name": name} for id, name in sorted(names)]
    for statement, rows in [
        (episode_values.delete().where(own, episode_values.c.name == sa.bindparam("own")), gone),
        (episode_values.insert(), values),
        (database.insert_new(value_names), named),
    ]:
        if rows:
            connection.execute(statement, rows)


def forget_unused(connection: sa.Connection, run_id: str, name: str) -> None:
    """So that a metric which no episode has any more leaves the menus and the exports."""
    having = sa.select(episode_values).join(episodes).where(episodes.c.run_id == run_id)
    is_used = having.where(episode_values.c.name == name).exists()
    own = (value_names.c.run_id == run_id) & (value_names.c.name == name)
    connection.execute(value_names.delete().where(own, ~is_used))
