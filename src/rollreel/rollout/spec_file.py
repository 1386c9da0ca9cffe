"""Reading a spec from YAML, with the line of each value.

YAML's own guesses would make `run: no` false and `1e6` text. So values stay text for JobSpec to
read as it reads flags, and those that go to the user's code are read as `--env-arg` reads them.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from rollreel.errors import InputError, suggest
from rollreel.rollout.literals import parse_value
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.text_files import read_text

Place = tuple[str | int, ...]

_MAX_BYTES = 1_000_000
_MAX_DEPTH = 30
_ALIASES = {"frame_skip": "action_repeat", "sampled": "deterministic"}
_FREE_FORM = {"env_args", "wrappers", "reset_options", "sweep", "initial_state", "actions"}
_UNQUOTED = "unquoted"
_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = {_UNQUOTED} | {
    _TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map", "python/tuple")
}


class _Loader(yaml.BaseLoader):
    yaml_implicit_resolvers = {None: [(_UNQUOTED, re.compile(""))]}


class SpecFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Place, int] = {}
        self._room = 2 * _MAX_BYTES
        root = self._compose(_mend_pasted(read_text(path, _MAX_BYTES)))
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
                first = self._lines[*place, name] + 1
                raise self._error(line, f"{name[:80]} is given on line {first} too. Keep one.")
            self._lines[*place, name] = line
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
