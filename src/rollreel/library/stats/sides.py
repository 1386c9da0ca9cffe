"""One side of a diff, as people type it, and its episodes as the tests of significance take them.

A side is `RUN`, `RUN@CHECKPOINT` or `RUN@FIRST..LAST`, or one of groups.py's groups.
"""

import functools
import itertools
import json
import operator
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import sqlalchemy as sa

from rollreel.analysis.groups import Level
from rollreel.analysis.rates import Score
from rollreel.analysis.tabulation import Sample
from rollreel.core import units
from rollreel.core.config import names_runs
from rollreel.core.episode import Ended, Result
from rollreel.core.packing import pack
from rollreel.core.parsing import Condition
from rollreel.core.redaction import redact
from rollreel.core.rules import is_rule
from rollreel.core.trace import Trace
from rollreel.errors import NotFoundError, suggest
from rollreel.library.database import in_chunks
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.runs import list_run_names, map_names
from rollreel.library.selection import Clause, Selection
from rollreel.library.stats.summaries import (
    SUCCESS,
    Measure,
    find_last_evaluation,
    list_evaluations,
    narrow_to_counted,
    score_selection,
)
from rollreel.library.stats.totals import count_groups, find_checkpoints
from rollreel.library.tables import episodes, traces

WHOLE_RUN = "all"

Case = tuple[str, str]
"""A seed, and parameters as JSON."""
_FACTS = operator.attrgetter("checkpoint", "task", "env", "seed", "params", "outcome", "value")


@dataclass(frozen=True)
class Side:
    name: str
    """What `read_side` reads back into this side."""
    run: str
    checkpoints: tuple[int, int] | None
    """The first and the last."""
    query: Query
    """Exactly the episodes that count."""
    score: Score
    runs: list[str] | None = None
    """Of a group, whose `run` is its label."""
    level: Level | None = None
    """Of a group, over the tasks that were compared."""

    @property
    def checkpoint(self) -> int | None:
        first, last = self.checkpoints or (None, None)
        return first if first == last else None

    @property
    def place(self) -> str:
        """Its checkpoints, for people."""
        return "–".join(dict.fromkeys(map(units.checkpoint, self.checkpoints or ())))


def read_side(
    library: Library, text: str, where: tuple[Condition, ...] = (), measure: Measure = SUCCESS
) -> Side:
    """A bare run stands for each task's last evaluation, or for all of it if it has none."""
    names = map_names(library)
    run, written = _split(text, names)
    query = Query(run=(run,), where=where)
    name = f"{run}@{WHOLE_RUN}" if written == WHOLE_RUN else run
    if written in ("", WHOLE_RUN):
        query, places = (query, {}) if written else find_last_evaluation(library, query)
        known = [place for place in places.values() if place is not None]
        span = find_checkpoints(library, query) or ((min(known), max(known)) if known else None)
        if span and set(places.values()) == {span[0]}:
            name = spell_side(run, span[0], names)
    else:
        span = _find_span(library, query, written)
        query, name = _within(query, *map(str, span)), spell_side(run, span[0], names, span[1])
    score = score_selection(library, query, measure)
    if not (score.counts.total or score.unsearched):
        raise NotFoundError(explain_empty(library, text if written else run, query, score))
    return Side(name, run, span, narrow_to_counted(query, score), score)


def read_run(library: Library, text: str, *, whole: bool = False) -> str:
    """The present name of a side's run. With `whole`, the text must name nothing more."""
    names = map_names(library)
    run, written = _split(text, names)
    if whole and written:
        raise NotFoundError(f"There is no run {text[:60]!r}. Name a run alone, or two sides.")
    return run


def select_side(text: str, where: Sequence[str]) -> Query:
    """All that a side's verdict may read, as far as its text alone tells."""
    if names_runs(text.partition("=")[0].strip()):
        return Query.of(where=[text, *where])
    return Query.of(run=[text, text.rpartition("@")[0]], where=where)


def spell_side(run: str, first: int, names: Collection[str], last: int | None = None) -> str:
    """A run that is named `a@5` wins that text, so checkpoint 5 of `a` is then `a@05`."""
    written = str(first) if last in (None, first) else f"{first}..{last}"
    while f"{run}@{written}" in names:
        written = "0" + written
    return f"{run}@{written}"


def suggest_sides(library: Library, *typed: str) -> list[str]:
    """Every run, after the evaluated checkpoints of the runs that were typed, or of the newest."""
    names = list(list_run_names(library).values())
    known = map_names(library)
    stems = {known.get(stem) for text in typed for stem in (text, text.rpartition("@")[0])}
    checkpoints = [
        spell_side(run, checkpoint, known)
        for run in [name for name in names if name in stems] or names[:3]
        for checkpoint in reversed(list_evaluations(library, Query(run=(run,)), 30))
    ]
    return checkpoints + names


