"""One spec from flags, a YAML file and a logged episode. Nothing here runs the user's code.

YAML's own guesses would make `run: no` false and `1e6` text. So values stay text for JobSpec to
read as it reads flags, and those that go to the user's code are read as `--env-arg` reads them.
"""

import io
import json
import math
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rollreel import limits
from rollreel.core.files import decode
from rollreel.errors import InputError, suggest
from rollreel.rollout.literals import parse_value, parse_values
from rollreel.rollout.spec import JobSpec, SpecError

Place = tuple[str | int, ...]

_MAX_SPEC_BYTES = 1_000_000
_MAX_DEPTH = 30
_ALIASES = {"frame_skip": "action_repeat", "sampled": "deterministic"}
_FREE_FORM = {
    "config",
    "env_args",
    "wrappers",
    "reset_options",
    "sweep",
    "initial_state",
    "actions",
}
_UNQUOTED = "unquoted"
_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = {_UNQUOTED} | {
    _TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map", "python/tuple")
}

_MERGED = ("config", "env_args", "reset_options", "sweep")
_OF_A_MODEL = ("load", "algorithm", "vecnormalize", "untrained")
# A flag also replaces the keys that cannot stand beside it.
_REPLACES = {
    "env": ("factory",),
    "factory": ("env",),
    "seeds": ("seeds_from", "label_params"),
    "seeds_from": ("seeds", "max_seeds"),
    "policy": ("actions", "checkpoints", "watch"),
    "actions": ("policy", "checkpoints", "watch", *_OF_A_MODEL),
    "checkpoints": ("policy", "actions", "checkpoint"),
}

_MAX_LOG_BYTES = 50_000_000
# What a log may call each thing.
_LOG_NAMES = {
    "actions": ("actions", "action"),
    "seeds": ("seed", "episode_seed"),
    "initial_state": ("initial_state", "init_state"),
    "action_repeat": ("frame_skip", "frameskip", "action_repeat"),
}


def make_spec(flags: Mapping[str, Any], path: Path | None = None) -> JobSpec:
    file = SpecFile(path) if path else None
    try:
        return JobSpec.parse(_with_log(_override(file.fields if file else {}, flags)))
    except SpecError as error:
        if file and error.place and error.place[0] in file.fields.keys() - flags.keys():
            raise file.blame(error.place, str(error)) from None
        raise


