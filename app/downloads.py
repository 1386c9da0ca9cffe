"""Charts and tables as files: SVG and CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote

from fastapi import Response

from rollreel.app.charts import Bars, Curve
from rollreel.app.reports.markup import escape
from rollreel.app.templating import render_text
from rollreel.core import units
from rollreel.errors import NotFoundError
from rollreel.library.records import as_csv_line
from rollreel.library.stats.experiments import Experiment
from rollreel.library.stats.verdicts import spell_level

ChartFormat = Literal["svg", "csv"]
TableFormat = Literal["md", "tex", "csv"]
Table = Sequence[Sequence[str]]
"""Its headings, and then its rows."""

_TYPES = {"svg": "image/svg+xml", "csv": "text/csv", "md": "text/markdown", "tex": "text/x-tex"}
_LEGEND_WIDTH, _LETTER_WIDTH, _LONGEST_NAME = 410, 6.4, 60
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "…": r"\dots{}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
}
# Settings go by these, which pdfLaTeX refuses in text.
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi "
    "pi rho sigma tau upsilon varphi chi psi omega epsilon phi Gamma Delta Theta Lambda Sigma Phi"
)
_LATEX |= {
    letter: f"$\\{name}$"
    for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωϵϕΓΔΘΛΣΦ", _GREEK.split(), strict=True)
}


class LegendEntry(NamedTuple):
    text: str
    x: int
    row: int


def send_chart(chart: Curve | Bars | None, name: str, format: ChartFormat) -> Response:
    if chart is None:
        raise NotFoundError("There is no such chart. Its page links to those that there are.")
    text = write_svg(chart) if format == "svg" else write_csv(chart.table)
    return _send(text, f"{name} {chart.title}", format)


def send_table(
    table: Table, name: str, format: TableFormat, numbers: Sequence[Sequence[object]] = ()
) -> Response:
    """The CSV has the unrounded `numbers`, if there are any."""
    if format == "csv":
        return _send(write_csv(numbers or table), name, format)
    return _send((write_markdown if format == "md" else write_latex)(table) + "\n", name, format)


def write_svg(chart: Curve | Bars) -> str:
    parts = chart.layers if isinstance(chart, Bars) else chart.series
    legend, x, row = [], 0, 0
    for part in parts:
        text = (
            part.name if len(part.name) <= _LONGEST_NAME else f"{part.name[:30]}…{part.name[-29:]}"
        )
        width = round(36 + _LETTER_WIDTH * len(text))
        if x and x + width > _LEGEND_WIDTH:
            x, row = 0, row + 1
        legend.append(LegendEntry(text, x, row))
        x += width
    return _CONTROL.sub(
        "\ufffd", render_text("charts/file.svg", chart=chart, legend=legend).lstrip()
    )


def write_csv(rows: Sequence[Sequence[object]]) -> str:
    return "".join(as_csv_line(list(row)) for row in rows)


def write_markdown(table: Table) -> str:
    headings, *rows = ([escape(cell) for cell in row] for row in table)
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])


def write_latex(table: Table) -> str:
    """It needs the package booktabs."""
    marks = str.maketrans(_LATEX)
    headings, *rows = (
        " & ".join(" ".join(_CONTROL.sub(" ", cell).split()).translate(marks) for cell in row)
        + r" \\"
        for row in table
    )
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    return "\n".join(
        [opening, r"\toprule", headings, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    )


def describe_table(experiment: Experiment) -> str:
    name = experiment.measure.name
    what = {"success": "Success rate", "return": "Return", "length": "Length"}.get(name, name)
    when = "at each run's last evaluation" if experiment.groups[0].is_evaluated else "of whole runs"
    return f"{what} {when}, with its 95% interval over runs"


def tabulate_groups(experiment: Experiment) -> list[list[str]]:
    """A cell says how many runs it has, where those are not all of its group's."""
    groups, is_share = experiment.groups, experiment.measure.is_success
    table = [["Task", *(f"{g.label} ({units.counted(len(g.members), 'run')})" for g in groups)]]
    for row in [*experiment.rows, *filter(None, [experiment.overall])]:
        table.append([row.title])
        for group, (level, _) in zip(groups, row.cells, strict=True):
            is_part = level and level.runs < len(group.members)
            size = f", {units.counted(level.runs, 'run')}" if level and is_part else ""
            table[-1].append(spell_level(level, is_share) + size)
    return table


def list_group_numbers(experiment: Experiment) -> list[list[object]]:
    rows: list[list[object]] = [["task", "group", "runs", experiment.measure.name, "low", "high"]]
    for row in [*experiment.rows, *filter(None, [experiment.overall])]:
        for group, (level, _) in zip(experiment.groups, row.cells, strict=True):
            if level:
                ends = level.interval or (None, None)
                rows.append([row.title, group.label, level.runs, level.value, *ends])
    return rows


def _send(text: str, name: str, format: str) -> Response:
    stem = "-".join(re.findall(r"\w+", name.lower()))[:80]
    disposition = f"attachment; filename*=utf-8''{quote(stem)}.{format}"
    return Response(text, media_type=_TYPES[format], headers={"Content-Disposition": disposition})