def _split(text: str, names: dict[str, str]) -> tuple[str, str]:
    if text in names:
        return names[text], ""
    run, _, written = text.rpartition("@")
    if run not in names:
        missing = run or text
        raise NotFoundError(
            f"There is no run {missing[:60]!r}. {suggest(missing, set(names.values()))}"
        )
    return names[run], written.strip()


def _find_span(library: Library, query: Query, written: str) -> tuple[int, int]:
    first, _, last = (written.replace(",", "").replace("_", "") or written).partition("..")
    whole = Query(run=query.run)
    if found := find_checkpoints(library, _within(whole, first or written, last or first)):
        return found
    groups = count_groups(library, whole, "checkpoint", 10)
    known = ", ".join(str(group.value) for group in reversed(groups) if group.value is not None)
    hint = f"Its last ones are {known}." if known else "It has none; give its name alone."
    raise NotFoundError(f"The run {query.run[0][:60]!r} has no checkpoint {written[:60]}. {hint}")


def _within(query: Query, first: str, last: str) -> Query:
    if first == last:
        return query.narrowed("checkpoint", first)
    bounds = Condition("checkpoint", ">=", first), Condition("checkpoint", "<=", last)
    return query.replace(where=(*query.where, *bounds))


def explain_empty(library: Library, name: str, query: Query, score: Score) -> str:
    if score.left_out:
        return (
            f"No episode of {name[:60]!r} counts: {'; '.join(score.gaps)}. "
            "To compare such episodes, add a condition on phase or left_out."
        )
    if not query.where:
        return f"The run {name[:60]!r} has no episodes yet."
    hints = []
    for each in query.where:
        if each.field in ("task", "env") and each.op == "=" and each.value:
            groups = count_groups(library, Query(run=query.run), each.field)
            known = [str(group.value) for group in groups if group.value]
            hints += [suggest(each.value, known)] * (each.value not in known)
    asked = ", ".join(map(str, query.where))[:200]
    return " ".join([f"No episode of {name[:60]!r} meets {asked}.", *hints])


class SampledEpisode(NamedTuple):
    number: int
    checkpoint: int | None
    task: str | None
    env: str | None
    seed: str | None
    params: str
    outcome: Result
    ended: Ended | None
    value: float | None
    id: str = ""
    reason: str | None = None
    rule: str | None = None
    is_window: bool = False
    is_unsearched: bool = False

    @property
    def case(self) -> Case | None:
        return None if self.seed is None else (self.seed, _canonical(self.params))

    def as_sample(self, value: float | None, shared_envs: set[str | None]) -> Sample:
        """Environments that only one side has count as one, as when a task moves to a new one."""
        env = self.env if self.env in shared_envs else None
        params = _canonical(self.params)
        return Sample(self.task, self.seed, self.outcome, value, self.ended, params, env)


Worth = Callable[[SampledEpisode], float | None]
"""How well an episode did, of which more is better. None if that is unknown."""


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    outcome: Result
    reason: str | None
    value: float | None


@dataclass(frozen=True, slots=True)
class Pair:
    """Of a repeated case, `a` and `b` are the episodes that show its change best."""

    seed: str
    task: str | None
    env: str | None
    params: dict[str, Any]
    a: Example
    b: Example

    @property
    def gain(self) -> float | None:
        before, after = self.a.value, self.b.value
        return None if before is None or after is None else after - before


@dataclass(frozen=True)
class Changes:
    shared: int
    """How many cases have a known result on both sides."""
    worse: list[Pair]
    better: list[Pair]
    """Like `worse`, the largest change first, and then by seed."""


def read_played(
    library: Library,
    query: Query,
    measure: Measure,
    only: Clause | None = None,
    *,
    with_details: bool = True,
) -> tuple[list[SampledEpisode], int]:
    """Those that count, and how many were dropped as the same episode again.

    The details are the id, the reason, the rule and whether it is a window."""
    column = episodes.c
    facts = sa.select(
        *column["number", "checkpoint", "task", "env", "seed"],
        sa.cast(column.params, sa.Text),
        *column["outcome", "ended"],
        measure.value,
        *(column["id", "reason", "rule", "is_window"] if with_details else ()),
    )
    with library.database.read() as connection:
        select = facts.where(Selection(connection, query).counted)
        rows = connection.execute(select if only is None else select.where(only)).all()
        played = list(itertools.starmap(SampledEpisode, rows))
        copies = _find_copies(connection, played)
    return [each for each in played if each.number not in copies] if copies else played, len(copies)


