"""`--pattern`: fields in the names of videos, as in `seed{seed}_ret{return}`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from rollreel.errors import InputError
from rollreel.importers.findings import OUTCOME_WORDS, Found, is_video
from rollreel.importers.names import NAME_RULE, NO, NOT_NEGATED, NUMBER, YES, read_outcome

_EXAMPLE = "Write one such as 'seed{seed}_ret{return}'."
_WHOLE = r"[0-9]{1,39}"
_TEXT = r"[^/]+?"
_SHAPES = {"seed": _WHOLE, "checkpoint": _WHOLE, "length": _WHOLE, "return": NUMBER}
_ALIASES = {"reward": "return", "success": "outcome", "is_success": "outcome"}
_OUTCOME_WORDS = "|".join(" ".join(OUTCOME_WORDS.values()).split())
_OUTCOME = rf"(?<![a-z0-9.]){NOT_NEGATED}(?:{_OUTCOME_WORDS}|{YES}|{NO})(?![a-z0-9]|\.[0-9])"
_MAX_WILDCARDS = 6  # each one multiplies the ways to try a name that does not fit


class Pattern:
    """Matches the end of a video's path, with or without its suffix. `*` is any part of a name."""

    def __init__(self, text: str) -> None:
        self._names: list[str] = []
        parts = re.split(r"(\{[^{}]*\}|\*+)", text.replace("\\", "/"))
        regex = "".join(map(self._translate, parts))
        if not self._names:
            raise InputError(f"The pattern {text!r} has no field. {_EXAMPLE}")
        if regex.count("[^/]") > _MAX_WILDCARDS:
            raise InputError(f"A pattern has at most {_MAX_WILDCARDS} stars and fields of text.")
        # Text takes as little as it can, so a known outcome must first show where a task ends.
        exact = regex.replace(f"(?P<outcome>{_TEXT})", f"(?P<outcome>{_OUTCOME})")
        self._regexes = [re.compile(each, re.IGNORECASE) for each in dict.fromkeys([exact, regex])]
        self.reads_outcome = "outcome" in self._names
        self._depth = "".join(parts).count("/") + 1
        self._has_suffix = is_video(Path(parts[-1] and f"name{parts[-1]}"))

    def fill(self, found: Found) -> Found | None:
        """With the fields that it left empty; None if its video's name does not fit."""
        assert found.video
        path = found.video if self._has_suffix else found.video.with_suffix("")
        end = "/".join(path.parts[-self._depth :])
        if not (match := next(filter(None, (each.fullmatch(end) for each in self._regexes)), None)):
            return None
        for name, text in zip(self._names, match.groups(), strict=True):
            found = replace(found, **_changes(found, name, text))
        return found

    def _translate(self, part: str) -> str:
        if part.startswith("*"):
            return "[^/]*?"
        if not re.fullmatch(r"\{[^{}]*\}", part):
            if "{" in part or "}" in part:
                raise InputError(f"The pattern has a brace without its partner. {_EXAMPLE}")
            return re.escape(part)
        name = part[1:-1].strip()
        if not re.fullmatch(r"[^\W\d][\w.-]*", name):
            raise InputError(f"{part} in the pattern is not the name of a field. {_EXAMPLE}")
        name = _ALIASES.get(name.lower(), name.lower() if name.lower() in _SHAPES else name)
        if name in self._names:
            raise InputError(f"The pattern has the field {name!r} twice.")
        self._names.append(name)
        return f"(?P<outcome>{_TEXT})" if name == "outcome" else f"({_SHAPES.get(name, _TEXT)})"


def _changes(found: Found, name: str, text: str) -> dict[str, Any]:
    if name == "outcome":
        outcome = read_outcome(text)
        if found.outcome != "unknown":
            return {}
        if outcome:
            return {"outcome": outcome, "rule": NAME_RULE}
        return {"reason": found.reason or text}
    if name == "return":
        return {"return_": float(text)} if found.return_ is None else {}
    if name == "run":  # where only names describe a clip, its run was a guess from its folder
        return {name: text} if found.run is None or found.source == found.video else {}
    if name in (*_SHAPES, "env", "reason"):
        value = int(text) if name in _SHAPES else text
        return {name: value} if getattr(found, name) is None else {}
    return {"params": {name: _as_parameter(text)} | found.params}


def _as_parameter(text: str) -> int | float | str:
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(NUMBER, text) else text
