"""The change that a run's page leads with: a fall anywhere on its curve, or else its last step."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rollreel import limits
from rollreel.analysis.falls import Course, find_fall
from rollreel.analysis.rates import MOST_CUT_SHARE
from rollreel.errors import InputError, NotFoundError
from rollreel.library.diffs import Diff, Search, diff_sides
from rollreel.library.library import Library
from rollreel.library.measures import Measure
from rollreel.library.query import Query
from rollreel.library.run_names import map_names
from rollreel.library.samples import Played, read_played
from rollreel.library.selection import Clause
from rollreel.library.sides import explain_empty, read_run, spell_side
from rollreel.library.summaries import list_evaluations, score_selection
from rollreel.library.tables import episodes
from rollreel.library.totals import count_outcomes

_MOST_POINTS = 200
_TRAINING_POINTS, _LEAST_TRAINING_EPISODES = 50, 20


def diff_run(
    library: Library, run: str, where: Sequence[str] = (), measure: str | None = None
) -> Diff:
    name = read_run(library, run, whole=True)
    if found := find_change(library, name, where, measure):
        return found
    query = Query.of(run=name, where=where)
    if not (score := score_selection(library, query)).counts.total:
        raise NotFoundError(explain_empty(library, name, query, score))
    raise InputError(f"The run {run[:60]!r} has no two checkpoints to compare. Name a second run.")


def find_change(
    library: Library, run: str, where: Sequence[str] = (), measure: str | None = None
) -> Diff | None:
    """None for a run without two checkpoints."""
    query = Query.of(run=run, where=where)
    chosen = Measure.read(library, measure, query)
    played, points = _read_curve(library, query, chosen)
    if len(points) < 2:
        return None
    names = map_names(library)

    def diff(*stretches: tuple[int, int]) -> Diff:
        a, b = (spell_side(run, points[i][0], names, points[j][1]) for i, j in stretches)
        return diff_sides(library, a, b, where, measure)

    last = len(points) - 1
    if last == 1:  # there is nothing to search
        return diff((0, 0), (1, 1))
    course, tasks = _as_course(played, points, chosen)
    checkpoints = len({each.checkpoint for each in played})
    if (fall := find_fall(course)) is None:
        step = diff((last - 1, last - 1), (last, last))
        verdict = "no_change" if step.verdict == "regression" else step.verdict
        return dataclasses.replace(step, verdict=verdict, search=Search(checkpoints))
    found = diff(fall.before, fall.after)
    if found.has_rule_conflict and found.verdict != "regression":
        return found
    task = None if fall.task is None else tasks[fall.task]
    back = None if fall.recovered_at is None else points[fall.recovered_at][0]
    search = Search(checkpoints, fall.p_value, task, back)
    return dataclasses.replace(found, verdict="regression", search=search)


def _read_curve(
    library: Library, query: Query, measure: Measure
) -> tuple[list[Played], list[tuple[int, int]]]:
    """The episodes, and each point's first and last checkpoint: evaluations, or else training."""
    only: Clause = episodes.c.checkpoint.is_not(None)
    total = count_outcomes(library, Query(run=query.run)).total
    if excess := total // limits.MAX_SEARCHED_EPISODES:
        # An odd stride, so as not to follow one lane of a vector.
        only &= episodes.c.number % (2 * excess + 1) == 0
    played, _ = read_played(library, query, measure, only, with_details=False)
    evaluations = list_evaluations(library, query, limits.MAX_COMPARED_EPISODES)
    if len(evaluations) > 1:
        wanted = set(evaluations)
        played = [each for each in played if each.checkpoint in wanted]
    checkpoints = np.sort(np.array([each.checkpoint for each in played], np.int64))
    if len(evaluations) > 1:
        distinct = np.unique(checkpoints)
        starts = distinct[:: -(-len(distinct) // _MOST_POINTS)]
    else:
        size = max(len(checkpoints) // _TRAINING_POINTS, _LEAST_TRAINING_EPISODES)
        starts = np.unique(checkpoints[: max(len(checkpoints) - size + 1, 0) : size])
    ends = (
        checkpoints[np.searchsorted(checkpoints, starts[1:]) - 1].tolist()
        + checkpoints[-1:].tolist()
    )
    return played, list(zip(starts.tolist(), ends, strict=False))


def _as_course(
    played: list[Played], points: list[tuple[int, int]], measure: Measure
) -> tuple[Course, list[str | None]]:
    """With the names of its tasks. A task that is played in two environments counts as two."""
    tasks: dict[tuple[str | None, str | None], int] = {}
    task = [tasks.setdefault((each.task, each.env), len(tasks)) for each in played]
    cases: dict[object, int] = {}
    case = [
        -1 if each.seed is None else cases.setdefault((own, each.case), len(cases))
        for own, each in zip(task, played, strict=True)
    ]
    starts = [first for first, _ in points]
    point = np.searchsorted(starts, [each.checkpoint or 0 for each in played], "right") - 1
    outcomes = {"success": 1.0, "failure": 0.0} if measure.is_success else {}
    success = np.array([outcomes.get(each.outcome, np.nan) for each in played])
    value = np.array([each.value for each in played], float) * (-1 if measure.less_is_better else 1)
    # Where many were cut short, those that ended are the short ones, and no fair sample.
    cuts = np.bincount(point, [each.ended == "interrupted" for each in played])
    is_unfair = (cuts > MOST_CUT_SHARE * np.bincount(point))[point]
    success[is_unfair] = value[is_unfair] = np.nan
    raised = np.array([each.ended == "error" for each in played])
    return Course(point, np.array(task), np.array(case), success, value, raised), [
        name for name, _ in tasks
    ]
