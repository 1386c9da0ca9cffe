"""A run's config as flat values, by which runs are filtered, sorted and grouped.

Two values are equal if their texts are, so `3`, `3.0` and `"3"` are one setting. A run that was
started with several values of a key has none of them, but the text `mixed: 0.01, 0.1`.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from rollreel import limits
from rollreel.core.redaction import redact
from rollreel.core.values import clean_text

GROUP, PREFIX = "group", "config."
MIXED = "mixed: "
# YAML 1.1 reads 1e-3 as text. Longer forms could be commit hashes.
_EXPONENT = re.compile(r"-?[0-9]{1,3}(\.[0-9]{0,15})?e[-+]?[0-9]{1,2}", re.IGNORECASE)
_DECIMAL = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")


class RunValue(NamedTuple):
    text: str | None
    number: float | None = None

    @property
    def plain(self) -> str | int | float:
        if self.number is None or self.text is None:
            return self.text or ""
        return int(self.text) if self.text.lstrip("-").isdigit() else self.number

    @classmethod
    def of(cls, value: Any) -> "RunValue":
        if isinstance(value, str) and _is_numeral(value):
            value = int(value) if value.lstrip("-").isdigit() else float(value)
        if value is None:
            return cls(None)
        if type(value) in (int, float) and abs(value) < 1e300:
            return cls(shorten(_spell(value)), float(value))
        text = value if isinstance(value, str) else _as_text(value)
        return cls(shorten(text))


def names_runs(field: str) -> bool:
    return field == GROUP or field.startswith(PREFIX)


def flatten(config: Mapping[str, Any], *, is_job: bool = False) -> dict[str, RunValue]:
    """By names such as `config.optimizer.lr`. A list is one value, and no secret is kept."""
    kept = redact({key: config[key] for key in config if not (is_job and key == "run")})
    return {shorten(PREFIX + name): RunValue.of(value) for name, value in _leaves(kept)}


def find_mixed(configs: Iterable[Mapping[str, Any]], *, is_job: bool) -> dict[str, RunValue]:
    """The keys on which one run's configs disagree. No episode tells which of them it had."""
    flat = [flatten(config, is_job=is_job) for config in configs]
    # A spec leaves out its defaults, and a trainer's config may be partial.
    default, mixed = RunValue("default"), {}
    for name in {name for own in flat for name in own}:
        values = {own.get(name, default) for own in flat if is_job or name in own}
        if len(values) > 1:
            texts = ("null" if e.text is None else e.text for e in sorted(values, key=order_value))
            mixed[name] = RunValue(shorten(MIXED + ", ".join(texts)))
    return mixed


def order_value(value: RunValue) -> tuple[bool, bool, float, str]:
    """Numbers, then texts, then none."""
    return value.text is None, value.number is None, value.number or 0, value.text or ""


def is_job_spec(config: Mapping[str, Any], provenance: Mapping[str, Any]) -> bool:
    """A job stores its spec as a config too, and only a trainer says which Python it is."""
    return "run" in config and "python" not in provenance


def shorten(text: str) -> str:
    """Short enough for an index and an address. The checksum keeps long texts apart."""
    text = clean_text(text, len(text) + 1)
    if len(text) <= limits.MAX_CONFIG_TEXT:
        return text
    return f"{text[: limits.MAX_CONFIG_TEXT - 10]}… {zlib.crc32(text.encode()):08x}"


def _leaves(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from ((f"{key}.{name}", leaf) for name, leaf in _leaves(value))
        else:
            yield str(key), value


def _is_numeral(text: str) -> bool:
    """Not `007` or `1.10`, which say more than their number."""
    if _DECIMAL.fullmatch(text):
        shortest = repr(float(text))
        plain = _spell(float(text) if "." in text else int(text))
        return text in (plain, shortest, f"{Decimal(shortest):f}")
    return bool(_EXPONENT.fullmatch(text))


def _spell(number: float) -> str:
    return str(int(number)) if number == int(number) and abs(number) < 1e16 else repr(number)


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
