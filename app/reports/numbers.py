"""A figure's frozen numbers as words and charts, for HTML and Markdown alike."""

from rollreel.app import formats
from rollreel.app.charts.curves import RATE, RETURN, Curve, draw_curve
from rollreel.app.reports.figures import Figure
from rollreel.library.curves import Point
from rollreel.library.query import Query
from rollreel.library.scores import Score

HEADINGS = ("Success (95% interval)", "Episodes", "Return")


def spell_score(score: Score) -> tuple[str, str, str]:
    """The cells under HEADINGS."""
    counts, returns = score.counts, score.returns
    rate = mean = formats.MISSING
    if counts.rate is not None and counts.interval:
        rate = "{} ({} to {})".format(*map(formats.percent, (counts.rate, *counts.interval)))
    if returns:
        mean = f"{formats.number(returns.mean)} ± {formats.number(returns.std)}"
    unknown = f" ({counts.unknown:,} unknown)" if counts.unknown else ""
    return rate, f"{counts.total:,}{unknown}", mean


def draw_curves(figure: Figure) -> list[Curve]:
    if not (course := figure.course):
        return []
    runs = {
        run: [Point(each.first, each.last, each.score, Query()) for each in stretches]
        for run, stretches in course.runs.items()
    }
    curves = (draw_curve(each, runs, course.axis, course.smooth) for each in (RATE, RETURN))
    return [curve for curve in curves if curve]
