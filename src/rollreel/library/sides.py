"""One side of a diff, as people type it: `RUN` or `RUN@CHECKPOINT`."""

from collections.abc import Collection
from dataclasses import dataclass

from rollreel.errors import NotFoundError, suggest
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_names import map_names
from rollreel.library.runs import list_run_names
from rollreel.library.scores import Score, list_evaluations, score_selection
from rollreel.library.totals import count_groups

WHOLE_RUN = "all"


@dataclass(frozen=True)
class Side:
    name: str
    """What `read_side` reads back into this side."""
    run: str
    checkpoint: int | None
    score: Score

    @property
    def query(self) -> Query:
        return Query.of(run=self.run, checkpoint=self.checkpoint)


def read_side(library: Library, text: str) -> Side:
    """A bare run stands for its last evaluated checkpoint, or for all of it if it has none."""
    names = map_names(library)
    run, written = _split(text, names)
    checkpoint = _find_checkpoint(library, run, written)
    score = score_selection(library, Query.of(run=run, checkpoint=checkpoint))
    if not score.counts.total:
        raise NotFoundError(f"The run {run[:60]!r} has no episodes yet.")
    whole = f"{run}@{WHOLE_RUN}" if written else run
    name = whole if checkpoint is None else spell_side(run, checkpoint, names)
    return Side(name, run, checkpoint, score)


def spell_side(run: str, checkpoint: int, names: Collection[str]) -> str:
    """A run that is named `a@5` wins that text, so checkpoint 5 of `a` is then `a@05`."""
    written = str(checkpoint)
    while f"{run}@{written}" in names:
        written = "0" + written
    return f"{run}@{written}"


def suggest_sides(library: Library, *typed: str) -> list[str]:
    """Every run, after the evaluated checkpoints of the runs that were typed, or of the newest."""
    names = list(list_run_names(library).values())
    known = map_names(library)
    stems = {known.get(stem) for text in typed for stem in (text, text.rpartition("@")[0])}
    checkpoints = [
        spell_side(run, score.checkpoint or 0, known)
        for run in [name for name in names if name in stems] or names[:3]
        for score in reversed(list_evaluations(library, Query(run=(run,)), 30))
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


def _find_checkpoint(library: Library, run: str, written: str) -> int | None:
    whole = Query(run=(run,))
    if written == WHOLE_RUN:
        return None
    if not written:
        return next((each.checkpoint for each in list_evaluations(library, whole, 1)), None)
    asked = Query.of(run=run, checkpoint=written.replace(",", "").replace("_", "") or written)
    if found := count_groups(library, asked, "checkpoint"):
        return int(str(found[0].value))
    groups = count_groups(library, whole, "checkpoint", 10)
    last = ", ".join(str(group.value) for group in reversed(groups) if group.value is not None)
    hint = f"Its last ones are {last}." if last else "It has none; give its name alone."
    raise NotFoundError(f"The run {run[:60]!r} has no checkpoint {written[:60]}. {hint}")
