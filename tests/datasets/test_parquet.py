import json
from pathlib import Path

import duckdb
import numpy as np
import pytest

from rollreel.core.trace import Ending, Trace
from rollreel.datasets import tables
from rollreel.library.review.marks import Change, mark_episodes
from rollreel.library.review.notes import add_note
from tests.support.commands import call
from tests.support.stock import episode, stock
from tests.support.traced import store


def read(path):
    """Each column as a list, with None for null."""
    found = duckdb.read_parquet(str(path))
    rows = found.project("* EXCLUDE (created_at)") if "created_at" in found.columns else found
    values = rows.fetchall()
    return {name: [row[at] for row in values] for at, name in enumerate(rows.columns)}


def fill(library):
    one = episode(
        seed=2**100,
        length=2,
        outcome="failure",
        reason="fell",
        metrics={"fuel": 3.0},
        params={"wind": 5, "map": [1, 2], 'a"b': "it's"},
        tags=("odd", "a, b"),
    )
    two = episode(seed=7, length=1, params={"wind": 0.5, "map": "big"})
    first = Trace(
        rewards=np.array([0.1, np.inf]),
        actions=np.array([2, 0]),
        observations=np.float32([[0, 5], [1, 6], [2, 7]]),
        signals={"q": np.array([9, np.nan, 8]), "Q": ["go", None, "stop"]},
        labels={"observation": ["x", "x speed"]},
        ending=Ending(terminated=True, truncated=False),
    )
    red = Trace(rewards=np.array([4.0]), actions=[{"move": np.array([0.5, 1]), "say": "hi"}])
    second = Trace(
        rewards=np.array([4.0]),
        actions=["pass"],
        last_observation=np.array([3.0]),
        signals={"depth": np.zeros((2, 30, 30))},
        agents={"red": red},
    )
    store(library, [(one, first), (two, second)])
    add_note(library, one.id, "tips over", "ann", 1, 2)
    mark_episodes(library, [one.id], Change(starred=True, outcome="success", reason="ok"), "bo")
    return one, two


@pytest.mark.slow
@pytest.mark.parametrize("place", ["library", "server"])
def test_a_row_has_a_state_its_action_and_the_reward_that_led_to_it(place, request, monkeypatch):
    one, two = fill(request.getfixturevalue(place))
    if place == "server":  # each episode then waits in a part of its own
        monkeypatch.setattr(tables, "_HELD_VALUES", 1)
    done = call("export", "--format", "parquet", "-o", "it's [a]=b")
    folder = Path("it's [a]=b").rename("out")
    n = None
    assert read(folder / "steps.parquet") == {
        "episode": [one.id] * 3 + [two.id] * 2,
        "step": [0, 1, 2, 0, 1],
        "reward": [n, 0.1, np.inf, n, 4],
        "action": ["2", "0", n, "pass", n],
        "obs.x": [0, 1, 2, n, n],
        "obs.x speed": [5, 6, 7, n, n],
        "signals.q": [9, n, 8, n, n],
        "signals.Q_": ["go", n, "stop", n, n],
        "terminated": [False, False, True, False, n],
        "truncated": [False, False, False, False, n],
        "obs[0]": [n, n, n, n, 3],
        "red/reward": [n, n, n, n, 4],
        "red/action.move[0]": [n, n, n, 0.5, n],
        "red/action.move[1]": [n, n, n, 1, n],
        "red/action.say": [n, n, n, "hi", n],
    }
    labels = {
        "episode": [one.id, two.id],
        "seed": [str(2**100), "7"],
        "outcome": ["success", "unknown"],
        "reason": ["ok", n],
        "corrected_by": ["bo", n],
        "starred": [True, False],
        "tags": [["a, b", "odd"], []],
        "metrics.fuel": [3, n],
        "params.wind": [5, 0.5],
        "params.map": ["[1,2]", "big"],
        'params.a"b': ["it's", n],
    }
    assert labels.items() <= read(folder / "episodes.parquet").items()
    assert read(folder / "notes.parquet") == {
        "episode": [one.id],
        "first_step": [1],
        "last_step": [2],
        "text": ["tips over"],
        "author": ["ann"],
        "resolved_by": [n],
    }
    for told in done.stderr, (folder / "rollreel.txt").read_text():
        assert "Observations are missing, apart from the first or the last: 1 episode." in told
        assert "signals.depth is left out" in told


def test_a_search_gives_its_match_and_counts_the_unsearched(library):
    one, _ = fill(library)
    done = call("export", "--where", "ever(x_speed > 5)", "-o", "found.parquet")
    found = read("found.parquet")
    assert found["episode"] == [one.id] * 3
    assert (found["step"], found["obs.x speed"]) == ([0, 1, 2], [5, 6, 7])
    assert (found["match_first_step"], found["match_last_step"]) == ([1] * 3, [2] * 3)
    assert json.loads(found["notes"][0])[0]["text"] == "tips over"
    assert "1 episode was not searched" in done.stderr


@pytest.mark.slow
def test_episodes_keep_their_order_past_a_page_and_need_no_steps(library):
    made = stock(library, (episode(return_=n, length=n % 3) for n in range(1010)))
    done = call("export", "--sort", "-return", "--limit", "1005", "-o", "all.parquet")
    found = read("all.parquet")
    assert list(zip(found["episode"], found["step"], strict=True)) == [
        (each.id, step)
        for each in made[:4:-1]
        for step in (range(each.length + 1) if each.length else [None])
    ]
    assert "No steps were recorded: 335 episodes." in done.stderr


@pytest.mark.slow
def test_only_an_unchanged_export_is_replaced(library):
    stock(library, [episode(run="a"), episode(run="b")])
    Path("empty").mkdir()
    for target, table in ("empty", "empty/episodes.parquet"), ("one.parquet", "one.parquet"):
        for run in "ab":
            call("export", "--run", run, "-o", target)
            assert set(read(table)["run"]) == {run}
    Path("empty/mine.txt").write_text("mine")
    duckdb.sql("SELECT 1").write_parquet("mine.parquet")
    Path("text.parquet").write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*.[pt][ax]*")}
    for target in "empty", "mine.parquet", "text.parquet", "empty/mine.txt", "home":
        assert "holds something other" in call("export", "-o", target, status=1).stderr
    assert "is in use" in call("export", "-o", ".", status=1).stderr
    assert "Cannot write" in call("export", "-o", "empty/mine.txt/in", status=1).stderr
    assert "No episode is in" in call("export", "--where", "seed=1", "-o", "x", status=1).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.[pt][ax]*")} == before


def test_an_export_that_fails_leaves_the_earlier_one_and_nothing_else(library):
    stock(library, [episode()])
    call("export", "-o", "out")
    before = sorted(Path().glob("*")), read("out/steps.parquet")
    signals = {f"s{n}": np.zeros((2, 500)) for n in range(9)}
    store(library, [(episode(), Trace(rewards=np.ones(1), actions=[], signals=signals))])
    assert "more than 4,096 columns" in call("export", "-o", "out", status=1).stderr
    assert (sorted(Path().glob("*")), read("out/steps.parquet")) == before
