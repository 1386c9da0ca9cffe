"""An expression in a query, as SQL on `episodes`.

Its outer `and`, `or` and `not` become SQL's, and so do plain conditions among them, such as
`reason = crashed`. search.py answers the rest.
"""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from rollreel.core.expressions import (
    AGGREGATES,
    LOGIC,
    TEXT,
    Node,
    as_condition,
    parse,
    spell_name,
)
from rollreel.core.parsing import Condition
from rollreel.core.steps import CHOICE, find_misnamed
from rollreel.errors import InputError, suggest
from rollreel.library.fields import FIELDS
from rollreel.library.run_values import is_run_field, value_of
from rollreel.library.search import NUMBERS, EpisodeNumbers, Searcher, Table
from rollreel.library.tables import episode_values, episodes

Clause = sa.ColumnElement[bool]
NUMBER_FIELDS: dict[str, sa.ColumnElement[Any]] = {
    **{name: FIELDS[name].column for name in ("return", "length", "checkpoint")},
    "seed": sa.cast(episodes.c.seed, sa.Double),
}
STEP_HINT = "An observation goes inside ever(), max() or the like."
_FEW = 2000
_BIGINTS = sa.ARRAY(sa.BigInteger)
_ALWAYS_NAMED = ("step", "reward", "action", "obs")


class SearchClauses(NamedTuple):
    tree: Node
    clause: Clause
    searched: Clause
    """The episodes that have all that it names."""


class _Answer(NamedTuple):
    true: Clause
    false: Clause
    searched: Clause


