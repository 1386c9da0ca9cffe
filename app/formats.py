"""Numbers, times and names as pages show them."""

import json
from datetime import datetime

MISSING = "–"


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


def checkpoint(value: int | None) -> str:
    """600k or 1.5M where that is exact, since neighbours must stay apart."""
    if value is None:
        return MISSING
    for unit, suffix in (10**6, "M"), (10**3, "k"):
        if unit <= abs(value) < 1000 * unit and value % (unit // 10) == 0:
            return f"{value / unit:g}{suffix}"
    return f"{value:,}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not."""
    rounded = f"{share:.0%}"
    return rounded if share in (0, 1) else {"0%": "<1%", "100%": ">99%"}.get(rounded, rounded)


def moment(value: datetime) -> str:
    return f"{value:%Y-%m-%d %H:%M} UTC"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def last_line(text: str) -> str:
    """Where a traceback names its error."""
    return text.strip().rpartition("\n")[2][:300]


def plain(value: object) -> str:
    """A parameter of any JSON type."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def facet_value(value: str | int | None, facet: str) -> str:
    text = str(value)
    is_number = text.isascii() and text.isdigit() and len(text) < 19
    return checkpoint(int(text)) if facet == "checkpoint" and is_number else text
