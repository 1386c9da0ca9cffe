"""Values as people type them after a flag or in a spec."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Callable
from typing import Any

from rollreel.errors import InputError

_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "false": False,
    "no": False,
    "off": False,
    "null": None,
    "none": None,
    "~": None,
}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|.""", re.DOTALL)
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parse_value(text: str) -> Any:
    """JSON, a Python literal, yes or no, or else the text itself."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[-+]?[0-9]{1,100}", text):
        return int(text)
    for read in json.loads, _read_python:
        with contextlib.suppress(*_UNREADABLE):
            value = _as_json(read(text))
            # 1e6 is more often meant as a count, and serves as a float too.
            is_count = isinstance(value, float) and value.is_integer() and "." not in text
            return int(value) if is_count and abs(value) < 2**53 else value
    return text


def parse_values(text: str) -> list[Any]:
    """Values between commas, except for the commas in brackets or quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    if depth or not all(map(str.strip, parts)):
        raise InputError(f"Cannot read {text[:80]!r}. Write values between commas, as 1,2,3.")
    return list(map(parse_value, parts))


def parse_pair(text: str, read: Callable[[str], Any] = parse_value) -> tuple[str, Any]:
    name, is_pair, value = text.partition("=")
    if not is_pair or not name.strip():
        raise InputError(f"Cannot read {text[:80]!r}. Write it as NAME=VALUE.")
    return name.strip(), read(value)


def parse_call(text: str) -> tuple[str, dict[str, Any]]:
    """`Name` or `Name(k=v)`, with literal arguments. Nothing is run."""
    name, parenthesis, rest = text.strip().partition("(")
    with contextlib.suppress(*_UNREADABLE):
        call = ast.parse(f"f({rest if parenthesis else ')'}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args and all(each.arg for each in call.keywords):
            return name.strip(), _as_json({k.arg: ast.literal_eval(k.value) for k in call.keywords})
    raise InputError(f"Cannot read {text[:80]!r}. Write it as NAME or NAME(key=value, ...).")


def _read_python(text: str) -> Any:
    # Most of what comes here is no Python, and the compiler warns about some of it.
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))
