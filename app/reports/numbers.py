"""A figure's frozen numbers as words and charts, for HTML and Markdown alike."""

from rollreel.analysis.rates import Score
from rollreel.app import formats
from rollreel.app.charts.curves import RATE, RETURN, Curve, draw_curve, quantity_of
from rollreel.app.reports.figures import Figure
from rollreel.library.curves import Point
from rollreel.library.measures import Measure
from rollreel.library.query import Query

HEADINGS = ("Success (95% interval)", "Episodes", "Return")


def spell_score(score: Score) -> tuple[str, str, str]:
    """The cells under HEADINGS."""
    returns, missing = score.returns, formats.MISSING
    mean = f"{formats.number(returns.mean)} ± {formats.number(returns.std)}" if returns else missing
    gaps = f" ({'; '.join(score.gaps)})" if score.gaps else ""
    return score.spell_rate() if score.interval else missing, f"{score.counts.total:,}{gaps}", mean


def draw_curves(figure: Figure) -> list[Curve]:
    if not (course := figure.course):
        return []
    runs = {
        run: [Point(each.first, each.last, each.score, Query()) for each in stretches]
        for run, stretches in course.runs.items()
    }
    asked = [quantity_of(Measure(course.metric, course.metric))] if course.metric else []
    curves = (draw_curve(each, runs, course.axis, course.smooth) for each in (RATE, RETURN, *asked))
    return [curve for curve in curves if curve]
