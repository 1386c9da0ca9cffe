"""What a summary, a curve or a comparison is of."""

from dataclasses import dataclass
from typing import Any, Self

import sqlalchemy as sa

from rollreel.analysis.rates import Score, Spread
from rollreel.errors import InputError, nearest
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.sums import IS_WHOLE, WHOLE_LENGTH, WHOLE_RETURN
from rollreel.library.tables import episode_values, episodes
from rollreel.library.totals import list_value_names

BUILT_IN = ("success", "return", "length")
_MOST_LISTED = 30


@dataclass(frozen=True)
class Measure:
    name: str = "success"
    """As it is typed, without a leading minus."""
    metric: str | None = None
    less_is_better: bool = False

    @classmethod
    def read(cls, library: Library, text: str | None, query: Query) -> Self:
        """`-NAME` says that less is better. `metrics.NAME` reaches one named like a built-in."""
        text = (text or "success").strip()
        name, is_cost = text.removeprefix("-"), text.startswith("-")
        if text == "-success":
            raise InputError("More success is always better. Write success.")
        if name in BUILT_IN:
            return cls(name, None, is_cost)
        known = _list_metrics(library, query)
        for metric in name, name.removeprefix("metrics."):
            if metric in known:
                return cls(name, metric, is_cost)
        hint = f" Did you mean {near!r}?" if (near := nearest(name, [*BUILT_IN, *known])) else ""
        choices = ", ".join([*BUILT_IN, *known][:_MOST_LISTED])
        raise InputError(f"Unknown measure {name[:60]!r}.{hint} Choose from: {choices}.")

    def __str__(self) -> str:
        return "-" * self.less_is_better + self.name

    @property
    def is_success(self) -> bool:
        return self.name == "success"

    @property
    def value_name(self) -> str:
        """The return stands behind success, for where outcomes are equal or unknown."""
        return "return" if self.is_success else self.name

    @property
    def value(self) -> sa.ColumnElement[Any]:
        """An episode's number. Null if it has none, or was cut short."""
        if self.metric is None:
            return WHOLE_LENGTH if self.name == "length" else WHOLE_RETURN
        row = episode_values.alias().c
        own = (row.episode == episodes.c.number) & (row.name == self.metric)
        number = sa.select(row.number).where(own, row.number.between(-1e100, 1e100))
        return sa.case((IS_WHOLE, number.correlate(episodes).scalar_subquery()))

    def spread_in(self, score: Score) -> Spread | None:
        if self.metric is not None:
            return score.metric
        return score.lengths if self.name == "length" else score.returns


SUCCESS = Measure()


def list_measures(library: Library, query: Query) -> list[str]:
    """The built-in ones, and the metrics of the selection's runs."""
    names = _list_metrics(library, query)
    return [*BUILT_IN, *(f"metrics.{n}" if n in BUILT_IN or n[:1] == "-" else n for n in names)]


def _list_metrics(library: Library, query: Query) -> list[str]:
    """Parameters are among them, except those that only label an episode."""
    labels = ("task", "instruction", "phase", "env_index")
    return [name for name in list_value_names(library, query) if name not in labels]
