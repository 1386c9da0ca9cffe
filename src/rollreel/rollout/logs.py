"""Actions as a list that was typed, or as the log of an episode. Nothing is ever unpickled."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rollreel import limits
from rollreel.errors import InputError, suggest
from rollreel.rollout.literals import parse_values
from rollreel.rollout.text_files import read_bytes, read_text

_MAX_BYTES = 50_000_000
_MAX_DEPTH = 30
# What a log may call each thing.
_NAMES = {
    "actions": ("actions", "action"),
    "seeds": ("seed", "episode_seed"),
    "initial_state": ("initial_state", "init_state"),
    "action_repeat": ("frame_skip", "frameskip", "action_repeat"),
}


def read_actions(text: str) -> dict[str, Any]:
    """The fields of a spec that `0,1,1`, `FILE.npz`, `FILE.npy` or `FILE.json` stands for."""
    path = Path(text.strip())
    if path.suffix.lower() in (".npz", ".npy", ".json"):
        return _as_fields(
            path, _read_json(path) if path.suffix.lower() == ".json" else _read_arrays(path)
        )
    actions = parse_values(text)
    if len(actions) == 1 and isinstance(actions[0], list):
        actions = actions[0]
    if not actions or not all(map(_is_numeric, actions)):
        raise InputError(
            f"Cannot read {text[:80]!r} as actions. Write numbers such as 0,1,1 or "
            "[0.5,1],[0,1], or name a .npz or .json file."
        )
    return {"actions": actions}


def _as_fields(path: Path, log: dict[str, Any]) -> dict[str, Any]:
    fields = {}
    for field, names in _NAMES.items():
        if found := [log[name] for name in names if log.get(name) is not None]:
            fields[field] = found[0]
    if "actions" not in fields:
        raise InputError(f"{path} has no key 'actions'. {suggest('actions', log)}")
    if not isinstance(fields["actions"], list) or not fields["actions"]:
        raise InputError(f"The actions in {path} must be a list, with one for each step.")
    for step, action in enumerate(fields["actions"]):
        if not _is_numeric(action):
            raise InputError(
                f"Action {step} in {path} is {str(action)[:80]!r}. Give finite numbers."
            )
    if "initial_state" in fields and not _is_numeric(fields["initial_state"]):
        raise InputError(f"The initial state in {path} must hold finite numbers only.")
    for field, what in ("seeds", "seed"), ("action_repeat", "frame skip"):
        if field in fields:
            fields[field] = _as_whole(fields[field], f"The {what} in {path}")
    # From one state, more seeds would only repeat the episode.
    return ({"seeds": 0} if "initial_state" in fields else {}) | fields


def _read_json(path: Path) -> dict[str, Any]:
    text = read_text(path, _MAX_BYTES)
    try:
        log = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    if not isinstance(log, dict):
        return {"actions": log}
    return {key.strip().lower(): value for key, value in log.items()}


def _read_arrays(path: Path) -> dict[str, Any]:
    """Only the arrays that we use, since a log may hold every frame too."""
    if path.suffix.lower() == ".npy":
        return {"actions": _read_array(read_bytes(path, _MAX_BYTES), str(path))}
    wanted = {name for names in _NAMES.values() for name in names}
    log: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path.expanduser()) as archive:
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy").lower()
                log[name] = None
                if name in wanted:
                    with archive.open(member) as file:
                        log[name] = _read_array(file.read(_MAX_BYTES), f"{name} in {path}")
    except InputError:
        raise
    except Exception as error:  # each kind of damage to a zip has its own
        raise InputError(f"Cannot read {path} as an npz file: {error}.") from None
    return log


def _read_array(data: bytes, what: str) -> Any:
    try:
        array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception as error:
        raise InputError(
            f"Cannot read {what}: {str(error)[:200]}. Save it as an array of numbers, "
            f"not of objects, and under {_MAX_BYTES // 10**6} MB."
        ) from None
    if max((array.size, *array.shape)) > limits.MAX_STEPS:
        raise InputError(f"{what} has more than {limits.MAX_STEPS:,} numbers.")
    return array.tolist()


def _is_numeric(value: Any, depth: int = 0) -> bool:
    if isinstance(value, list | dict):
        parts = value.values() if isinstance(value, dict) else value
        return depth < _MAX_DEPTH and all(_is_numeric(each, depth + 1) for each in parts)
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _as_whole(value: Any, what: str) -> int:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, float) and value.is_integer() and value < 2**53:
        value = int(value)
    if not (str(value).isascii() and str(value).isdigit() and len(str(value)) < 40):
        raise InputError(f"{what} is {str(value)[:80]!r}. It must be one whole number, 0 or more.")
    return int(value)
