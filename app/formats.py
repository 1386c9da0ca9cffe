"""Numbers, times and names as pages show them."""

import json
from datetime import datetime

from rollreel.core.units import MISSING as MISSING
from rollreel.core.units import checkpoint as checkpoint
from rollreel.core.units import counted as counted
from rollreel.core.units import number as number
from rollreel.core.units import percent as percent


def moment(value: datetime) -> str:
    return f"{value:%Y-%m-%d %H:%M} UTC"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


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
