"""Expressions over steps, against plain NumPy."""

import contextlib
import math
import operator
import random
import shutil
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rollreel
from rollreel import limits
from rollreel.core.expressions import parse
from rollreel.core.steps import StepSeries
from rollreel.core.trace import Trace
from rollreel.errors import InputError
from rollreel.library.episodes import find_all
from rollreel.library.maintenance.runs import delete_run
from rollreel.library.matches import count_unsearched, find_stretches, prepare_search
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id
from tests.support.commands import call
from tests.support.stock import episode
from tests.support.traced import store

COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
COMPARISONS |= {"=": np.equal, "==": np.equal, "!=": np.not_equal}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
NUMBERS = "step reward action obs[0] x_speed value probs[1] red/value blue/reward gripper.width"
WORDS = "reach", "grasp", "it's; DROP --"


class Lacking(Exception):
    pass


def draw_episode(draw, seed):
    """A trace, and its series by name. Halves add up exactly, in any order."""
    steps = draw.integers(1, 9)

    def numbers(*shape):
        values = draw.integers(-4, 5, shape) / 2
        odd = draw.choice([np.nan, np.nan, np.inf, -np.inf], shape)
        return np.where(draw.random(shape) < 0.15, odd, values)

    def some(values):
        return [each if draw.random() < 0.7 else None for each in values]

    observations, actions = numbers(steps + 1, 2).astype("f4"), draw.integers(3, size=steps)
    widths, modes = some(numbers(steps + 1).tolist()), some(draw.choice(WORDS, steps + 1).tolist())
    signals = {"value": numbers(steps + 1), "probs": numbers(steps + 1, 2), "mode": modes}
    signals["gripper"] = [each if each is None else {"width": each} for each in widths]
    signals = {name: series for name, series in signals.items() if draw.random() < 0.9}
    agents = {
        name: Trace(rewards=numbers(steps), actions=[], signals={"value": numbers(steps + 1)})
        for name in ("red", "blue")
    }
    trace = Trace(
        rewards=numbers(steps),
        actions=actions,
        signals=signals,
        observations=observations if draw.random() < 0.85 else None,
        agents=agents,
        labels={"observation": ["x", "x speed"]},
    )
    series = {
        "step": np.arange(steps + 1.0),
        "reward": np.r_[np.nan, trace.rewards],
        "action": np.r_[actions, np.nan],
        "red/value": agents["red"].signals["value"],
        "blue/reward": np.r_[np.nan, agents["blue"].rewards],
        "value": signals.get("value"),
        "probs[1]": signals["probs"][:, 1] if "probs" in signals else None,
        "gripper.width": np.array(widths, float) if "gripper" in signals else None,
    }
    if trace.observations is not None:
        series |= {"obs[0]": observations[:, 0].astype(float), "x_speed": observations[:, 1] * 1.0}
    series = {k: v.astype(float) for k, v in series.items() if v is not None and (v == v).any()}
    series |= {"mode": modes} if "mode" in signals and any(modes) else {}
    facts = {"length": int(steps), "params.goal": seed % 3}
    return episode(seed=seed, length=int(steps), params={"goal": seed % 3}), trace, series | facts


def read(series, name):
    if name not in series:
        raise Lacking
    return series[name]


