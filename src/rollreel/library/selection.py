"""A query as SQL."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any, Self

import sqlalchemy as sa

from rollreel import limits
from rollreel.core.expressions import Node, looks_like_expression, name_series, spell_name
from rollreel.core.parsing import OPERATORS, Condition, parse_number
from rollreel.errors import InputError, suggest
from rollreel.library.database import asked_once, has_id
from rollreel.library.evaluations import Evaluations, select_places
from rollreel.library.expressions import STEP_HINT, SearchClauses, Translator
from rollreel.library.fields import FIELDS, GROUPS
from rollreel.library.history import FACTS, WAS, History, had_tag, read_snapshot
from rollreel.library.query import FACETS, Query
from rollreel.library.run_selection import list_archived, list_searched_runs, select_runs
from rollreel.library.run_values import (
    is_run_field,
    list_names,
    rank_of,
    run_meets,
    value_of,
)
from rollreel.library.runs import find_ids
from rollreel.library.tables import (
    episode_values,
    episodes,
    notes,
    runs,
    signal_extremes,
    signal_names,
    tags,
    tallies,
    value_names,
)

Clause = sa.ColumnElement[bool]
_FEW = 2000
_IS_BRANCH = episodes.c.parent_id.is_not(None)
# Built once, since a page makes many selections, and building these takes longer than asking.
_VALUE_NAMES = sa.select(value_names.c.name).distinct()
_REPLACED = sa.select(episodes.c.number).where(FIELDS["replaced"].column).correlate(None)
_ANY_REPLACED = _REPLACED.limit(1)
_ANY_REPLACED_IN = _ANY_REPLACED.where(episodes.c.run_id.in_(sa.bindparam("ids", expanding=True)))
_EXTREME = re.compile(r"(min|max|last)\s*\((.+)\)", re.DOTALL)


def parse_extreme(field: str) -> tuple[str, str] | None:
    """`min(value)` as its two parts."""
    return (match[1], match[2].strip()) if (match := _EXTREME.fullmatch(field)) else None


def mentions(text: str) -> Clause:
    return notes.c.folded.contains(text.casefold(), autoescape=True)


@dataclass(frozen=True)
class SortOrder:
    """`value` is an episode's sort value. Among `valued` rows, `key` and `tie` follow an index."""

    value: sa.ColumnElement[Any]
    valued: Clause
    key: sa.ColumnElement[Any]
    tie: sa.ColumnElement[int]

    @classmethod
    def by(cls, value: sa.ColumnElement[Any]) -> Self:
        return cls(value, value.is_not(None), value, episodes.c.number)


