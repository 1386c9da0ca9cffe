"""Summaries and comparisons from Python."""

from collections.abc import Iterable

from rollreel.finding import Values
from rollreel.library.diff_results import DiffResult
from rollreel.library.query import Query
from rollreel.library.summaries import Group
from rollreel.remote.reader import open_reader

Texts = str | Iterable[str] | None


def summarise(*, by: Texts = None, measure: str = "success", **selection: Values) -> list[Group]:
    """A success rate or a mean for each group of episodes. It selects as `find_episodes` does."""
    return open_reader().summarise(Query.of(**selection), _as_list(by), measure).groups


def compare(
    a: str, b: str | None = None, *, where: Texts = None, measure: str = "success"
) -> DiffResult:
    """Whether side `b` is worse than side `a`. A run alone is searched for a fall."""
    return DiffResult.of(open_reader().diff(a, b, _as_list(where), measure))


def _as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())