def _override(saved: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {key for flag in flags for key in _REPLACES.get(flag, ())}
    if "seeds_from" in saved:  # a spec copied from a job: its selection is read again
        replaced.add("cases")
    if flags.get("policy") == "random":
        replaced.update(_OF_A_MODEL)
    if flags.get("film") in ("all", "none"):
        replaced.add("max_seeds")
    fields = {key: value for key, value in saved.items() if key not in replaced} | dict(flags)
    for key in _MERGED:
        if key in flags and isinstance(saved.get(key), dict):
            fields[key] = saved[key] | flags[key]
    return fields


def _with_log(fields: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(text := fields.get("actions"), str):
        return fields
    try:
        logged = read_actions(text)
    except InputError as error:
        raise SpecError(str(error), "actions") from None
    return logged | fields | {"actions": logged["actions"]}


class _Loader(yaml.BaseLoader):
    yaml_implicit_resolvers = {None: [(_UNQUOTED, re.compile(""))]}


class SpecFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Place, int] = {}
        self._room = 2 * _MAX_SPEC_BYTES
        root = self._compose(_mend_pasted(read_text(path, _MAX_SPEC_BYTES)))
        fields = self._read(root, ())
        self.fields: dict[str, Any] = {k: v for k, v in fields.items() if v is not None}

    def blame(self, place: Place, message: str) -> InputError:
        """An error at the line of a value, or of the nearest one around it."""
        while place and place not in self._lines:
            place = place[:-1]
        return self._error(self._lines.get(place), message)

    def _error(self, line: int | None, message: str) -> InputError:
        return InputError(f"{self._path}{'' if line is None else f', line {line + 1}'}: {message}")

    def _compose(self, text: str) -> yaml.Node:
        try:
            documents = [each for each in yaml.compose_all(text, _Loader) if each.value]
        except yaml.MarkedYAMLError as error:
            assert error.problem_mark
            raise self._error(error.problem_mark.line, _explain(error)) from None
        except yaml.reader.ReaderError as error:
            message = f"Remove the control character U+{error.character:04X}."
            raise self._error(text.count("\n", 0, error.position), message) from None
        except RecursionError:
            raise self._error(None, "It is nested too deeply.") from None
        if len(documents) > 1:
            raise self._error(documents[1].start_mark.line, "A file holds one spec. Split it.")
        if not documents or not isinstance(documents[0], yaml.MappingNode):
            raise self._error(None, "A spec has a key on each line, such as `env: CartPole-v1`.")
        root: yaml.Node = documents[0]
        return root

    def _read(self, node: yaml.Node, place: Place) -> Any:
        line = node.start_mark.line
        self._spend(node, len(place))
        if node.tag not in _KNOWN_TAGS:
            raise self._error(line, f"Remove the tag {node.tag[:80]!r}: a spec has plain values.")
        if place:
            self._lines.setdefault(place, line)
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, place, len(place))
        if isinstance(node, yaml.SequenceNode):
            return [self._read(each, (*place, at)) for at, each in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if node.tag == _TAG + "str":
            return node.value.strip() if node.style in ("|", ">") else node.value
        if node.value in ("", "~", "null", "Null", "NULL"):
            return None
        if re.fullmatch(r"[-+]?\.(inf|nan)", node.value, re.IGNORECASE):
            raise self._error(line, f"{node.value} cannot be stored. Give a finite number.")
        is_free = place[0] in _FREE_FORM and place != ("actions",)
        return parse_value(node.value) if is_free else node.value

    def _read_mapping(self, node: yaml.Node, place: Place, depth: int) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node.start_mark.line, "Only names with values can be merged.")
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line
            self._spend(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(line, "A key must be a name.")
            if key.value == "<<":
                for each in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._read_mapping(each, place, depth + 1) | merged
                continue
            if key.end_mark.index == value.end_mark.index and re.search("[:=]", key.value):
                raise self._error(line, f"Write {key.value[:80]!r} as NAME: VALUE, with a space.")
            name = key.value if place else self._find_field(key.value, line)
            if name in own:
                first = self._lines[(*place, name)] + 1
                raise self._error(line, f"{name[:80]} is given on line {first} too. Keep one.")
            self._lines[(*place, name)] = line
            own[name] = self._read(value, (*place, name))
            if not place and key.value == "sampled":
                own[name] = _negate(own[name])
        return merged | own

    def _find_field(self, key: str, line: int) -> str:
        name, known = key.replace("-", "_"), [*JobSpec.model_fields, *_ALIASES]
        if name in ("jobs", "detach"):
            raise self._error(line, f"{name} is no part of a spec. Give it as the flag --{name}.")
        if name not in known:
            raise self._error(line, f"Unknown key {key[:80]!r}. {suggest(name, known)}")
        return _ALIASES.get(name, name)

    def _spend(self, node: yaml.Node, depth: int) -> None:
        """Aliases can make a small file stand for a huge or endless value."""
        self._room -= 4 + len(node.value)
        if self._room < 0:
            raise self._error(node.start_mark.line, "It holds too many values, aliases included.")
        if depth > _MAX_DEPTH:
            raise self._error(node.start_mark.line, "It is nested too deeply.")


def _mend_pasted(text: str) -> str:
    """Text copied from a page brings code fences and no-break spaces."""
    return re.sub(r"(?m)^```\w*$", "", text).replace("\N{NO-BREAK SPACE}", " ")


def _negate(value: Any) -> Any:
    truth = parse_value(str(value))
    return not truth if truth in (True, False) else value


def _explain(error: yaml.MarkedYAMLError) -> str:
    if "'\\t'" in str(error.problem):
        return "YAML allows no tab here. Use spaces."
    start = error.context_mark
    context = f" ({error.context} from line {start.line + 1})" if start else ""
    return (
        f"This is not YAML: {error.problem}{context}. "
        "Check the indentation, and put text with special characters in single quotes."
    )


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path} from {Path.cwd()}: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than {limit // 10**6} MB. Is it the right file?")
    return data


def read_text(path: Path, limit: int) -> str:
    """With any line ends."""
    data = _read_bytes(path, limit)
    try:
        text = decode(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
    for field, names in _LOG_NAMES.items():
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
    text = read_text(path, _MAX_LOG_BYTES)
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
        return {"actions": _read_array(_read_bytes(path, _MAX_LOG_BYTES), str(path))}
    wanted = {name for names in _LOG_NAMES.values() for name in names}
    log: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path.expanduser()) as archive:
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy").lower()
                log[name] = None
                if name in wanted:
                    with archive.open(member) as file:
                        log[name] = _read_array(file.read(_MAX_LOG_BYTES), f"{name} in {path}")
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
            f"not of objects, and under {_MAX_LOG_BYTES // 10**6} MB."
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
