import json
from pathlib import Path

import duckdb
import numpy as np
import pytest

import rollreel
from rollreel.core.trace import Trace
from rollreel.datasets import lerobot
from tests.support import commands
from tests.support.commands import PAINTED, call
from tests.support.painted import decode, read_paint
from tests.support.stock import episode, stock
from tests.support.traced import stock_traced

EXPORT = ("export", "--format", "lerobot", "-o")
MAIN = {"main": (10, 1)}


def skipped(folder):
    return dict(duckdb.read_parquet(f"{folder}/skipped.parquet").fetchall())


@pytest.mark.slow
@pytest.mark.parametrize("place", ["library", "server"])
def test_a_dataset_has_each_frame_on_its_step_and_imports_again(place, request, monkeypatch):
    library, random, traces = request.getfixturevalue(place), np.random.default_rng(0), []
    monkeypatch.setattr(lerobot, "_FILE_VALUES", 1)  # a data file for each episode
    for seed, outcome, instruction in (1, "success", "lift it"), (2, "unknown", None):
        traces.append(
            {
                "rewards": random.normal(size=2 + seed),
                "actions": random.normal(size=(2 + seed, 2)).astype(np.float32),
                "observations": random.normal(size=(3 + seed, 3)),
                "labels": {"action": ["pan", "tilt"]},
                "signals": {"value": np.zeros(3 + seed)},
            }
        )
        each = episode(seed=seed, length=2 + seed, outcome=outcome, instruction=instruction)
        stock_traced(library, each, {"top": (12.5, 1), "../wrist": (12.5, 1)}, **traces[-1])
    assert "Signals are left out; Parquet has them: value." in call(*EXPORT, "again").stderr

    for video in (videos := sorted(Path("again/videos").glob("*/*/file-001.mp4"))):
        frames = decode(video)
        assert [read_paint(frame) for frame in frames] == [(2, step) for step in range(4)]
        assert frames[0].shape == (96, 160, 3)
    assert len(videos) == 2
    stats = json.loads(Path("again/meta/stats.json").read_text())
    actions = np.concatenate([trace["actions"] for trace in traces])
    for name, due in ("mean", np.mean), ("std", np.std), ("q50", np.median), ("min", np.min):
        assert stats["action"][name] == pytest.approx(due(actions, axis=0), abs=1e-6)
    assert np.shape(stats["observation.images.top"]["mean"]) == (3, 1, 1)

    assert "efused" not in call("import", "again").stderr
    assert len(rollreel.find_episodes()) == 4
    back = rollreel.find_episodes(run="again", sort="length")
    assert [(e.outcome, e.task) for e in back] == [
        ("success", "lift it"),
        ("unknown", "Painted-v0"),
    ]
    for each, trace in zip(back, traces, strict=True):
        assert np.array_equal(each.trace.actions, trace["actions"])
        assert np.array_equal(each.trace.rewards, trace["rewards"])
        assert np.array_equal(each.trace.observations[:-1], trace["observations"][:-1])
        assert each.trace.labels == trace["labels"]
        assert (each.video.fps, each.video.frames) == (12.5, each.length)
    assert "Exported 2 episodes" in call(*EXPORT, "third", "--run", "again").stderr


@pytest.mark.slow
def test_episodes_that_lack_something_are_listed_with_the_cause(library):
    good = stock_traced(library, episode(length=3), MAIN)
    alone = Trace(rewards=np.ones(3), actions=[])
    causes = {
        stock_traced(library, episode(length=3, **fields), views, **trace).id: cause
        for cause, fields, views, trace in [
            ("stride of 2", {}, {"main": (5, 2)}, {}),
            ("one frame for each step", {}, {"main": (10, 1, 1)}, {}),
            ("no video. It was lost.", {"no_video_cause": "It was lost."}, None, {}),
            ("cut short", {"ended": "interrupted"}, None, {}),
            ("several agents", {}, None, {"agents": {"red": alone}}),
            ("actions were not recorded", {}, None, {"actions": [None] * 3}),
            ("actions are missing", {}, None, {"actions": [0, None, 1]}),
            ("actions are text", {}, None, {"actions": list("abc")}),
            ("rewards are missing, NaN", {}, MAIN, {"rewards": np.array([0, np.nan, 1])}),
            ("observations were not kept", {}, MAIN, {"last_observation": np.ones(2)}),
        ]
    }
    lost = stock_traced(library, episode(length=3, seed=9), MAIN)
    rollreel.find_episodes(seed=9)[0].video_path().unlink()
    causes[lost.id] = "video is missing"
    assert "skipped.parquet lists all 11" in call(*EXPORT, "out").stderr
    assert skipped("out").keys() == causes.keys()
    for id, cause in skipped("out").items():
        assert causes[id] in cause
    listed = duckdb.read_parquet("out/episodes.parquet").project("episode, episode_index")
    assert listed.fetchall() == [(good.id, 0)]
    assert len(list(Path("out").rglob("*.mp4"))) == 1
    done = call(*EXPORT, "none", "--where", "ended=interrupted", status=1)
    assert "cut short" in done.stderr and not Path("none").exists()


@pytest.mark.parametrize(
    ("views", "trace", "cause"),
    [
        ({"main": (20, 1)}, {}, "frame rate"),
        ({"side": (10, 1)}, {}, "cameras"),
        (MAIN, {"actions": np.zeros(2)}, "actions"),
        (MAIN, {"observations": np.zeros((3, 2))}, "observations"),
    ],
)
def test_episodes_that_differ_are_refused(library, views, trace, cause):
    stock(library, [episode(length=2)], film=True, fps=10)
    stock_traced(library, episode(length=2), views, **trace)
    assert f"one kind of {cause}" in call(*EXPORT, "out", status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["home"]


@pytest.mark.slow
def test_unfilmed_episodes_are_filmed_with_their_repeated_actions():
    flags = "--seeds 1,2 --film none --action-repeat 2 --action-noise 0.5 --jobs 1"
    commands.rollreel("record", PAINTED, "--run", "a", *flags.split())
    call(*EXPORT, "out", "--sort", "seed", "--jobs", "1")
    columns = '"observation.state"[2], "next.reward", timestamp, action'
    rows = duckdb.read_parquet("out/data/*/*.parquet").filter("episode_index = 1")
    steps, rewards, times, actions = zip(*rows.project(columns).fetchall(), strict=True)
    assert (steps, rewards) == ((0, 2, 4, 6), (2, 2, 2, 1))
    assert times == pytest.approx(np.arange(4) / 15)
    assert list(actions) == list(rollreel.find_episodes(seed=2)[0].trace.actions)
    [video] = Path("out").rglob("file-001.mp4")
    assert [read_paint(frame) for frame in decode(video)] == [(2, step) for step in steps]
