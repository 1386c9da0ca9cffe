"""Users' numbers, text and task labels, checked and made fit to store."""

import math
import numbers
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.core.episode import PHASES, Phase
from rollreel.errors import InputError

# Postgres stores no NUL, and nothing stores a lone surrogate.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_PLAIN = frozenset({type(None), int, float, str, list, dict})

INSTRUCTION_KEYS = ("instruction", "language_instruction", "mission")
"""Of an observation or an info."""


def clean_text(text: object, length: int = limits.MAX_NAME_LENGTH) -> str:
    text = str(text)[:length]
    return text if text.isprintable() else UNSTORABLE.sub("\ufffd", text)


def is_tensor(value: Any) -> bool:
    """Without importing torch. By its type, since the class Tensor has the method too."""
    return hasattr(type(value), "detach")


def from_tensor(value: Any) -> Any:
    """A torch tensor as an array, without importing torch; anything else as it is."""
    if not is_tensor(value):
        return value
    value = value.detach().cpu()
    return (value.float() if "bfloat16" in str(value.dtype) else value).numpy()


def as_number(value: object) -> float | None:
    """The one number in a scalar, array or tensor, finite or not; None for anything else."""
    if type(value) is float:
        return value
    value = from_tensor(value)
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if not isinstance(value, numbers.Real | np.bool_):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf


def finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def as_metrics(values: Mapping[Any, object]) -> dict[str, float | None]:
    """The entries that are single numbers."""
    entries = [(name, n) for name, value in values.items() if (n := as_number(value)) is not None]
    return {clean_text(name): finite(n) for name, n in entries[: limits.MAX_METRICS]}


def as_json(value: object, depth: int = 12) -> Any:
    """Any value as JSON: arrays become lists, NaN null, and unknown objects their text."""
    if type(value) not in _PLAIN:
        value = from_tensor(value)
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return finite(value)
    if depth and isinstance(value, Mapping):
        return {clean_text(key): as_json(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [as_json(item, depth - 1) for item in value]
    return clean_text(value, 10_000)


def check_whole(name: str, value: object, least: int = 0, greatest: int = 2**63 - 1) -> int:
    """An integer of any type, or a float such as 1e6 that is one."""
    value = from_tensor(value)
    value = (
        value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    )
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= greatest:
        raise InputError(
            f"{name} must be a whole number from {least} to {greatest:,}; got {value!r}."
        )
    return value


def check_run_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A run needs a name, such as 'ppo-1'; got {name!r}.")
    if len(name) > limits.MAX_NAME_LENGTH:
        raise InputError(f"A run's name has at most {limits.MAX_NAME_LENGTH} characters.")
    if UNSTORABLE.search(name) or re.search(r"[\r\n]", name):
        raise InputError(f"The run name {name!r} has a line break or a byte that is not text.")
    return name


def check_text(what: str, text: str, longest: int) -> str:
    text = text.strip()
    if not 0 < len(text) <= longest:
        raise InputError(f"{what} is text of 1 to {longest:,} characters; got {len(text):,}.")
    if UNSTORABLE.search(text):
        raise InputError(f"{what} cannot hold a byte that is not text.")
    return text


def check_line(what: str, text: str, longest: int = limits.MAX_TAG_LENGTH) -> str:
    """The text on one line, with single spaces."""
    return check_text(what, " ".join(text.split()), longest)


def check_task(task: object) -> str | None:
    """A whole number serves as a label too."""
    is_number = isinstance(task, Integral) and not isinstance(task, bool)
    return _check_label("task", str(task) if is_number else task, limits.MAX_NAME_LENGTH, "lift")


def check_group(group: object) -> str | None:
    is_number = isinstance(group, numbers.Real) and not isinstance(group, bool)
    return _check_label("group", str(group) if is_number else group, limits.MAX_CONFIG_TEXT, "ppo")


def check_instruction(text: object) -> str | None:
    return _check_label("instruction", text, limits.MAX_INSTRUCTION, "pick up the bowl")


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


def _check_label(name: str, text: object, length: int, example: str) -> str | None:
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