def read_unsearched(library: Library, query: Query, only: Clause) -> list[SampledEpisode]:
    """Those that might count. Nothing is told of how they did."""
    facts = sa.select(*episodes.c["number", "checkpoint", "task", "env"])
    with library.database.read() as connection:
        if not (selection := Selection(connection, query)).searches:
            return []
        rows = connection.execute(facts.where(selection.counted_unsearched, only))
        blank = SampledEpisode(0, None, None, None, None, "{}", "unknown", None, None)
        return [blank._replace(**row._asdict(), is_unsearched=True) for row in rows]


def find_shared_envs(a: list[SampledEpisode], b: list[SampledEpisode]) -> set[str | None]:
    return {each.env for each in a} & {each.env for each in b}


def find_conflict(a: set[str | None], b: set[str | None], measure: Measure) -> str | None:
    """Why the outcomes of two sides with these rules do not mean the same."""
    first, second = ({rule for rule in side if is_rule(rule)} for side in (a, b))
    # Which info flag decides can vary between episodes that were recorded alike.
    is_alike = first & second and all(rule.startswith("info[") for rule in first ^ second)
    if not (measure.is_success and first and second) or first == second or is_alike:
        return None
    before, after = (" and ".join(map(repr, sorted(rules)[:3])) for rules in (first, second))
    return (
        f"the sides were judged by different rules, {before} before and {after} after. "
        "Judge both again by one rule, or compare their returns"
    )


def find_changes(a: list[SampledEpisode], b: list[SampledEpisode], worth: Worth) -> Changes:
    envs = find_shared_envs(a, b)
    before, after = _by_case(a, worth, envs), _by_case(b, worth, envs)
    shared = [case for case in before if case in after]
    changes = []
    for case in shared:
        first, second = before[case], after[case]
        if change := _mean(second) - _mean(first):
            old, new = (max(first), min(second)) if change < 0 else (min(first), max(second))
            changes.append((change, _pair(old[1], new[1])))
    changes.sort(key=lambda each: (-abs(each[0]), int(each[1].seed), str(each[1].params)))
    worse = [pair for change, pair in changes if change < 0]
    return Changes(len(shared), worse, [pair for change, pair in changes if change > 0])


def _find_copies(connection: sa.Connection, played: list[SampledEpisode]) -> set[int]:
    """A seed that is played again with the same actions and rewards is no new evidence."""
    seeded = [each for each in played if each.seed is not None]
    sizes = Counter(map(_FACTS, seeded))
    if len(sizes) == len(seeded):
        return set()
    suspects = {each.number: _FACTS(each) for each in seeded if sizes[_FACTS(each)] > 1}
    copies: set[int] = set()
    seen: set[Hashable] = set()
    for numbers in in_chunks(sorted(suspects)):
        stored = sa.select(traces).where(traces.c.episode.in_(numbers)).order_by(traces.c.episode)
        for number, data in connection.execute(stored.execution_options(yield_per=20)):
            if (steps := _checksum_steps(Trace.from_bytes(data))) is not None:
                if (suspects[number], steps) in seen:
                    copies.add(number)
                seen.add((suspects[number], steps))
    return copies


def _checksum_steps(trace: Trace) -> int | None:
    """None without actions, as nothing then shows that two episodes went alike."""
    if isinstance(trace.actions, list) and all(action is None for action in trace.actions):
        return None
    return zlib.crc32(pack([trace.actions, trace.rewards]))


@functools.lru_cache(maxsize=4096)
def _canonical(params: str) -> str:
    """The same text whatever the order of the keys, and for 2 as for 2.0."""
    return json.dumps(json.loads(params, parse_float=_whole_if_exact), sort_keys=True)


def _whole_if_exact(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _by_case(
    played: list[SampledEpisode], worth: Worth, envs: set[str | None]
) -> dict[tuple[str | None, Case], list[tuple[float, SampledEpisode]]]:
    cases = defaultdict(list)
    for each in played:
        if (case := each.case) and (value := worth(each)) is not None:
            cases[each.env if each.env in envs else None, case].append((value, each))
    return cases


def _mean(repeats: list[tuple[float, SampledEpisode]]) -> float:
    return repeats[0][0] if len(repeats) == 1 else fmean(value for value, _ in repeats)


def _pair(a: SampledEpisode, b: SampledEpisode) -> Pair:
    examples = (Example(each.id, each.outcome, each.reason, each.value) for each in (a, b))
    return Pair(str(b.seed), b.task, b.env, redact(json.loads(b.params)), *examples)