class Drawer:
    """Each draw is an expression's text and a function of an episode's series. A condition gives
    two masks: where it holds, and where it is known not to."""

    def __init__(self, seed):
        self.choose = random.Random(seed).choice
        self.marks = []

    def number(self, depth, leaf):
        kind = self.choose(["leaf", "leaf", "constant", "abs", "minus", "square", *ARITHMETIC])
        if kind == "constant":
            constant = self.choose([0, 0.5, 1, 2, -1.5])
            return f"({constant})", lambda _: np.float64(constant)
        if kind == "leaf" or not depth:
            return leaf()
        text, a = self.number(depth - 1, leaf)
        if kind in ARITHMETIC:
            divisor = self.choose([2, 0])
            halving = divisor, lambda _: np.float64(divisor)
            other, b = halving if kind == "/" else self.number(depth - 1, leaf)
            return f"({text} {kind} {other})", lambda s: ARITHMETIC[kind](a(s), b(s))
        if kind == "square":
            return f"({text})**2", lambda s: a(s) * a(s)
        return (
            (f"abs({text})", lambda s: abs(a(s)))
            if kind == "abs"
            else (f"-{text}", lambda s: -a(s))
        )

    def condition(self, depth, leaf, atom):
        kind = self.choose(
            ["compare", "compare", "atom", "and", "or", "not"][: 3 + 3 * bool(depth)]
        )
        if kind == "atom":
            return atom()
        if kind == "compare":
            (left, a), (right, b) = leaf(), self.number(depth, leaf)
            op = self.choose(list(COMPARISONS))

            def compare(series):
                x, y = a(series), b(series)
                holds, known = COMPARISONS[op](x, y), ~(np.isnan(x) | np.isnan(y))
                return holds & known, ~holds & known

            return f"({left}) {op} {right}", compare
        text, a = self.condition(depth - 1, leaf, atom)
        if kind == "not":
            return f"not ({text})", lambda s: a(s)[::-1]
        other, b = self.condition(depth - 1, leaf, atom)
        both, either = (np.logical_and, np.logical_or)[:: 1 if kind == "and" else -1]
        return f"({text}) {kind} ({other})", lambda s: (
            both(a(s)[0], b(s)[0]),
            either(a(s)[1], b(s)[1]),
        )

    def name(self):
        name = self.choose([*NUMBERS.split(), "length", "params.goal"])
        return name, lambda s: read(s, name) + 0.0 * s["step"]

    def word(self):
        word = self.choose(WORDS)
        return f'mode == "{word}"', lambda s: (
            np.array([each == word for each in read(s, "mode")]),
            np.array([each not in (word, None) for each in s["mode"]]),
        )

    def of_steps(self, side):
        text, condition = self.condition(2, self.name, self.word)
        self.marks.append(lambda s: condition(s)[side])
        return text, condition

    def quantifier(self):
        if self.choose([True, False]):
            text, c = self.of_steps(0)
            return f"ever({text})", lambda s: (c(s)[0].any(), ~c(s)[0].any())
        text, c = self.of_steps(1)
        return f"always({text})", lambda s: (c(s)[0].any() & ~c(s)[1].any(), c(s)[1].any())

    def aggregate(self):
        kind = self.choose(["count", "first", "min", "max", "mean", "sum", "start", "last"])
        if kind in ("count", "first"):
            text, c = self.of_steps(0)
            pick = {"count": len, "first": lambda at: at[0] if len(at) else np.nan}[kind]
            return f"{kind}({text})", lambda s: np.float64(pick(np.flatnonzero(c(s)[0])))
        text, a = self.number(2, self.name)
        reduce = (lambda values: values[-1]) if kind in ("start", "last") else getattr(np, kind)

        def steps(series):
            return np.broadcast_to(a(series), series["step"].shape)

        def compute(series):
            values = steps(series)[: 1 if kind == "start" else None]
            finite = values[np.isfinite(values)]
            return reduce(finite) if len(finite) else np.float64("nan")

        def mark(series):
            if kind == "start":
                return series["step"] == 0
            if kind == "last":
                return series["step"] == max(np.flatnonzero(np.isfinite(steps(series))), default=-1)
            return (steps(series) == compute(series)) & (kind in ("min", "max"))

        self.marks.append(mark)
        return f"{kind}({text})", compute


@pytest.mark.slow
def test_random_expressions_give_the_episodes_and_steps_that_numpy_gives(library, each_database):
    drawn = [draw_episode(np.random.default_rng(seed), seed) for seed in range(30)]
    store(library, [(each, trace) for each, trace, _ in drawn])
    sizes = set()
    for seed in range(50 if each_database == "sqlite" else 15):
        drawer = Drawer(seed)
        text, holds = drawer.condition(1, drawer.aggregate, drawer.quantifier)
        expected, lacking = {}, 0
        for each, trace, series in drawn:
            try:
                with np.errstate(all="ignore"):
                    is_met, is_unmet = holds(series)
                    marks = [mark(series) for mark in drawer.marks if mark(series).any()]
            except Lacking:
                lacking += 1
                continue
            steps = StepSeries(trace)  # as a rule computes it
            value = steps.compute(
                parse(text, steps.names), {k: series[k] for k in list(series)[-2:]}
            )
            assert (value == 1, value == 0) == (is_met, is_unmet), text
            if is_met:
                expected[each.id] = np.flatnonzero(marks[0]).tolist() if marks else []
        query = Query.of(where=text)
        found = list(find_all(library, query))
        assert {each.id for each in found} == set(expected), text
        assert count_unsearched(library, query) == lacking, text
        for each in found[:3]:
            stretches = find_stretches(library, query, each.id)
            assert [k for a, b in stretches for k in range(a, b + 1)] == expected[each.id], text
            first = stretches[0] if stretches else (0, each.length)
            assert (each.match.first_step, each.match.last_step) == first
        sizes.add(len(found))
    assert len(sizes) > 6