class Translator:
    """For one selection. `meets` gives a plain condition's SQL, or raises InputError."""

    def __init__(
        self,
        connection: sa.Connection,
        run_ids: Collection[str],
        value_names: Collection[str],
        signal_names: Collection[str],
        meets: Callable[[Condition], Clause],
        *,
        reads_few: bool,
    ) -> None:
        self._reads_few = reads_few
        self._connection, self._run_ids, self._meets = connection, run_ids, meets
        self._value_names, self._signal_names = value_names, signal_names
        self._searcher = Searcher.of(connection)

    def translate(self, text: str) -> SearchClauses:
        series = self.series_names if parse(text).find(*AGGREGATES) else ()
        tree = parse(text, {*series, *self._value_names})
        if misnamed := find_misnamed(tree, series):
            word, choices = misnamed
            raise word.refuse(f"No action has that name. {suggest(word.source, choices)}")
        answer = self._answer(tree)
        is_mixed = tree.kind in LOGIC and self._has_plain(tree)
        clause = answer.true & answer.searched if is_mixed else answer.true
        return SearchClauses(tree, clause, answer.searched)

    @cached_property
    def series_names(self) -> frozenset[str]:
        return self._searcher.list_names(self._connection, self._run_ids)

    def _answer(self, node: Node) -> _Answer:
        if (plain := self._find_plain(node)) is not None:
            return _Answer(plain, ~sa.func.coalesce(plain, False, type_=sa.Boolean), sa.true())
        if node.kind not in LOGIC or not self._has_plain(node):
            return self._search(node)
        true, false, searched = zip(*map(self._answer, node.parts), strict=True)
        if node.kind == "not":
            return _Answer(false[0], true[0], searched[0])
        if node.kind == "and":
            return _Answer(sa.and_(*true), sa.or_(*false), sa.and_(*searched))
        return _Answer(sa.or_(*true), sa.and_(*false), sa.and_(*searched))

    def _has_plain(self, node: Node) -> bool:
        if node.kind in LOGIC:
            return any(map(self._has_plain, node.parts))
        return self._find_plain(node) is not None

    def _find_plain(self, node: Node) -> Clause | None:
        is_flag = node.kind == "fact" and node.name in FIELDS and node.name not in NUMBER_FIELDS
        if not (condition := Condition(node.name, "=", "true") if is_flag else as_condition(node)):
            return None
        if is_flag and FIELDS[node.name].kind not in ("flag", "own"):
            raise node.refuse(f"Compare {node.name} with a value, as in {node.name} = VALUE.")
        try:
            return self._meets(condition)
        except InputError as error:
            if is_flag or (condition.field in FIELDS and condition.field not in NUMBER_FIELDS):
                raise node.refuse(str(error)) from None
            return None

    def _search(self, node: Node) -> _Answer:
        columns = {each.name: self._find_fact(each) for each in node.find("fact")}
        for each in node.find("series"):
            self._check_series(each)
        found = self._searcher.search(
            self._connection, self._run_ids, node, lambda: self._read_facts(columns)
        )
        return _Answer(*map(self._is_among, found))

    def _find_fact(self, node: Node) -> sa.ColumnElement[Any]:
        name = node.name.removeprefix(TEXT)
        if name != node.name or (name in FIELDS and name not in NUMBER_FIELDS):
            raise node.refuse(f"{name[:60]} is no number. Compare it by itself, outside functions.")
        if name in NUMBER_FIELDS:
            return NUMBER_FIELDS[name]
        if is_run_field(self._connection, name):
            return value_of(name, episodes.c.run_id, "number")
        for stored in name, name.removeprefix("metrics."), name.removeprefix("params."):
            if stored in self._value_names:
                row = episode_values.alias().c
                own = (row.episode == episodes.c.number) & (row.name == stored)
                return sa.select(row.number).where(own).scalar_subquery()
        if name in self._signal_names or name.partition("[")[0] in _ALWAYS_NAMED:
            raise _explain_bare(node)
        hint = suggest(name, [*FIELDS, *self._value_names])
        raise node.refuse(f"Unknown field {name[:60]!r}. {hint} {STEP_HINT}")

    def _check_series(self, node: Node) -> None:
        """One that only other runs have, or only a replay would bring, leaves them unsearched."""
        name, known = node.name.removeprefix(TEXT), self.series_names
        parts = {f"{function}({node.name})" for function in ("ever", "start", "last")}
        if node.name in known or parts & known or not known:
            return
        if name == node.name and (name in self._signal_names or name.startswith("obs[")):
            return
        if f"{name}[0]" in known:
            raise node.refuse(f"{name[:60]} has several numbers. Choose one, as in {name[:60]}[0].")
        if name in known or TEXT + name in known:
            kind = "numbers" if name in known else 'text. Compare it as in NAME = "TEXT"'
            raise node.refuse(f"{name[:60]} holds {kind}.")
        if name in self._value_names:
            raise node.refuse(
                f"{name[:60]} has one value for an episode, and none for its steps. Write "
                f"metrics.{name[:60]} for that, or record it as a signal."
            )
        hint = suggest(name, list_offered(known))
        raise node.refuse(f"No episode has a signal or an observation {name[:60]!r}. {hint}")

    def _read_facts(self, columns: dict[str, sa.ColumnElement[Any]]) -> Table:
        select = sa.select(episodes.c.number, *columns.values()).order_by(episodes.c.number)
        rows = self._connection.execute(select.where(episodes.c.run_id.in_(self._run_ids)))
        numbers = np.array(list(map(tuple, rows)), float).reshape(-1, len(columns) + 1)
        facts = {name: numbers[:, at].copy() for at, name in enumerate(columns, 1)}
        return facts | {NUMBERS: numbers[:, 0].astype(int)}

    def _is_among(self, numbers: EpisodeNumbers) -> Clause:
        """A list goes as one parameter, since a statement takes only some thousands."""
        # For a page of many matches, the sum has the planner take the index that sorts.
        is_sorting = self._reads_few and len(numbers) > _FEW
        own = episodes.c.number + 0 if is_sorting else episodes.c.number
        if numbers.spans is not None:
            return sa.or_(sa.false(), *(own.between(*each) for each in numbers.spans))
        if self._connection.dialect.name == "sqlite":
            listed = sa.select(sa.func.json_each(f"[{numbers.text}]").table_valued("value"))
        else:
            array = sa.cast(sa.literal(f"{{{numbers.text}}}", sa.Text), _BIGINTS)
            listed = sa.select(sa.func.unnest(array))
        return own.in_(listed)


def list_offered(names: Collection[str]) -> list[str]:
    """Series' names as people type them."""
    bare = (re.sub(r"^(?:ever|start|last)\((.*)\)$", r"\1", name) for name in names)
    return sorted({spell_name(name.removeprefix(TEXT)) for name in bare if CHOICE not in name})


def _explain_bare(node: Node) -> InputError:
    name = node.source[:60]
    return node.refuse(
        f"{name} has a value at each step. Write min({name}), max({name}) or last({name}), or "
        "put the condition inside ever() or always()."
    )
