"""What a clip's own name says, as openpi, OpenVLA and Habitat write it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rollreel.core.episode import Result
from rollreel.core.values import finite
from rollreel.importers.findings import Found, outcome_in

NAME_RULE = "the file's name"
NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
YES, NO = r"true|yes|1(?:\.0+)?", r"false|no|0(?:\.0+)?"
NOT_NEGATED = r"(?<!(?<![a-z])no[-_ ])(?<!(?<![a-z])no[nt][-_ ])"

_OVERWRITTEN = (
    "openpi overwrites a task's earlier video of the same outcome, "
    "so videos without a number count in no rate."
)
_OPENPI = re.compile(
    rf"rollout(?P<task>_.+?)??_{NOT_NEGATED}(?P<outcome>success|failure)(?:_(?P<repeat>[0-9]+))?"
)
_COUNTER = re.compile(r"_(episode|ep|trial|seed)_?([0-9]+)(?![^_])")
_COPY = re.compile(r"( - Copy| copy(?: [0-9]+)?| \([0-9]+\))+$")
_KEY = r"[A-Za-z_][\w.]*"
_CUT_BY_HABITAT = 251  # characters, so that the suffix still fits
_OUTCOME_KEYS = ("success", "is_success", "outcome")
# Not `reward`, which Habitat's names give for the last step alone.
_WHOLE_FIELDS = {
    "seed": ("seed", 38),
    "checkpoint": ("checkpoint", 18),
    "ckpt": ("checkpoint", 18),
    "length": ("length", 9),
}


def read_outcome(text: str) -> Result | None:
    """Of a word or a flag. A share such as 0.50 is neither."""
    if re.fullmatch(f"{YES}|{NO}", text, re.IGNORECASE):
        return "success" if re.fullmatch(YES, text, re.IGNORECASE) else "failure"
    return outcome_in(text)


def with_name_facts(found: Found) -> Found:
    """Fills what is still empty, for a clip that only its name describes."""
    if found.video != found.source or found.is_window:
        return found
    stem = _COPY.sub("", found.source.stem)
    if pairs := _pairs(stem):
        return _with_pairs(found, pairs.items())
    return _with_openpi_facts(found, match) if (match := _OPENPI.fullmatch(stem)) else found


def _with_openpi_facts(found: Found, match: re.Match[str]) -> Found:
    words = match["task"] or ""
    pairs = [(key if key == "seed" else "episode", n) for key, n in _COUNTER.findall(words)]
    pairs += [("episode", match["repeat"])] if match["repeat"] else []
    if (task := _COUNTER.sub("", words)[1:]) and not task.isdigit():
        # 49 successes and one failure leave one video of each.
        if not (pairs or found.seed is not None or found.params.keys() & {"episode", "trial"}):
            found = replace(found, is_extra=True, warnings=(*found.warnings, _OVERWRITTEN))
        pairs.append(("task", task))
    return _with_pairs(found, [*pairs, ("outcome", match["outcome"])])


def _with_pairs(found: Found, pairs: Iterable[tuple[str, str]]) -> Found:
    for key, text in pairs:
        found = replace(found, **_changes(found, key, text))
    return found


def _pairs(stem: str) -> dict[str, str]:
    """Without a key that has two values, as the ends of `success` and `oracle-success` do."""
    parts = re.split("--" if re.search(f"--{_KEY}=", stem) else f"-(?={_KEY}=)", stem)
    if len(stem) >= _CUT_BY_HABITAT:
        parts.pop()
    matches = (re.fullmatch(f"({_KEY})=([^=]+)", part) for part in parts)
    pairs = [(match[1].lower(), match[2]) for match in matches if match]
    return {key: text for key, text in pairs if all(k != key or t == text for k, t in pairs)}


def _changes(found: Found, key: str, text: str) -> dict[str, Any]:
    is_number = bool(re.fullmatch(NUMBER, text))
    field, digits = _WHOLE_FIELDS.get(key, ("", 0))
    if key in found.params | found.metrics:
        return {}
    if key in _OUTCOME_KEYS and (outcome := read_outcome(text)):
        return {"outcome": outcome, "rule": NAME_RULE} if found.outcome == "unknown" else {}
    if key in ("task", "env"):
        return {key: getattr(found, key) or text}
    if key == "return" and is_number:
        return {"return_": float(text)} if found.return_ is None else {}
    if text.isascii() and text.isdigit() and len(text) <= digits:
        return {field: int(text)} if getattr(found, field) is None else {}
    if is_number or re.fullmatch(r"-?(nan|inf)", text):
        return {"metrics": found.metrics | {key: finite(float(text))}}
    return {"params": found.params | {key: text}}
