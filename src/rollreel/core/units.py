"""Numbers, sizes and ages, as people read and write them."""

import re
from collections.abc import Iterable
from datetime import timedelta

from rollreel.errors import InputError

MISSING = "–"

_MOST_NAMED = 5
_BYTES = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
_BINARY = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_SHORT = {"K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
# No "m", which could mean minutes or months.
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_WORDS = {"hour": 3600, "day": 86400, "week": 7 * 86400}
_LONGEST_AGE = 100 * 365 * 86400


def number(value: float | None) -> str:
    """About four significant digits, and all of a whole number's."""
    if value is None:
        return MISSING
    size = abs(value)
    if size >= 1e12 or (size < 1 and size != 0):
        text = f"{value:.3g}"
    elif size >= 1000 or value == int(value):
        text = f"{round(value):,}"
    else:
        text = f"{value:.1f}" if size >= 10 else f"{value:.2f}"
    return text.replace("-", "−")


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not."""
    rounded = f"{share:.0%}"
    return rounded if share in (0, 1) else {"0%": "<1%", "100%": ">99%"}.get(rounded, rounded)


def checkpoint(value: int | None) -> str:
    """600k or 1.5M where that is exact, since neighbours must stay apart."""
    if value is None:
        return MISSING
    for unit, suffix in (10**6, "M"), (10**3, "k"):
        if unit <= abs(value) < 1000 * unit and value % (unit // 10) == 0:
            return f"{value / unit:g}{suffix}"
    return f"{value:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def name_some(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(name[:80] for name in names[:_MOST_NAMED]) + more


def size(count: int) -> str:
    unit = next((unit for unit, each in _BYTES.items() if count < 999.5 * each), "TB")
    return f"{count / _BYTES[unit]:.3g} {unit}"


def parse_size(text: str) -> int:
    if (count := _parse(text, _BYTES | _BINARY | _SHORT)) is None:
        raise InputError(f"Cannot read the size {text[:60]!r}. Write it as 500MB or 1.5TB.")
    return round(count)


def parse_age(text: str) -> timedelta:
    plurals = {f"{word}s": seconds for word, seconds in _WORDS.items()}
    if (seconds := _parse(text, _SECONDS | _WORDS | plurals)) is None:
        raise InputError(f"Cannot read the age {text[:60]!r}. Write it as 10min, 12h, 30d or 8w.")
    return timedelta(seconds=min(seconds, _LONGEST_AGE))


def _parse(text: str, units: dict[str, int]) -> float | None:
    factors = {unit.lower(): factor for unit, factor in units.items()}
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?)\s*([a-z]+)", text.strip().lower())
    return float(match[1]) * factors[match[2]] if match and match[2] in factors else None
