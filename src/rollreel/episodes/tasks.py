"""What an episode was asked to do, and whether it was training or an evaluation."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.episodes.episode import PHASES, Phase
from rollreel.episodes.values import UNSTORABLE, clean_text
from rollreel.errors import InputError

INSTRUCTION_KEYS = ("instruction", "language_instruction", "mission")
"""Of an observation or an info."""


def check_task(task: object) -> str | None:
    """A whole number serves as a label too."""
    is_number = isinstance(task, Integral) and not isinstance(task, bool)
    return _check_text("task", str(task) if is_number else task, limits.MAX_NAME_LENGTH, "lift")


def check_instruction(text: object) -> str | None:
    return _check_text("instruction", text, limits.MAX_INSTRUCTION, "pick up the bowl")


def check_phase(phase: object) -> Phase | None:
    if phase is None or (isinstance(phase, str) and phase in PHASES):
        return phase
    raise InputError(f"phase must be 'train' or 'eval'; got {phase!r:.80}.")


def find_instruction(*sources: object) -> str | None:
    """The first that these observations and infos hold as text."""
    for source in sources:
        if source is None or type(source) is np.ndarray or not isinstance(source, Mapping):
            continue
        for key in INSTRUCTION_KEYS:
            if key in source and (text := _as_text(source[key]).strip()):
                return clean_text(text, limits.MAX_INSTRUCTION)
    return None


def read_task_facts(params: Mapping[str, Any]) -> dict[str, str]:
    """The task, instruction and phase that parameters of those names give."""
    facts = {}
    for name, length in ("task", limits.MAX_NAME_LENGTH), ("instruction", limits.MAX_INSTRUCTION):
        if isinstance(value := params.get(name), bool):  # how it was spelled is lost
            continue
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, str | int | float) and (text := clean_text(value, length).strip()):
            facts[name] = text
    if (phase := params.get("phase")) in PHASES:
        facts["phase"] = phase
    return facts


def _check_text(name: str, text: object, length: int, example: str) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str) or not text.strip() or UNSTORABLE.search(text):
        raise InputError(f"{name} must be text, such as {example!r}; got {text!r:.80}.")
    if len(text) > length:
        raise InputError(f"{name} has {len(text):,} characters. Shorten it to {length:,}.")
    return str(text).strip()


def _as_text(value: object) -> str:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
