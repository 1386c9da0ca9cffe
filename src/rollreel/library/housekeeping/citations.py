"""The episodes that reports show. Saving a report pins them, but a pin can be taken off."""

from collections import defaultdict
from collections.abc import Iterator

import sqlalchemy as sa

from rollreel.episodes.ids import ID_PATTERN
from rollreel.library.tables import report_versions


def find_citations(connection: sa.Connection) -> dict[str, set[str]]:
    """By an episode's id, the reports that show it in any of their versions."""
    cited = defaultdict(set)
    for report, figures in connection.execute(sa.select(*report_versions.c["report", "citations"])):
        for episode in _list_ids(figures):
            cited[episode].add(report)
    return dict(cited)


def _list_ids(value: object) -> Iterator[str]:
    if isinstance(value, str) and ID_PATTERN.fullmatch(value):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _list_ids(each)
