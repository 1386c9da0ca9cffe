"""One side of a diff, as people type it: `RUN`, `RUN@CHECKPOINT` or `RUN@FIRST..LAST`."""

from collections.abc import Collection
from dataclasses import dataclass

from rollreel.analysis.rates import Score
from rollreel.core import units
from rollreel.core.parsing import Condition
from rollreel.errors import NotFoundError, suggest
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.runs import list_run_names, map_names
from rollreel.library.stats.summaries import (
    SUCCESS,
    Measure,
    find_last_evaluation,
    list_evaluations,
    narrow_to_counted,
    score_selection,
)
from rollreel.library.stats.totals import count_groups, find_checkpoints

WHOLE_RUN = "all"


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
        span = find_checkpoints(library, query)
        if span and set(places.values()) == {span[0]}:
            name = spell_side(run, span[0], names)
    else:
        span = _find_span(library, query, written)
        query, name = _within(query, *map(str, span)), spell_side(run, span[0], names, span[1])
    score = score_selection(library, query, measure)
    if not score.counts.total:
        raise NotFoundError(explain_empty(library, text if written else run, query, score))
    return Side(name, run, span, narrow_to_counted(query, score), score)


def read_run(library: Library, text: str, *, whole: bool = False) -> str:
    """The present name of a side's run. With `whole`, the text must name nothing more."""
    names = map_names(library)
    run, written = _split(text, names)
    if whole and written:
        raise NotFoundError(f"There is no run {text[:60]!r}. Name a run alone, or two sides.")
    return run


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
