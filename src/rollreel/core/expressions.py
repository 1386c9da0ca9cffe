"""The language of searches, rules and metrics: from text to a tree. steps.py gives it its meaning.

It has a parser of its own, since `return`, `=`, `600k` and `red/value` are no Python. The tree
holds only the operations below, so no text of a user's is ever run.
"""

import dataclasses
import re
import zlib
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rollreel import limits
from rollreel.core.parsing import (
    OPERATORS,
    SPELLINGS,
    Condition,
    match_condition,
    parse_number,
)
from rollreel.core.values import UNSTORABLE
from rollreel.errors import InputError, suggest

OF_CONDITIONS = ("ever", "always", "count", "first")
AGGREGATES = (*OF_CONDITIONS, "min", "max", "mean", "sum", "start", "last")
FUNCTIONS = (*AGGREGATES, "abs")
LOGIC = ("and", "or", "not")
TEXT = '"'
"""Before a name, it stands for that name's text. Text is compared by its `code_of`."""

_CONSTANT_FACTS = ("return", "length", "seed", "checkpoint")
_POWERS = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(OPERATORS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "**": 8,
}
_NOT_POWER, _MINUS_POWER = 3, 7
_SPELLINGS = SPELLINGS | {"−": "-", "^": "**", "&&": "and", "||": "or"}
_QUOTED = r""""(?:[^"]|"")*"|'[^']*'|“[^”]*”|`[^`]+`"""
_WORD = r"\w[\w.]*(?:\[\d+\])?"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[kKmM]?(?![\w.]))
    |(?P<name>{_WORD}(?:/{_WORD})*)|(?P<text>{_QUOTED})
    |(?P<sign>\*\*|&&|\|\||[<>=!]=|[-+*/<>=()≤≥≠−^])""",
    re.VERBOSE,
)
_UNTIL_COMMA = re.compile(rf"{_QUOTED}|[(),]")
_LONE_TEXT = "Text can only be compared with a name, by = or !=."
# The plus of an exponent or a time zone is no operator.
_COMPOUND = re.compile(r"[(*]|\[\d|(?<!\d[eE])\+(?!\d\d:)| (and|or|-|/) |^not ")
_PLAIN = re.compile(r"[^\s()`]+")


class ExpressionError(InputError):
    """`start` and `end` give the place in `text`."""

    def __init__(self, problem: str, text: str, start: int, end: int) -> None:
        self.problem, self.text, self.start, self.end = problem, text, start, end
        before, after = text[max(start - 40, 0) : start], text[start : start + 40]
        super().__init__(f"{problem} At character {start + 1}: {before}▸{after}")


@dataclass(frozen=True)
class Node:
    kind: str
    """An operator or a function; `number`; a step's `series`; or an episode's `fact`."""
    parts: tuple["Node", ...] = ()
    name: str = ""
    number: float = 0
    text: str = field(default="", compare=False)
    """All of the expression, in which it lies from `start` to `end`."""
    start: int = field(default=0, compare=False)
    end: int = field(default=0, compare=False)
    depth: int = field(default=1, compare=False)

    @property
    def source(self) -> str:
        return self.text[self.start : self.end]

    @property
    def is_condition(self) -> bool:
        return self.kind in (*LOGIC, *OPERATORS, "ever", "always")

    def find(self, *kinds: str) -> list["Node"]:
        """Each once, from the left, and none from within another."""
        if self.kind in kinds:
            return [self]
        return list(dict.fromkeys(each for part in self.parts for each in part.find(*kinds)))

    def refuse(self, problem: str) -> ExpressionError:
        return ExpressionError(problem, self.text, self.start, self.end)


def parse(text: str, known: Container[str] = ()) -> Node:
    """The `known` names tell `red/value` from a division, and `mode = grasp` from two names."""
    if len(text) > limits.MAX_EXPRESSION_LENGTH:
        raise InputError(f"An expression has at most {limits.MAX_EXPRESSION_LENGTH:,} characters.")
    return _ExpressionParser(text, known).read_all()


def code_of(text: str) -> float:
    """A number that stands for a text, so that every series is one of numbers."""
    data = text.encode(errors="replace")
    return float(zlib.crc32(data) << 21 ^ zlib.adler32(data))


def name_series(name: str) -> str:
    return re.sub(r"\s", "_", name)


def spell_name(name: str) -> str:
    """As an expression takes it."""
    is_bare = re.fullmatch(rf"(?!\d){_WORD}(/{_WORD})*", name) and name.lower() not in LOGIC
    return name if is_bare else f"`{name.replace('`', '_')}`"


def parse_where(text: str) -> list[Condition]:
    """Conditions and expressions, with commas between them.

    What has the form of a condition stays one, as `reason = left and fell` must. Whoever knows the
    fields reads it as an expression if it fits none."""
    found: list[Condition] = []
    rest = text.strip()
    while rest:
        if (matched := match_condition(rest)) and not _is_inside_brackets(rest):
            found.append(matched[0])
            rest = rest[matched[1] :]
        else:
            end = _find_comma(rest)
            found += _split_off_conditions(parse(rest[:end].rstrip()))
            rest = rest[end + 1 :].lstrip()
    return found


def looks_like_expression(condition: Condition, *, has_text: bool = False) -> bool:
    """Whether it was meant as one, even if it does not parse. With `has_text`, its value is no
    sign of that, whatever it holds."""
    value = "" if has_text else condition.value
    return not condition.op or bool(_COMPOUND.search(f"{condition.field}={value}"))


def as_condition(node: Node) -> Condition | None:
    """If it is one word compared with another, or with quoted text."""
    if node.kind not in OPERATORS:
        return None
    left, right = (part.source for part in node.parts)
    if not (_PLAIN.fullmatch(left) or re.fullmatch("`[^`]+`", left)) or not node.parts[0].find(
        "fact"
    ):
        return None
    if right[0] in "\"'“":
        return Condition(left.strip("`"), node.kind, _unquote(right))
    value = None if right.lower() == "null" else right
    return Condition(left.strip("`"), node.kind, value) if _PLAIN.fullmatch(right) else None


def _is_inside_brackets(text: str) -> bool:
    """Whether its first comparison is."""
    before = re.split(r'[<>=!≤≥≠"]', text, maxsplit=1)[0]
    return before.count("(") > before.count(")")


def _find_comma(text: str) -> int:
    depth = 0
    for match in _UNTIL_COMMA.finditer(text, endpos=limits.MAX_EXPRESSION_LENGTH + 1):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match[0] == "," and depth <= 0:
            return match.start()
    return len(text)


def _split_off_conditions(tree: Node) -> list[Condition]:
    """So that `run=a and ...` means all that `run=a, ...` does."""
    parts = list(_list_conjuncts(tree))
    plain = [condition for part in parts if (condition := as_condition(part))]
    rest = " and ".join(part.source for part in parts if not as_condition(part))
    return [*plain, Condition.of_expression(rest if plain else tree.text)] if rest else plain


def _list_conjuncts(node: Node) -> Iterator[Node]:
    # The two halves of `0 < x < 1` overlap.
    if node.kind == "and" and node.parts[0].end <= node.parts[1].start:
        for part in node.parts:
            yield from _list_conjuncts(part)
    else:
        yield node


def _unquote(text: str) -> str:
    return text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]


class _Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


class _ExpressionParser:
    """By precedence climbing."""

    def __init__(self, text: str, known: Container[str]) -> None:
        self._text, self._known = text, known
        self._tokens = list(self._cut())[::-1]
        self._depth = 0
        self._within: str | None = None

    def read_all(self) -> Node:
        tree = self._read(0)
        self._expect("end", "an operator, or the end")
        if tree.kind == "text":
            raise tree.refuse(_LONE_TEXT)
        return tree

    def _cut(self) -> Iterator[_Token]:
        text, at = self._text, 0
        while (at := len(text) - len(text[at:].lstrip())) < len(text):
            match = _TOKEN.match(text, at)
            if not match or UNSTORABLE.search(match[0]):
                problem = "A quote is not closed" if text[at] in "\"'`“" else "That is no operator"
                raise ExpressionError(f"Cannot read the expression. {problem}.", text, at, at + 1)
            kind, value = match.lastgroup or "", match[0]
            if kind == "name":
                while "/" in value and not self._is_known(value):
                    value = value.rpartition("/")[0]
            end = at + len(value)
            if kind == "sign" or value.lower() in LOGIC:
                kind = _SPELLINGS.get(value, value.lower())
            yield _Token(kind, value, at, end)
            at = end
        yield _Token("end", "", at, at)

    def _is_known(self, name: str) -> bool:
        """Also where only its last value was kept."""
        return any(each in self._known for each in (name, TEXT + name, f"last({name})"))

    def _read(self, least_power: int) -> Node:
        self._depth += 1
        if self._depth > limits.MAX_EXPRESSION_DEPTH:
            raise self._too_deep(self._tokens[-1].start)
        left, compared = self._read_operand(), None
        while (power := _POWERS.get(self._tokens[-1].kind, 0)) > least_power:
            operator = self._tokens.pop().kind
            right = self._read(power)
            if operator in OPERATORS:
                comparison = self._compare(operator, compared or left, right)
                left = self._join("and", left, comparison) if compared else comparison
            elif operator == "**" and not (right.kind == "number" and right.number):
                raise right.refuse("An exponent is a number other than 0.")
            else:
                left = self._join(operator, left, right)
            compared = right if operator in OPERATORS else None
        self._depth -= 1
        return left

    def _read_operand(self) -> Node:
        token = self._tokens.pop()
        place = Node("number", text=self._text, start=token.start, end=token.end)
        if token.kind == "(":
            inner = self._read(0)
            return dataclasses.replace(inner, start=token.start, end=self._expect(")", ")").end)
        if token.kind in ("not", "-", "+"):
            operand = self._read(_NOT_POWER if token.kind == "not" else _MINUS_POWER)
            if token.kind == "not":
                return dataclasses.replace(self._join("not", operand), start=token.start)
            sign = dataclasses.replace(place, number=float(f"{token.kind}1"))
            signed = self._join("*", sign, operand)
            if operand.kind != "number":
                return signed
            return dataclasses.replace(place, number=sign.number * operand.number, end=operand.end)
        if token.kind == "name" and self._tokens[-1].kind == "(":
            return self._read_call(token.value.lower(), place)
        if token.kind == "number" or token.value.lower() in ("true", "false"):
            if (number := parse_number(token.value)) is None:
                raise place.refuse("That number is too large.")
            return dataclasses.replace(place, number=number)
        if token.kind == "text" and token.value[0] != "`":
            return dataclasses.replace(place, kind="text", name=_unquote(token.value))
        if token.kind in ("name", "text"):
            return self._name(token.value.strip("`"), place)
        raise place.refuse("Cannot read the expression. It needs a name or a number here.")

    def _name(self, name: str, place: Node) -> Node:
        # Bare, a metric that is an info's last value would pass for that key at every step.
        is_fact = name in _CONSTANT_FACTS or name.startswith(("params.", "metrics."))
        if self._within and not is_fact:
            return dataclasses.replace(place, kind="series", name=name_series(name))
        return dataclasses.replace(place, kind="fact", name=name)

    def _read_call(self, function: str, place: Node) -> Node:
        if function not in FUNCTIONS:
            raise place.refuse(
                f"There is no function {function[:60]!r}. {suggest(function, FUNCTIONS)}"
            )
        outer = self._within
        if function in AGGREGATES:
            if outer:
                raise place.refuse(f"{function}() cannot stand inside {outer}().")
            self._within = function
        self._tokens.pop()
        call = self._join(function, self._read(0))
        self._within = outer
        return dataclasses.replace(call, start=place.start, end=self._expect(")", ")").end)

    def _compare(self, operator: str, left: Node, right: Node) -> Node:
        if operator in ("=", "!="):
            for own, other in (left, right), (right, left):
                if (pair := self._as_texts(own, other)) is not None:
                    left, right = pair if own is left else pair[::-1]
                    break
        return self._join(operator, left, right)

    def _as_texts(self, own: Node, other: Node) -> tuple[Node, Node] | None:
        """If `own` names text, and `other` is text too: in quotes, by name, or as a bare word."""
        is_end = own.kind in ("start", "last")
        named = own.parts[0] if is_end else own
        if named.kind not in ("series", "fact"):
            return None
        is_word = other.kind in ("series", "fact") and TEXT + named.name in self._known
        if is_word and other.name in self._known and named.name in self._known:
            return None
        if is_word and TEXT + other.name in self._known:
            other = dataclasses.replace(other, name=TEXT + other.name)
        elif is_word or other.kind == "text":
            other = dataclasses.replace(other, kind="number", name="", number=code_of(other.name))
        else:
            return None
        named = dataclasses.replace(named, name=TEXT + named.name)
        return dataclasses.replace(own, parts=(named,)) if is_end else named, other

    def _join(self, kind: str, *parts: Node) -> Node:
        for part in parts:
            if part.kind == "text":
                raise part.refuse(_LONE_TEXT)
            if part.is_condition and kind not in (*LOGIC, *AGGREGATES):
                raise part.refuse("This is a condition, and a number is needed. Try count().")
        if (depth := max(part.depth for part in parts) + 1) > limits.MAX_EXPRESSION_DEPTH:
            raise self._too_deep(parts[-1].start)
        start, end = parts[0].start, parts[-1].end
        return Node(kind, parts, text=self._text, start=start, end=end, depth=depth)

    def _expect(self, kind: str, words: str) -> _Token:
        if (token := self._tokens.pop()).kind != kind:
            problem = f"Cannot read the expression. It needs {words} here."
            raise ExpressionError(problem, self._text, token.start, token.end)
        return token

    def _too_deep(self, at: int) -> ExpressionError:
        problem = f"An expression has at most {limits.MAX_EXPRESSION_DEPTH} levels."
        return ExpressionError(problem, self._text, at, at + 1)
