"""Numbers as people read them, on pages and in captions."""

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
