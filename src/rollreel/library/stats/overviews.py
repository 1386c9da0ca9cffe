"""All that a run's page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollreel import limits
from rollreel.analysis.rates import Score
from rollreel.core.episode import PHASES
from rollreel.core.parsing import Condition
from rollreel.errors import InputError, suggest
from rollreel.library.evaluations import spell_places
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.runs import RunConfig, check_runs_exist, get_run_name, list_configs, map_names
from rollreel.library.stats.curves import (
    Axis,
    EndingCounts,
    Grid,
    Point,
    build_grid,
    count_endings,
    trace_curve,
    trace_runs,
)
from rollreel.library.stats.diffs import Diff, find_change
from rollreel.library.stats.summaries import (
    Measure,
    Scored,
    find_last_evaluation,
    narrow_to_counted,
    score_groups,
    score_selection,
)
from rollreel.library.stats.totals import count_groups

MAX_DRAWN_TASKS = 24


@dataclass(frozen=True)
class Choice:
    """What a run page's address asks for."""

    overlay: tuple[str, ...] = ()
    env: str = ""
    task: str = ""
    phase: str = ""
    """`train` stands for all that is no evaluation."""
    measure: str = ""
    by: str = ""
    page: int = 1

    @property
    def conditions(self) -> tuple[Condition, ...]:
        if self.phase not in ("", *PHASES):
            raise InputError(
                f"There is no phase {self.phase[:60]!r}. {suggest(self.phase, PHASES)}"
            )
        given = [Condition(name, "=", v) for name in ("env", "task") if (v := getattr(self, name))]
        phase = Condition("phase", "=" if self.phase == "eval" else "!=", "eval")
        return (*given, *[phase] * bool(self.phase))


@dataclass(frozen=True)
class Overview:
    id: str
    name: str
    envs: list[str]
    tasks: list[str]
    has_both_phases: bool
    measure: Measure
    query: Query
    """Exactly the episodes that count."""
    score: Score
    evaluated: str
    """The checkpoint of its last evaluation, for people."""
    last: Query
    """The episodes behind `result`."""
    result: Score
    """Of each task's last evaluation, or else of the whole run."""
    task_results: list[Scored]
    """The same for each task, where there are several."""
    is_fixed: bool
    """It is one policy's evaluation, which has no curve."""
    axis: Axis
    curves: dict[str, list[Point]]
    """By the name of the run: this one, then those that are overlaid."""
    task_curves: dict[str, dict[str, list[Point]]]
    """The same for each task, if that was asked for."""
    endings: list[EndingCounts]
    grid: Grid | None
    change: Diff | None
    configs: list[RunConfig]

    @property
    def has_curves(self) -> bool:
        """Whether there is a curve to draw: its own, or that of a run that is overlaid."""
        return not self.is_fixed or len(self.curves) > 1


def build_overview(library: Library, run_id: str, choice: Choice = Choice()) -> Overview:
    name = get_run_name(library, run_id)
    if choice.by not in ("", "task"):
        raise InputError(f"Curves can be drawn by task, and not by {choice.by[:60]!r}.")
    names = _name_runs(library, name, choice.overlay)
    measure = Measure.read(library, choice.measure, Query(run=tuple(names)))
    where = tuple(each for each in choice.conditions if each.field == "phase")
    asked = {
        run: Query.of(run=run, env=choice.env, task=choice.task).replace(where=where)
        for run in names
    }
    scores = {run: score_selection(library, query) for run, query in asked.items()}
    queries = {run: narrow_to_counted(asked[run], scores[run]) for run in names}
    query = queries[name]
    envs, tasks, phases = (_list_values(library, name, each) for each in ("env", "task", "phase"))
    axis, curves, fixed = trace_runs(library, queries, measure)
    last, places = find_last_evaluation(library, asked[name])
    has_tasks = len(tasks) > 1 and not choice.task
    drawn = sorted(filter(None, tasks))[:MAX_DRAWN_TASKS] if has_tasks and choice.by else []
    by_task = score_groups(library, last, ["task"], measure) if has_tasks else []
    is_exact = axis == Axis("checkpoint", 1) and name not in fixed
    known = {point.first: point.score for point in curves[name] if is_exact}
    return Overview(
        id=run_id,
        name=name,
        envs=list(filter(None, envs)),
        tasks=sorted(filter(None, tasks)),
        has_both_phases="eval" in phases and len(phases) > 1,
        measure=measure,
        query=query,
        score=scores[name],
        evaluated=spell_places(places),
        last=narrow_to_counted(last, scores[name]),
        result=score_selection(library, last, measure),
        task_results=sorted(by_task, key=lambda each: each.score.interval or (2, 2)),
        is_fixed=name in fixed,
        axis=axis,
        curves=curves,
        task_curves={
            task: {
                run: trace_curve(library, own.narrowed("task", task), axis, measure)
                for run, own in queries.items()
                if run not in fixed
            }
            for task in drawn
        },
        endings=count_endings(library, query, Axis.whole(scores[name]) if name in fixed else axis),
        grid=build_grid(library, query, choice.page, known),
        change=find_change(library, name, list(map(str, choice.conditions))),
        configs=list_configs(library, run_id),
    )


def _name_runs(library: Library, name: str, overlay: Sequence[str]) -> list[str]:
    now = map_names(library)
    names = list(dict.fromkeys([name, *(now.get(each, each) for each in overlay if each)]))
    if len(names) > 1 + limits.MAX_OVERLAID_RUNS:
        raise InputError(f"At most {limits.MAX_OVERLAID_RUNS} other runs can be overlaid.")
    check_runs_exist(library, names)
    return names


def _list_values(library: Library, run: str, field: str) -> list[str]:
    groups = count_groups(library, Query(run=(run,)), field, limits.MAX_PAGE_SIZE)
    return [str(group.value or "") for group in groups]