class Selection:
    """`clause` picks a query's rows of `episodes`, and `order` sorts them.

    Archived runs are left out, unless the query names a run, a job or an episode. So are
    replaced episodes, unless it names one or has a condition on `replaced`, and branches, unless
    it asks for them. With `like`, `example` is that episode, and likeness.py gives the order.
    With `as_of`, all this goes by what the episodes were then.
    `reads_few` tells that only a page or a sample will be read, which changes only the speed.
    """

    def __init__(
        self,
        connection: sa.Connection,
        query: Query,
        *,
        with_hidden: bool = False,
        reads_few: bool = False,
    ) -> None:
        self._connection, self._query = connection, query
        self.history = History(connection, query.as_of)
        self._reads_few = reads_few
        self._reads_library = not (reads_few or query.run)
        is_specific = any(
            c.field in ("run", "job", "id") and c.op == "=" and c.value for c in query.where
        )
        shows_all = with_hidden or query.run or is_specific
        self._archived = [] if shows_all else list_archived(connection)
        read = list(map(self._read_condition, query.where))
        self.searches = [each for each in read if isinstance(each, SearchClauses)]
        plain = (each for each in read if not isinstance(each, SearchClauses))
        self._unless_searched = sa.and_(self._facets(episodes), *plain, self.history.existed)
        if not with_hidden:
            self._unless_searched &= self._without_replaced()
        self.clause = sa.and_(self._unless_searched, *(each.clause for each in self.searches))
        if query.group not in GROUPS:
            self.column(query.group)
        self.descending = query.sort.startswith("-")
        self.order = self._order(query.sort.removeprefix("-"))
        if query.like:
            self.example = _find_example(connection, query.like)

    @property
    def tally_clause(self) -> Clause:
        """The same choice among `tallies`, for a query that `is_tallied`."""
        return self._facets(tallies) & (tallies.c.episodes > 0)

    @property
    def unsearched(self) -> Clause:
        """The episodes that only its searches keep out, because they lack what those name."""
        lacks = sa.or_(sa.false(), *(~each.searched for each in self.searches))
        return self._unless_searched & lacks

    @property
    def counted_unsearched(self) -> Clause:
        """Those of them that would count in rates."""
        return self.unsearched & self._counts

    def column(self, field: str) -> sa.ColumnElement[Any]:
        """One of `FIELDS` or of the run's values, as the selection sees it."""
        if field not in FIELDS:
            if not is_run_field(self._connection, field):
                raise InputError(f"Cannot group by {field[:60]!r}, which is a parameter.")
            return value_of(field, episodes.c.run_id)
        if field == "filmed_date" and self.history.has_changed("video"):
            return sa.case((self._is_one_of("video", ("ready",)), episodes.c.created_at))
        return self.history.value(field) if field in FACTS else FIELDS[field].column

    @cached_property
    def counted(self) -> Clause:
        """Its episodes that count in rates, means and verdicts."""
        return self.clause & self._counts

    @property
    def _counts(self) -> Clause:
        cause = self.left_out(episodes)
        return sa.true() if cause is None else cause.is_(None)

    def left_out(
        self, table: sa.Table, *, keeps_phases: bool = False
    ) -> sa.ColumnElement[Any] | None:
        """Why a row counts in no rate, or null; None if all count.

        A run that has evaluations is judged by those. A condition on `phase` or `left_out` says
        otherwise."""
        named = {condition.field for condition in self._query.where}
        kinds = sa.select(*tallies.c["run_id", "phase", "left_out"]).where(tallies.c.episodes > 0)
        if self._query.run:
            kinds = kinds.where(self._is_one_of("run", self._query.run, tallies))
        found = self._connection.execute(kinds.distinct()).all()
        mixed = {row.run_id for row in found if row.phase == "eval"}
        mixed &= {row.run_id for row in found if row.phase != "eval"}
        if keeps_phases or self._query.phase or "phase" in named:
            mixed = set()
        has_flagged = "left_out" not in named and any(row.left_out for row in found)
        flagged: sa.ColumnElement[Any] | None = table.c.left_out if has_flagged else None
        if self._shows_branches:  # which no tally tells of
            flagged = sa.case((_IS_BRANCH, "branch"), else_=flagged)
        if not mixed:
            return flagged
        is_training = table.c.run_id.in_(mixed) & table.c.phase.is_distinct_from("eval")
        return sa.case((is_training, "training"), else_=flagged)

    @property
    def _shows_branches(self) -> bool:
        return any(
            (c.field in ("id", "parent") and c.op == "=")
            or str(c) in ("parent!=null", "left_out=branch")
            for c in self._query.where
        )

    def _without_replaced(self) -> Clause:
        """Reading the flag of each row would keep an index from answering alone."""
        where, names = self._query.where, self._query.run
        if any(c.field == "id" and c.op == "=" for c in where):
            return sa.true()
        if any(c.field == "replaced" for c in where):
            return ~_IS_BRANCH
        if self._shows_branches:
            return _IS_BRANCH | ~episodes.c.is_replaced
        if not _has_replaced(self._connection, names):
            return sa.true()
        # Postgres reads a long NOT IN list again for every row.
        is_listed = self._reads_library and self._connection.dialect.name == "sqlite"
        now = episodes.c.number.not_in(_REPLACED) if is_listed else ~episodes.c.is_replaced
        return self.history.held("replaced", now, WAS.is_(None))

    def _facets(self, table: sa.Table) -> Clause:
        given = {name: values for name in FACETS if (values := getattr(self._query, name))}
        clauses = [self._is_one_of(name, values, table) for name, values in given.items()]
        shown = table.c.run_id.not_in(self._archived) if self._archived else sa.true()
        return sa.and_(shown, *clauses)

    def _is_one_of(self, field: str, texts: tuple[str, ...], table: sa.Table = episodes) -> Clause:
        if field == "run":
            return table.c.run_id.in_(_find_ids(self._connection, texts))
        if field == "tag":
            now = self._has_row(tags, tags.c.tag.in_(texts))
            return self.history.held("tag", now, sa.or_(*map(had_tag, texts)))
        if FIELDS[field].is_searched:
            return sa.or_(*(contains(FIELDS[field].column, text) for text in texts))
        values = [sa.literal(_read(field, text)) for text in texts]
        if table is tallies:
            return tallies.c[field].in_(values)
        return self.history.held(field, FIELDS[field].column.in_(values), WAS.in_(values))

    def _run_ids(self, clause: Clause) -> list[str]:
        """Looked up first, since both databases plan better with values than with a subquery."""
        return list(self._connection.scalars(sa.select(runs.c.id).where(clause)))

    def _has_row(self, table: sa.Table, clause: Clause) -> Clause:
        """Few matches are best listed first, and many asked for episode by episode. SQLite does
        as it is told, and Postgres cannot guess how many values of one name lie in a range."""
        connection, matches = self._connection, sa.select(table.c.episode).where(clause)
        size = read_snapshot(connection).episode if self._reads_library else 0
        if connection.dialect.name == "postgresql":
            listed = _list_on_postgres(connection, matches, max(_FEW, size // 16))
            return _exists(table, clause) if listed is None else listed
        # No index could count extremes.
        beyond = matches.offset(max(_FEW, size // 3)).limit(1)
        if table is signal_extremes or connection.scalar(beyond) is None:
            return episodes.c.number.in_(matches.correlate(None))
        return _exists(table, clause)

    @cached_property
    def _value_names(self) -> set[str]:
        return _list_value_names(self._connection)

    @cached_property
    def _signal_names(self) -> set[str]:
        return set(self._connection.scalars(sa.select(signal_names.c.name).distinct()))

    def _extreme(self, kind: str, name: str) -> sa.ColumnElement[Any]:
        if name not in self._signal_names:
            raise InputError(
                f"No episode has a scalar signal {name[:60]!r}. {suggest(name, self._signal_names)}"
            )
        own = (signal_extremes.c.episode == episodes.c.number) & (signal_extremes.c.name == name)
        return sa.select(signal_extremes.c[kind]).where(own).correlate(episodes).scalar_subquery()

    def _value_name(self, field: str) -> str:
        # The prefixes reach a metric that is named like a built-in field.
        for name in field, field.removeprefix("metrics."), field.removeprefix("params."):
            if name in self._value_names:
                return name
        if field in self._signal_names:
            raise InputError(
                f"{field} is a signal. Write min({field}), max({field}) or last({field}), or put "
                "the condition inside ever() or always()."
            )
        known = [*FIELDS, *self._value_names, *list_names(self._connection)]
        raise InputError(f"Unknown field {field[:60]!r}. {suggest(field, known)} {STEP_HINT}")

    def _order(self, field: str) -> SortOrder:
        if field == "filmed_date":
            return self._order_filmed()
        if field in FIELDS:
            if not FIELDS[field].is_sortable:
                raise InputError(f"Cannot sort by {field}. Filter on it instead.")
            return SortOrder.by(self.column(field))
        if is_run_field(self._connection, field):
            return SortOrder.by(rank_of(self._connection, field, episodes.c.run_id))
        if extreme := parse_extreme(field):
            return SortOrder.by(self._extreme(*extreme))
        name, row = self._value_name(field), episode_values.alias().c
        if (earlier := self.history.number(name)) is not None:
            return SortOrder.by(earlier)
        own = (row.episode == episodes.c.number) & (row.name == name)
        value = sa.select(row.number).where(own).correlate(episodes).scalar_subquery()
        if self._query.run:
            return SortOrder.by(value)
        return SortOrder(value, own & row.number.is_not(None), row.number, row.episode)

    def _order_filmed(self) -> SortOrder:
        """An index has those that are filmed now, which will do unless a video has gone."""
        value = self.column("filmed_date")
        is_pruned = self.history.has_changed("video", WAS == "ready")
        key = episodes.c.created_at if is_pruned else episodes.c.filmed_date
        if value is key:  # Postgres would multiply the shares that two equal conditions keep
            return SortOrder.by(value)
        return SortOrder(value, key.is_not(None) & value.is_not(None), key, episodes.c.number)

    def _read_condition(self, condition: Condition) -> Clause | SearchClauses:
        """What fits no field is an expression."""
        text = str(condition)
        if extreme := parse_extreme(condition.field):
            kind, name = extreme
            if name in self._signal_names and (search := self._search_extremes(condition, name)):
                return search
            if name in self._signal_names or name_series(name) in self._translator.series_names:
                text = text.replace(condition.field, f"{kind}({spell_name(name)})", 1)
            is_plain = name in self._signal_names and (condition.op == "!=" or not condition.value)
            return self._meets(condition) if is_plain else self._translator.translate(text)
        if not condition.op:
            return self._translator.translate(text)
        try:
            return self._meets(condition)
        except InputError as error:
            try:
                return self._translator.translate(text)
            except InputError:
                if looks_like_expression(condition):
                    raise
                raise error from None

    def _search_extremes(self, condition: Condition, name: str) -> SearchClauses | None:
        """An index answers `min(NAME) < 3`, unless the name is an observation's in some run."""
        if condition.op in ("", "!=") or parse_number(condition.value or "") is None:
            return None
        having = sa.select(signal_names.c.run_id).where(signal_names.c.name == name)
        if not set(self._searched_runs) <= set(self._connection.scalars(having)):
            return None
        series = Node("series", name=name_series(name))
        tree = Node(condition.field.partition("(")[0].strip(), (series,))
        return SearchClauses(
            tree, self._meets(condition), _exists(signal_extremes, signal_extremes.c.name == name)
        )

    @cached_property
    def _searched_runs(self) -> list[str]:
        return list_searched_runs(self._connection, self._query, self._archived)

    @cached_property
    def _translator(self) -> Translator:
        names = self._value_names, self._signal_names
        return Translator(
            self._connection, self._searched_runs, *names, self._meets, reads_few=self._reads_few
        )

    def _meets(self, condition: Condition) -> Clause:
        field, op, text = condition.field, condition.op, condition.value
        if is_run_field(self._connection, field):
            return run_meets(self._connection, condition, episodes.c.run_id)
        if op == "!=":
            # Unlike SQL's <>, this keeps the episodes that have no value.
            equal = self._meets(Condition(field, "=", text))
            return sa.not_(sa.func.coalesce(equal, sa.false(), type_=sa.Boolean))
        is_text = field in FIELDS and FIELDS[field].kind != "ordered"
        if op != "=" and (is_text or text is None):
            raise InputError(f"Cannot read {condition}: text and null compare only with = and !=.")
        if extreme := parse_extreme(field):
            return self._compare_extreme(*extreme, condition)
        if field not in FIELDS:
            return self._compare_value(self._value_name(field), op, text)
        if FIELDS[field].kind == "flag":
            return self._has_flag(field, FIELDS[field].column, text)
        if field == "last_evaluation":
            return self._has_flag(field, self._is_last_evaluation(), text)
        if field == "around_checkpoint":
            return self._is_around(_read(field, text or "null"))
        if field == "counted":
            return self._has_flag(field, self._counts, text)
        if field in ("tag", "note"):
            return self._has_mark(field, text)
        if field == "nth":
            places = rank_episodes(self.chosen_runs)
            is_met = _compare_number(places.c.nth, condition)
            return episodes.c.number.in_(sa.select(places.c.number).where(is_met))
        if text is None:
            return self.column(field).is_(None)
        return self._is_one_of(field, (text,)) if is_text else self._compare(field, op, text)

    def _compare(self, field: str, op: str, text: str) -> Clause:
        column, value = self.column(field), _read(field, text)
        if isinstance(value, datetime) and len(text) <= len("2026-12-25"):
            return _compare_day(column, op, value.date())
        clause: Clause = OPERATORS[op](column, value)
        return clause

    @cached_property
    def chosen_runs(self) -> list[str]:
        """Their ids, for what has to be worked out run by run."""
        chosen = select_runs(self._connection, self._query)
        ids = self._run_ids(chosen & runs.c.id.not_in(self._archived))
        if len(ids) > limits.MAX_COMPARED_RUNS:
            raise InputError(
                f"That is over {limits.MAX_COMPARED_RUNS:,} runs. Name a run, a group or a config."
            )
        return ids

    def _is_last_evaluation(self) -> Clause:
        """Among the checkpoints that the other conditions leave."""
        read = (self._read_condition(e) for e in self._query.where if e.field == "checkpoint")
        bounds = (each.clause if isinstance(each, SearchClauses) else each for each in read)
        within = sa.and_(self.history.existed, *bounds)
        last = {
            id: select_places(places) if places else episodes.c.phase == "eval"
            for id in self.chosen_runs
            for places in [Evaluations(self._connection, id, within).find_last()]
        }
        if len(last) < 2:
            return sa.or_(sa.false(), *((episodes.c.run_id == id) & last[id] for id in last))
        # SQLite refuses a chain of a thousand ORs.
        return episodes.c.run_id.in_(last) & sa.case(last, value=episodes.c.run_id, else_=False)

    def _is_around(self, place: float) -> Clause:
        """At that checkpoint, or else at the nearest on either side, of each run and task."""
        own, at = (episodes.c.run_id, sa.func.coalesce(episodes.c.task, "")), episodes.c.checkpoint
        among = episodes.c.run_id.in_(self.chosen_runs), self.history.existed, self._counts
        sides = (
            sa.select(*own, nearest).where(*among, ~episodes.c.is_replaced, side)
            for nearest, side in [(sa.func.max(at), at <= place), (sa.func.min(at), at >= place)]
        )
        key = sa.tuple_(*own, at)
        return sa.or_(*(key.in_(each.group_by(*own).correlate(None)) for each in sides))

    def _has_flag(self, field: str, flag: Clause, text: str | None) -> Clause:
        wanted = {"yes": 1.0, "no": 0.0}.get(str(text).lower(), parse_number(text or ""))
        if wanted not in (0, 1):
            raise InputError(f"Write {field}=true or {field}=false.")
        was = WAS.is_not(None)
        return self.history.held(field, *((flag, was) if wanted else (~flag, ~was)))

    def _has_mark(self, field: str, text: str | None) -> Clause:
        if text is None:
            now = ~_exists(tags if field == "tag" else notes, sa.true())
            return self.history.held(field, now, WAS.is_(None))
        if field == "tag":
            return self._is_one_of(field, (text,))
        return self._has_row(notes, mentions(text))

    def _compare_extreme(self, kind: str, name: str, condition: Condition) -> Clause:
        own = self._extreme(kind, name)
        if condition.value is None or not self._reads_library:
            return _compare_number(own, condition)
        meets = _compare_number(signal_extremes.c[kind], condition)
        return self._has_row(signal_extremes, (signal_extremes.c.name == name) & meets)

    def _compare_value(self, name: str, op: str, text: str | None) -> Clause:
        earlier = self.history.number(name)
        if earlier is not None and (text is None or parse_number(text) is not None):
            return _compare_number(earlier, Condition(name, op, text))
        value = episode_values.c
        named = value.name == name
        if text is None:
            return ~_exists(episode_values, named)
        number = parse_number(text)
        if number is None and op != "=":
            raise InputError(f"Cannot read {name}{op}{text[:60]}: {op} needs a number.")
        as_text = named & value.number.is_(None) & (value.text == text)
        if number is None:
            return self._has_row(episode_values, as_text)
        as_number = named & OPERATORS[op](value.number, number)
        # A number may also be stored as text, but asking for either is slower.
        if op == "=" and self._connection.scalar(sa.select(sa.exists().where(as_text))):
            return self._has_row(episode_values, as_number | as_text)
        return self._has_row(episode_values, as_number)


@asked_once
def _list_value_names(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(_VALUE_NAMES))


@asked_once
def _find_ids(connection: sa.Connection, names: tuple[str, ...]) -> list[str]:
    return sorted(set(find_ids(connection, names).values()))


@asked_once
def _has_replaced(connection: sa.Connection, names: tuple[str, ...]) -> bool:
    """In these runs, or else in any."""
    if not names:
        return connection.scalar(_ANY_REPLACED) is not None
    return connection.scalar(_ANY_REPLACED_IN, {"ids": _find_ids(connection, names)}) is not None


def _find_example(connection: sa.Connection, episode_id: str) -> sa.Row[Any]:
    columns = sa.select(*episodes.c["number", "id", "run_id", "env"])
    if (row := connection.execute(columns.where(has_id(episodes, episode_id))).first()) is None:
        raise InputError(f"like takes an episode's id, and there is no {episode_id[:60]!r}.")
    return row


def rank_episodes(run_ids: Collection[str]) -> sa.Subquery:
    """Each episode's `number`, and as `nth` its place among its run's, from 1."""
    row = episodes.alias().c
    nth = sa.func.rank(type_=sa.BigInteger).over(partition_by=row.run_id, order_by=row.created_at)
    own = row.run_id.in_(run_ids), row.parent_id.is_(None)
    return sa.select(row.number, nth.label("nth")).where(*own).subquery()


def contains(column: sa.ColumnElement[Any], text: str) -> Clause:
    """Whether it holds this text, in either case."""
    if text.isascii():
        return column.icontains(text, autoescape=True)
    # SQLite knows the case of ASCII letters only, and so may Postgres.
    spellings = (dict.fromkeys(map(re.escape, (c, c.lower(), c.upper()))) for c in text)
    pattern = "".join(f"(?:{'|'.join(each)})" for each in spellings)
    return column.is_not(None) & column.regexp_match(pattern)


def _exists(table: sa.Table, clause: Clause) -> Clause:
    return sa.exists().where(table.c.episode == episodes.c.number, clause).correlate(episodes)


def _list_on_postgres(
    connection: sa.Connection, matches: sa.Select[int], most: int
) -> Clause | None:
    """The episodes as a constant array, of which the planner knows the size. None for too many."""
    if (connection.dialect.server_version_info or ()) < (14,):  # it would not hash the array
        return None
    found = sa.func.array_agg(matches.limit(most + 1).subquery().c.episode)
    count, text = connection.execute(sa.select(sa.func.count(), sa.cast(found, sa.Text))).one()
    # Sent without a type, since a cast from text is no constant.
    array = sa.cast(sa.literal(text or "{}", sa.types.NullType()), sa.ARRAY(sa.BigInteger))
    return episodes.c.number == sa.any_(array) if count <= most else None


def _compare_number(column: sa.ColumnElement[Any], condition: Condition) -> Clause:
    if condition.value is None:
        return column.is_(None)
    if (number := parse_number(condition.value)) is None:
        raise InputError(f"Cannot read {str(condition)[:100]}: it needs a number.")
    clause: Clause = OPERATORS[condition.op](column, number)
    return clause


def _read(field: str, text: str) -> Any:
    try:
        return FIELDS[field].read(text)
    except ValueError as error:
        raise InputError(f"{text[:60]!r} is no value for {field}. {error}") from None


def _compare_day(column: sa.ColumnElement[Any], op: str, day: date) -> Clause:
    first, last = (datetime.combine(day, at, UTC) for at in (time.min, time.max))
    if op == "=":
        return column.between(first, last)
    clause: Clause = OPERATORS[op](column, first if op in ("<", ">=") else last)
    return clause
