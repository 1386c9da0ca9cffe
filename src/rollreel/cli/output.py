"""Results go to stdout, and the rest to stderr. Users' text stays text; logs hold no secrets."""

import contextlib
import io
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rollreel.core.redaction import HIDDEN, redact_text

stdout = Console(highlight=False, markup=False, emoji=False)
stderr = Console(highlight=False, markup=False, emoji=False, stderr=True)

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUTCOMES = {"success": ("✓", "green"), "failure": ("✕", "red"), "unknown": ("?", "dim")}

_VARIABLES = ("ROLLREEL_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def use_utf8() -> None:
    """Files and pipes are UTF-8 in any locale. A terminal shows what its encoding can."""
    for stream in sys.stdin, sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would turn CSV's \r\n into \r\r\n.
        errors = "replace" if sys.stdout.isatty() else sys.stdout.errors
        sys.stdout.reconfigure(errors=errors, newline="\n")


def say(message: str, style: str = "") -> None:
    stderr.print(plain(message, style), soft_wrap=True)


def show(result: str) -> None:
    stdout.print(plain(result), soft_wrap=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that ends in `>` is aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        side = "right" if header.endswith(">") else "left"
        table.add_column(header.removesuffix(">"), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(_spell(cell)) for cell in row))
    # Nothing is folded on the way to a file or a pipe.
    (stdout if stdout.is_terminal else Console(width=10_000)).print(table)


def plain(text: str, style: str = "") -> Text:
    """Without the control characters that would let a name steer the terminal."""
    return Text(_CONTROLS.sub("\ufffd", text), style)


def outcome_text(outcome: str) -> Text:
    symbol, style = _OUTCOMES[outcome]
    return Text(f"{symbol} {outcome}", style)


def number(value: float) -> str:
    return f"{value:,.1f}" if 10 <= abs(value) < 1e9 else f"{value:.3g}"


def _spell(cell: object) -> str:
    return "–" if cell is None else number(cell) if isinstance(cell, float) else str(cell)


def redact(text: str) -> str:
    for name in _VARIABLES:
        # Hiding a short one would garble every word that holds it, and so give it away.
        if len(value := os.environ.get(name, "")) >= 8:
            text = text.replace(value, HIDDEN)
    return redact_text(text)


def start_logging() -> None:
    logging.basicConfig(format="%(message)s")
    logging.setLogRecordFactory(_redacted_record)


def _redacted_record(*arguments: Any, **options: Any) -> logging.LogRecord:
    record = logging.LogRecord(*arguments, **options)
    # A message that cannot be formatted is left for its handler to report.
    with contextlib.suppress(TypeError, ValueError, KeyError):
        if (hidden := redact(message := record.getMessage())) != message:
            record.msg, record.args = hidden, ()
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_text = redact("".join(traceback.format_exception(error)).rstrip())
    return record
