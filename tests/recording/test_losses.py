"""A finished episode is stored, or the trainer is told."""

import dis
import itertools
import linecache
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

from rollreel import RecordEpisodes, RollreelWarning, find_episodes, limits, open_run
from rollreel.core.bundle import read_bundle
from rollreel.core.episode import Episode
from rollreel.core.trace import Trace
from rollreel.library.runs import list_configs
from rollreel.library.stats.run_lists import list_runs
from rollreel.recording.writer import SpoolWriter
from rollreel.uploads import check_episode, check_run, check_trace
from tests.support.commands import write
from tests.support.loops import painted, play
from tests.support.painted import PaintedEnv


class Market(PaintedEnv):
    def __init__(self, prices, fee):
        super().__init__(length=2)
        self.prices = prices

    def step(self, action):
        return *super().step(action)[:4], {"prices": self.prices, "cash": 5}


gym.register("Market-v0", Market)


@pytest.mark.parametrize(
    "form", [np.array, pytest.param(np.ndarray.tolist, marks=pytest.mark.slow)]
)
def test_millions_of_numbers_in_arguments_config_and_info_cost_no_episode(library, form):
    prices = form(np.zeros((400_000, 5)))
    options = {"config": {"data": {"prices": prices, "split": 0.8}}, "params": {"p": prices}}
    with RecordEpisodes(gym.make("Market-v0", prices=prices, fee=2), "a", "none", **options) as env:
        play(env, range(3))
    assert len(episodes := find_episodes(where="fee=2, cash=5")) == 3
    assert episodes[0].params["prices"].startswith("400000x5 numbers, too many to store")
    [stored] = list_configs(library, list_runs(library)[0].id)
    assert stored.config["data"] == {"prices": episodes[0].params["p"], "split": 0.8}


def test_what_a_trainer_writes_for_a_server_passes_its_checks(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_UPLOADED_TRACE_BYTES", 2 * 2**20)
    monkeypatch.setenv("ROLLREEL_SERVER", "http://127.0.0.1:9")
    spool_writer = SpoolWriter(tmp_path)
    trace = Trace(rewards=np.ones(999), actions=np.ones(999), observations=np.ones((1000, 500)))
    spool_writer.send_episode(Episode(id="a" * 20, run="a", origin="loop", created_at=0), trace)
    spool_writer.close()
    [record] = read_bundle(*spool_writer.spool.peek())
    check_trace(record.blobs[0])
    assert record.body["warnings"] == ["Its observations were too large to store."]


@pytest.mark.parametrize(
    "many", [{str(n): n for n in range(10**5)}, {str(n): "é" * 9000 for n in range(300)}]
)
def test_so_do_very_many_settings(library, many):
    with open_run("a", config=many, params=many) as run:
        run.episode().finish(True)
    [episode], [config] = find_episodes(), list_configs(library, list_runs(library)[0].id)
    assert check_run({"name": "a", "config": config.config}).config
    known = {"id": episode.id, "run": "a", "origin": "loop", "created_at": 0}
    assert check_episode(known | {"params": episode.params}).params


def test_close_counts_the_episodes_that_the_disk_refused(monkeypatch, sync_process):
    monkeypatch.setenv("ROLLREEL_HOME", str(write("file", "") / "home"))
    env = RecordEpisodes(painted(), run="a")
    with pytest.warns(RollreelWarning, match="Cannot write to") as warned:
        play(env, range(5))
    assert len(warned) == 1
    with pytest.warns(RollreelWarning, match="5 episodes were not stored.*Cannot write to"):
        env.close()


class Witness(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)


def is_leaving_with(frame):
    """Python handles no signal between a block's end and its `__exit__`. A tracer that raised
    there would leave a lock held, and the test would hang once the writer's thread wanted it."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    operation = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return line.lstrip().startswith("with ") and operation == "LOAD_CONST"


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda env: env, Witness])
def test_ctrl_c_at_any_line_after_the_last_step_loses_nothing(wrap):
    """Each episode is interrupted one line of rollreel's later than the one before."""
    env = RecordEpisodes(wrap(gym.make("MountainCar-v0", max_episode_steps=9)), "a", "none")

    def interrupt(frame, event, argument):
        nonlocal lines_left
        module = frame.f_globals["__name__"]
        if not module.startswith("rollreel"):
            return None
        has_answer = "result" in frame.f_locals and frame.f_locals["result"]
        if event == "line" and (lines_left < seed or has_answer) and not is_leaving_with(frame):
            lines_left -= 1
            if lines_left < 0:
                raise KeyboardInterrupt
        return interrupt

    for seed in itertools.count():
        env.reset(seed=seed)
        for _ in range(8):
            env.step(1)
        lines_left = seed
        try:
            sys.settrace(interrupt)
            env.step(1)
        except KeyboardInterrupt:
            continue
        finally:
            sys.settrace(None)
        break
    env.close()
    episodes = find_episodes()
    assert len(episodes) == seed + 1 > 100
    assert {(e.length, e.return_, e.ended, e.outcome) for e in episodes} == {
        (9, -9, "truncated", "failure")
    }
    assert all(each.trace.actions.tolist() == [1] * 9 for each in episodes)


def test_a_long_episodes_observations_are_not_copied_on_their_way_out():
    steps, observation = 4000, np.ones(500)
    with open_run("a") as run, run.episode() as episode:
        episode.start(observation=observation)
        for _ in range(steps):
            episode.step(observation=observation)
        tracemalloc.start()
        episode.finish()
        _, added = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert added < steps * observation.nbytes / 4
    assert np.array_equal(find_episodes()[0].trace.observations, np.ones((steps + 1, 500)))
