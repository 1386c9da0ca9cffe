"""The first draft of a run's report."""

from dataclasses import dataclass
from urllib.parse import urlencode

from rollreel import limits
from rollreel.analysis.modes import FEWEST_FAILURES
from rollreel.library.library import Library
from rollreel.library.modes import count_failures_by_env, only_failures
from rollreel.library.overviews import build_overview
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id


@dataclass(frozen=True)
class Draft:
    title: str
    text: str


def draft_report(library: Library, run_name: str) -> Draft:
    run = build_overview(library, get_run_id(library, run_name))
    change = "The run has no two checkpoints to compare. Paste a diff's link here."
    if run.change:
        change = "/diff?" + urlencode({"a": run.name})
    blocks = [
        "## Results",
        f"/runs/{run.id}",
        "## Regressions",
        change,
        "## Failure modes",
        *(_link_failures(library, run.query) or ["No episode is known to have failed."]),
    ]
    return Draft(f"Report on {run.name}"[: limits.MAX_NAME_LENGTH], "\n\n".join(blocks))


def _link_failures(library: Library, query: Query) -> list[str]:
    """Each environment's modes or, where they are too few to group, its failures."""
    envs = count_failures_by_env(library, query)
    links = []
    for each in envs:
        own = query.narrowed("env", each.env) if len(envs) > 1 else query
        is_many = each.failures >= FEWEST_FAILURES
        links.append(f"/modes?{own}" if is_many else f"/?{only_failures(own)}")
    return links
