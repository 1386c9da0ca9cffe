"""What a run keeps of its steps besides actions and rewards: as asked, and as its rule needs."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rollreel.core.episode import Episode
from rollreel.core.expressions import name_series
from rollreel.core.rules import Rule
from rollreel.core.trace import WRAPPED


class Keeping:
    """`observations` is the option `keep_observations`, and `names` is `observation_names`."""

    def __init__(
        self,
        info_keys: Sequence[str] = (),
        rule: Rule | None = None,
        observations: bool | None = None,
        names: Sequence[str] = (),
    ) -> None:
        self.info_keys, self.names, self.observations = info_keys, list(names), observations
        self.key_ranks: dict[Any, int] = {}
        """The order in which the run first met its observations' keys, which `names` follow."""
        self.named_keys: set[str] = set()
        """The keys of infos that have been kept only because the rule names them."""
        named = [*rule.series, *filter(None, [rule.flag])] if rule else []
        self._words = frozenset[str]().union(*map(_list_words, named))
        self._has_series = bool(rule and rule.series)

    def keeps_all(self, episode: Episode, labels: Mapping[str, Any]) -> bool:
        """As far as can be told before the first observation shows its keys."""
        is_asked = self.observations
        if is_asked is None:
            is_asked = (episode.phase or episode.params.get("phase")) == "eval"
        return is_asked or self.is_named(("obs", WRAPPED, *labels.get("observation", ())))

    def is_named(self, names: Iterable[Any] | None) -> bool:
        """Whether the rule may read any of them. None stands for names that are unknown."""
        if names is None or not self._words:
            return self._has_series
        return any(_list_words(name) <= self._words for name in names)

    def list_signals(self, info: Mapping[str, Any]) -> Sequence[str]:
        """The keys to keep, where the info has them."""
        if not self._has_series:
            return self.info_keys
        named = [key for key in info if key not in self.info_keys and self.is_named([key])]
        self.named_keys.update(map(str, named))
        return [*self.info_keys, *named]


@functools.lru_cache(4096)
def _list_words(name: Any) -> frozenset[str]:
    """A rule is parsed before any name is known, and then `arm/pos.x[1]` falls apart."""
    return frozenset(re.split(r"[./]", re.sub(r"\[\d+\]", "", name_series(str(name)))))
