"""Logs that hold no secrets, whichever library writes them."""

import contextlib
import logging
import os
import traceback
from typing import Any

from rollreel.episodes.redaction import HIDDEN, redact_text

_VARIABLES = ("ROLLREEL_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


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
