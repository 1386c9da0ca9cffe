"""All that a run's page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollreel import limits
from rollreel.errors import InputError
from rollreel.library.curves import Axis, Ending, Point, choose_axis, count_endings, trace_curve
from rollreel.library.diffs import Diff, find_latest_change
from rollreel.library.grid import Grid, build_grid
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.run_names import map_names
from rollreel.library.runs import RunConfig, check_runs_exist, get_run_name, list_configs
from rollreel.library.scores import Score, score_selection
from rollreel.library.totals import count_groups


@dataclass(frozen=True)
class Overview:
    id: str
    name: str
    envs: list[str]
    query: Query
    score: Score
    axis: Axis
    curves: dict[str, list[Point]]
    """By the name of the run: this one, then those that are overlaid."""
    endings: list[Ending]
    grid: Grid | None
    change: Diff | None
    configs: list[RunConfig]


def build_overview(
    library: Library, run_id: str, overlay: Sequence[str] = (), env: str = "", page: int = 1
) -> Overview:
    name = get_run_name(library, run_id)
    now = map_names(library)
    names = list(dict.fromkeys([name, *(now.get(each, each) for each in overlay if each)]))
    if len(names) > 1 + limits.MAX_OVERLAID_RUNS:
        raise InputError(f"At most {limits.MAX_OVERLAID_RUNS} other runs can be overlaid.")
    check_runs_exist(library, names)
    queries = {each: Query.of(run=each, env=env) for each in names}
    query = queries[name]
    groups = count_groups(library, Query(run=(name,)), "env")
    envs = [str(group.value) for group in groups if group.value]
    axis = choose_axis(library, list(queries.values()))
    return Overview(
        id=run_id,
        name=name,
        envs=envs,
        query=query,
        score=score_selection(library, query),
        axis=axis,
        curves={run: trace_curve(library, each, axis) for run, each in queries.items()},
        endings=count_endings(library, query, axis),
        grid=build_grid(library, query, page),
        change=find_latest_change(library, name, envs),
        configs=list_configs(library, run_id),
    )