def tilting(*angles, observed=True, **facts):
    rows = np.array([[angle, 0] for angle in angles], "f4")
    trace = Trace(
        rewards=np.ones(len(angles) - 1),
        actions=np.arange(len(angles) - 1) % 2,
        observations=rows if observed else None,
        last_observation=rows[-1],
        signals={"mode": ["reach"] * (len(angles) - 1) + ["grasp" if angles[-1] else "reach"]},
        labels={"observation": ["tilt", "x speed"], "action": ["idle", "main"]},
    )
    return episode(length=len(angles) - 1, return_=sum(angles), **facts), trace


@pytest.fixture
def tilted(library):
    store(
        library,
        [
            tilting(0, 0.7, 0.9, 0, seed=0, reason="left and fell", metrics={"fuel": 1.0}),
            tilting(0, 0.1, -0.8, seed=1, reason="timeout", metrics={"fuel": 9.0}),
            tilting(0, 0.9, 0.6, observed=False, seed=2, reason="crashed"),
        ],
    )


def seeds(where):
    with warnings.catch_warnings(action="ignore"):
        return sorted(int(each.seed) for each in rollreel.find_episodes(where=where))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("max(tilt)>0.5", [0]),
        ("not ever(tilt > 0.5)", [1]),
        ("last(tilt) > 0.5", [2]),
        ("max(x speed) = 0", [0, 1]),
        ("ever(abs(obs[0]) > 0.75), return < 0", [1]),
        ("ever(0.5 < tilt < 0.8)", [0]),
        ("ever(action = main and tilt > 0.5)", [0]),
        ("first(mode = grasp) > first(tilt ≠ 0)", [1]),
        ("last(mode) = 'grasp'", [1, 2]),
        ("max(tilt) - min(tilt) > 0.85", [0, 1]),
        ("reason = left and fell", [0]),
        ("reason = crashed or reason = timeout", [1, 2]),
        ('ever(tilt > 0.5) and reason = "left and fell"', [0]),
        ('ever(tilt) and reason = "left and fell"', [0]),
        ("env = Painted-v0 and not starred and seed > 0", [1, 2]),
        ("fuel / length > 1", [1]),
        ("return > length / 2", [0, 2]),
        ("ever(tilt * metrics.fuel > 0.85 and step >= length - 1)", [0, 1]),
        ("seed = 1 or ever(tilt > 0.8)", [0, 1]),
    ],
)
def test_what_people_type(tilted, where, expected):
    assert seeds(where) == expected
    assert seeds([str(each) for each in Query.of(where=where).where]) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("ever(tlit > 0.5)", r"Did you mean 'tilt'\? At character 6: ever\(▸tlit"),
        ("ever(tilt > )", r"needs a name or a number here. At character 13"),
        ("ever(tilt > 0.5", r"needs \) here"),
        ("tilt > 0.5", r"goes inside ever\(\)"),
        ("ever(tilt > 0) and step > 3", "value at each step|goes inside"),
        ("ever(fuel > 0.5)", "one value for an episode"),
        ("ever(tilt > mean(tilt))", "cannot stand inside"),
        ("ever(mode > 1)", "holds text"),
        ("evr(tilt > 0)", "Did you mean 'ever'"),
        ("outcome = fial or seed = 1", "'fial' is no value for outcome"),
        ("ever(" + "(" * 100 + "tilt" + ")" * 100 + ">0)", "at most 60 levels"),
        ("ever(" + "tilt+" * 100 + "1>0)", "at most 60 levels"),
        ("ever(" + " " * 10**6 + "tilt>0)", "at most 2,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_at_its_place(tilted, where, message):
    with pytest.raises(InputError, match=message):
        seeds(where)


def test_what_could_not_be_searched_is_counted_everywhere(tilted):
    with pytest.warns(rollreel.RollreelWarning, match="1 episode was not searched"):
        assert rollreel.find_episodes(where="ever(tilt>0.5)").unsearched == 1
    listed = call("episodes", "--where", "not ever(tilt>0.5)", "--format", "csv")
    assert "1 episode was not searched" in listed.stderr


@pytest.mark.slow
def test_no_text_crashes_it_or_reaches_python_sql_or_a_file(tilted, library):
    pieces = [
        *[
            "ever(",
            "always(",
            "count(",
            "first(",
            "max(",
            "last(",
            "abs(",
            "(",
            ")",
            ")",
            ")",
            "and",
            "or",
            "not",
            ",",
            "<",
            ">=",
            "=",
            "!=",
            "+",
            "-",
            "*",
            "/",
            "**",
        ],
        *[
            "tilt",
            "mode",
            "step",
            "obs[0]",
            "obs[99999999999]",
            "action",
            "reward",
            "return",
            "seed",
            "fuel",
            "reason",
        ],
        *[
            "0",
            "1e308",
            "1e999",
            ".5",
            "600k",
            "null",
            "true",
            "`",
            '"',
            "'",
            "\\",
            ";",
            "--",
            "[",
            "]",
            ".",
            "$n0",
            "{0}",
            "%s",
            "\x00",
            "é",
            "٣",
            "�",
        ],
        "__import__('pathlib').Path('reached').touch()",
        "'); COPY (SELECT 1) TO 'reached'; --",
        '"); DROP TABLE episodes; --"',
        "`c0) FROM read_text('reached') --`",
    ]
    good = [
        "ever(",
        "abs(",
        "tilt",
        ")",
        ">=",
        ".5",
        "and",
        "mode",
        "=",
        "'reach'",
        ")",
        "or",
        "max(",
        "obs[0]",
        ")",
        "*",
        "2",
        "<",
        "return",
    ]
    draw, answered = random.Random(0), 0
    for _ in range(1500):
        words = list(good) if draw.random() < 0.6 else draw.choices(pieces, k=draw.randint(1, 8))
        for _ in range(draw.randint(1, 2)):
            at = draw.randrange(len(words) + 1)
            words[at : at + draw.randint(0, 1)] = [draw.choice(pieces)]
        with contextlib.suppress(InputError):
            count_unsearched(library, Query.of(where=draw.choice([" ", " ", ""]).join(words)))
            answered += 1
    assert answered > 20 and not Path("reached").exists() and seeds(None) == [0, 1, 2]


@pytest.mark.slow
def test_results_stay_right_while_episodes_arrive_are_filmed_and_are_deleted(
    library, each_database
):
    def search():
        query = Query.of(where="max(abs(angle)) > 0.21")
        return {each.id for each in find_all(library, query)}, count_unsearched(library, query)

    def train(run, episodes):
        env = rollreel.RecordEpisodes(gymnasium.make("CartPole-v1"), run, film="none")
        for seed in range(episodes):
            env.reset(seed=seed)
            while not any(env.step(0)[2:4]):
                pass
        env.close()
        return [each.id for each in rollreel.find_episodes(run=run)]

    def fallen(run, count):
        pairs = [tilting(0, 0.3 * (at % 2), run=run) for at in range(count)]
        for _, trace in pairs:
            trace.labels["observation"] = ["angle", "spin"]
        store(library, pairs)
        return {each.id for each, _ in pairs[1::2]}

    first = fallen("a", 600)
    assert search() == (first, 0)
    trained = train("b", 2)
    assert search() == (first, 2)
    call("render", trained[0])
    assert search() == (first | {trained[0]}, 1)
    delete_run(library, get_run_id(library, "b"))
    assert not Path("home/steps").exists()  # nothing of a deleted run stays behind
    second = fallen("c", 2)  # in SQLite, under the numbers that those had
    assert search() == (first | second, 0)
    shutil.rmtree("home/steps")
    third = fallen("a", 2)
    assert search() == (first | second | third, 0)
    for path in Path("home/steps").rglob("*.parquet"):
        path.write_bytes(b"damaged")
    assert len(list(find_all(library, Query.of(where="ever(angle > 0.2)")))) == 302


@pytest.mark.slow
def test_a_long_build_goes_in_steps_and_a_long_search_is_refused(library, monkeypatch):
    store(library, [tilting(0, 1) for _ in range(600)])
    query = Query.of(where="ever(tilt > 0)")
    assert [prepare_search(library, query, 0) for _ in range(2)] == [(511, 600), (600, 600)]
    monkeypatch.setattr(limits, "MAX_SEARCH_SECONDS", 0.001)
    store(library, [tilting(*range(300_000))])
    with pytest.raises(InputError, match="takes over"):
        seeds(" or ".join(f"mean(tilt ** {power}.5) < {math.pi}" for power in range(40)))
