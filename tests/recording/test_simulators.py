"""Batched simulators, against what the stand-ins' rules give when worked out by hand."""

import itertools
import linecache
import sys
import tracemalloc

import gymnasium as gym
import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollreel import RecordEpisodes, RecordVectorEpisodes, RollreelWarning, find_episodes
from rollreel.recording.batch_log import BatchColumn
from tests.support.loops import filmed, frames
from tests.support.server import serving

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::rollreel.RollreelWarning")]


@pytest.fixture(autouse=True)
def with_torch():
    """Not at the top, or the quick subset would import it too."""
    global torch, simulators
    import torch

    from tests.support import simulators


def isaac(**options):
    return gym.make("LikeIsaacLab-v0", **options)


def maniskill(**options):
    return gym.make("LikeManiSkill-v0", **options)


def step(env, times=1):
    """Each action is the number of its episode, and the count of steps before it."""
    base = env.unwrapped
    for _ in range(times):
        result = env.step(base.share("actions", np.stack([base.numbers, base.steps], 1) * 1.0))
    return result


def stored():
    """By number, once their actions and rewards are found right."""
    episodes = {int(each.trace.actions[0, 0]): each for each in find_episodes()}
    assert len(episodes) == len(find_episodes())
    for number, each in episodes.items():
        index, steps = number // 100, range(each.length)
        assert each.metrics["env_index"] == index
        assert each.trace.actions.tolist() == [[number, step] for step in steps]
        assert each.trace.rewards.tolist() == [step + 1 + index for step in steps]
        assert each.return_ == each.trace.rewards.sum()
    return episodes


def endings():
    return {number: (each.length, each.ended, each.outcome) for number, each in stored().items()}


def cut(length):
    return length, "interrupted", "unknown"


def test_it_goes_where_isaac_labs_scripts_put_record_video():
    env = RecordEpisodes(isaac(cfg=object()), "a", "none", info_keys=["progress"], task=[*"xyz"])
    assert isinstance(env, gym.Wrapper) and isinstance(env.unwrapped, simulators.IsaacLab)
    env.reset(seed=1)
    env.set_params(goal=torch.tensor([7, 8, 9]))
    for count in range(7):
        env.checkpoint = count
        env.annotate(value=torch.arange(3.0, requires_grad=True)[:, None] + count, note="same")
        step(env)
    env.close()
    assert endings() == {
        0: (3, "terminated", "success"),
        1: (3, "terminated", "failure"),
        2: cut(1),
        100: (4, "terminated", "success"),
        101: cut(3),
        200: (5, "terminated", "success"),
        201: cut(2),
    }
    first, second = stored()[100], stored()[101]
    assert (first.env, first.task, first.seed) == ("LikeIsaacLab-v0", "y", None)
    assert (first.params, first.checkpoint, second.checkpoint) == ({"goal": 8}, 0, 4)
    assert first.trace.signals["progress"][1:].tolist() == [0.1, 0.2, 0.3, 0.4]
    assert second.trace.signals["value"][:3].tolist() == [5, 6, 7]
    assert second.trace.signals["note"] == ["same"] * 3 + [None]
    assert first.trace.last_observation is None  # It shows only the next episode's first.


@pytest.mark.parametrize("keeps_all", [False, True])
def test_observations_are_kept_by_their_keys(keeps_all):
    rule = "max(progress) > 0.35"
    with RecordEpisodes(isaac(), "a", "none", rule, keep_observations=keeps_all) as env:
        env.reset()
        step(env, 7)
    for number, each in stored().items():
        rows = [[number, step] for step in range(each.length + 1)]
        if each.ended == "terminated":
            rows[-1] = [None, None]
            assert each.outcome == ("success" if each.length > 3 else "failure")
        assert each.trace.to_json()["observations"] == (rows if keeps_all else None)
        assert each.trace.first_observation.tolist() == rows[0]
        assert each.trace.labels["observation"] == ["policy[0]", "policy[1]"]


def test_a_rule_reads_a_batchs_observations():
    envs = under(maniskill(), True, film="none", outcome="sum(obs[1]) = 21 and min(obs[0]) >= 100")
    envs.reset()
    step(envs, 12)
    envs.close()
    outcomes = {number: outcome for number, (*_, outcome) in endings().items()}
    assert outcomes == {n + k: "success" if n else "failure" for n in (0, 100, 200) for k in (0, 1)}


@pytest.mark.parametrize("through", ["the wrapper", "unwrapped"])
def test_a_reset_of_some_environments_cuts_only_those(through):
    with RecordEpisodes(isaac(), "a", "none") as env:
        env.reset()
        step(env, 2)
        (env.unwrapped if through == "unwrapped" else env).reset(env_ids=torch.tensor([0, 2]))
        env.set_params(goal=env.unwrapped.numbers)
        env.annotate(value=env.unwrapped.numbers)
        step(env, 3)
    goals = {number: each.params["goal"] for number, each in stored().items() if each.params}
    assert goals == {1: 1, 100: 100, 201: 201}
    assert stored()[201].trace.signals["value"][0] == 201
    assert endings() == {
        0: cut(2),
        1: (3, "terminated", "failure"),
        100: (4, "terminated", "success"),
        101: cut(1),
        200: cut(2),
        201: cut(3),
    }


@pytest.mark.filterwarnings("ignore:.*lacks the last frame")
def test_a_success_that_stays_in_the_extras_is_not_the_next_episodes():
    class WritingAtResets(gym.Wrapper):
        latest = np.zeros(3, bool)

        def step(self, actions):
            *result, extras = self.env.step(actions)
            self.latest = np.where(result[2], extras["success"], self.latest)
            return *result, {"success": self.latest}

    with RecordEpisodes(WritingAtResets(isaac()), "a", lambda index: index == 1) as env:
        env.reset()
        step(env, 10)
    outcomes = {number: each.outcome for number, each in stored().items() if each.length > 2}
    assert outcomes == {n: ["success", "failure"][n % 2] for n in (0, 1, 2, 100, 101, 200, 201)}
    assert [each.id for each in filmed()] == [stored()[1].id]


def test_counts_that_are_drawn_anew_in_mid_episode_are_no_reset(monkeypatch):
    offsets = np.zeros(3, int)
    counts = property(lambda self: torch.tensor(self.steps + offsets))
    monkeypatch.setattr(simulators.IsaacLab, "episode_length_buf", counts)
    with RecordEpisodes(isaac(), "a", "none") as env:
        env.reset()
        step(env, 2)
        offsets[:] = -2, 7, 30
        step(env)
    assert endings() == {0: (3, "terminated", "success"), 100: cut(3), 200: cut(3)}


def test_a_task_that_starts_its_count_of_steps_at_random_still_resets_itself(monkeypatch):
    spread = property(lambda self: torch.tensor(self.steps + 40))
    monkeypatch.setattr(simulators.IsaacLab, "episode_length_buf", spread)
    with RecordEpisodes(isaac(num_envs=1), "a", "none") as env:
        env.reset(seed=4)
        step(env, 6)
    assert endings() == {0: (3, "terminated", "success"), 1: (3, "terminated", "failure")}
    assert [stored()[number].seed for number in (0, 1)] == ["4", None]


def test_one_viewport_is_drawn_once_a_step_and_filmed_as_the_scene(library):
    with (
        pytest.warns(RollreelWarning, match="lacks the last frame") as warned,
        RecordEpisodes(isaac(num_envs=12), "a", film=2) as env,
    ):
        env.reset()
        step(env, 8)
    assert len(warned) == 1
    episodes = stored()
    assert {each.id for each in filmed()} == {episodes[0].id, episodes[2].id}
    assert env.unwrapped.renders == 6
    for number in 0, 2:
        assert frames(episodes[number], "scene") == [(number, step) for step in range(3)]
        assert "the whole batch of 12 environments" in episodes[number].warnings[0]
    assert episodes[0].trace.to_json()["observations"] == [[0, 0], [0, 1], [0, 2], [None, None]]
    with serving(library) as address:
        page = httpx.get(f"{address}/e/{episodes[0].id}").text
    assert 'data-name="scene"' in page and "the whole batch of 12 environments" in page
    assert "only environment 0's episodes are filmed" in episodes[100].video.cause


def test_the_scene_is_filmed_by_hand_only_once():
    with RecordEpisodes(isaac(), "a", "none") as env:
        env.reset()
        step(env)
        env.start_filming()
        step(env)
    [episode] = filmed()
    assert (episode.views["scene"].first_step, frames(episode)) == (1, [(0, 1), (0, 2)])


def under(env, ignores, **options):
    return simulators.ManiSkillVectorEnv(RecordEpisodes(env, "a", **options), ignores)


def around(env, ignores, **options):
    return RecordEpisodes(simulators.ManiSkillVectorEnv(env, ignores), "a", **options)


def around_scaling(env, ignores, **options):
    envs = gym.wrappers.vector.TransformReward(
        simulators.ManiSkillVectorEnv(env, ignores), lambda rewards: rewards.mul_(0)
    )
    return RecordVectorEpisodes(envs, "a", **options)


@pytest.mark.parametrize("wrap", [under, around, around_scaling])
def test_maniskills_vector_resets_each_environment_after_its_last_frame(wrap):
    envs = wrap(maniskill(num_envs=2, render_mode="all"), False, film="all")
    envs.reset(seed=[5, 6])
    step(envs, 8)
    envs.close()
    assert endings() == {
        0: (2, "terminated", "success"),
        1: (6, "truncated", "failure"),
        100: (3, "terminated", "success"),
        101: cut(5),
    }
    for number, each in stored().items():
        states = [(number, step) for step in range(each.length + 1)]
        assert frames(each) == [*map(tuple, each.trace.observations)] == states
        assert each.metrics["elapsed_steps"] == each.length
        assert each.seed == {0: "5", 100: "6"}.get(number)


@pytest.mark.parametrize("wrap", [under, around])
def test_ignored_terminations_end_nothing(wrap):
    envs = wrap(maniskill(), True, film=lambda index: index == 1, stride=4)
    envs.reset()
    step(envs, 14)  # The last is a success in environment 0.
    envs.close()
    each_has = [(6, "truncated", "success"), (6, "truncated", "failure"), cut(2)]
    assert endings() == {100 * i + k: each_has[k] for i in range(3) for k in range(3)}
    first = stored()[100]
    assert (first.metrics["first_success_step"], first.metrics["success_at_end"]) == (3, 0)
    assert frames(first) == [(100, 0), (100, 4), (100, 6)]
    assert stored()[200].trace.last_observation.tolist() == [200, 6]


@pytest.mark.parametrize("through", ["the wrapper", "unwrapped"])
def test_bare_maniskill_runs_from_one_reset_to_the_next(through):
    simulators.ManiSkillVectorEnv(maniskill())  # which leaves its mode in the class's metadata
    with RecordEpisodes(maniskill(), "a", "none") as env:
        env.reset()
        step(env, 2)
        (env.unwrapped if through == "unwrapped" else env).reset(options={"env_idx": [0, 2]})
        step(env, 3)
        env.reset(options={"env_idx": torch.tensor([1])})
        step(env, 3)
    assert endings() == {
        0: (2, "terminated", "success"),
        1: (6, "truncated", "failure"),
        100: (5, "terminated", "success"),
        101: cut(3),
        200: cut(2),
        201: (6, "truncated", "failure"),
    }
    assert stored()[0].trace.last_observation.tolist() == [0, 2]


@pytest.mark.parametrize("steps", [3, 4])
def test_at_the_close_those_that_ran_on_are_whole_only_if_the_loop_waited_for_all(steps):
    with RecordEpisodes(maniskill(), "a", "none") as env:
        env.reset()
        step(env, steps)
    won = steps, "terminated", "success"
    expected = [won] * 3 if steps == 4 else [cut(3), won, cut(3)]
    assert endings() == dict(zip([0, 100, 200], expected, strict=True))


def test_maniskills_single_environment_takes_an_unbatched_action():
    with RecordEpisodes(maniskill(num_envs=1), "a", "all") as env:
        env.reset(seed=3)
        env.step(np.array([0.0, 0])), env.step(np.array([0.0, 1]))
    assert endings() == {0: (2, "terminated", "success")}
    assert (stored()[0].seed, frames(stored()[0], "main")) == ("3", [(0, 0), (0, 1), (0, 2)])


def test_a_batch_of_one_that_a_wrapper_unpacks_is_an_ordinary_environment():
    with RecordEpisodes(simulators.CPUGymWrapper(maniskill(num_envs=1)), "a", "none") as env:
        env.reset()
        env.step(np.zeros(2)), env.step(np.zeros(2))
    [episode] = find_episodes()
    assert type(env) is RecordEpisodes
    assert (episode.length, episode.return_, episode.outcome) == (2, 3, "success")


def test_what_cannot_be_recorded_truly_is_refused():
    with pytest.raises(ValueError, match=r"TransformReward may hide.*Apply RecordEpisodes first"):
        RecordEpisodes(gym.wrappers.TransformReward(isaac(), abs), "a", "none")
    with pytest.raises(ValueError, match="render_mode is None"):
        around(maniskill(render_mode=None), False)
    with pytest.raises(ValueError, match="agent is for PettingZoo"):
        RecordEpisodes(isaac(), "a", agent=1)


def test_a_step_that_cannot_be_read_cuts_the_episodes_and_raises_nothing():
    class Garbling(gym.Wrapper):
        count = 0

        def step(self, actions):
            observations, rewards, *rest = self.env.step(actions)
            self.count += 1
            return observations, rewards[:1] if self.count == 2 else rewards, *rest

    with (
        pytest.warns(RollreelWarning, match="Not recorded"),
        RecordEpisodes(Garbling(isaac(num_envs=2)), "a", "none") as env,
    ):
        env.reset()
        step(env, 6)
    assert endings() == {0: cut(1), 1: (3, "terminated", "failure"), 100: cut(1), 101: cut(2)}


def test_several_agents_in_each_environment_are_a_team():
    class Pair(gym.Wrapper):
        def step(self, actions):
            observations, *values, info = self.env.step(actions["left"])
            return observations, *({"left": each, "right": each} for each in values), info

    with RecordEpisodes(Pair(isaac(num_envs=2)), "a", "none") as env:
        env.reset()
        for _ in range(3):
            env.step({"left": torch.ones(2, 1), "right": torch.tensor([[2], [3]])})
    [episode] = find_episodes(where="ended=terminated")
    assert (episode.return_, episode.trace.to_json()["actions"]) == (
        12,
        [{"left": [1], "right": [2]}] * 3,
    )


@pytest.mark.filterwarnings("ignore::rollreel.RollreelWarning")
@pytest.mark.parametrize("kind", ["isaac", "under", "around"])
def test_transfers_from_the_device_do_not_grow_with_the_batch(kind):
    def count_transfers(count):
        make = isaac if kind == "isaac" else maniskill
        env = make(num_envs=count)
        env.unwrapped.tensor = simulators.OnDevice
        options = {"film": lambda index: index < 2, "info_keys": ["progress", "elapsed_steps"]}
        env = {"under": under, "around": around}.get(kind, plain)(env, False, **options)
        env.reset()
        counts = []
        for _ in range(7):
            simulators.OnDevice.transfers = 0
            step(env)
            counts.append(simulators.OnDevice.transfers)
        env.close()
        return counts

    def plain(env, _, **options):
        return RecordEpisodes(env, "a", **options)

    counts = count_transfers(12)
    assert counts == count_transfers(48)
    assert 2 <= min(counts) <= max(counts) <= 7, counts


@pytest.mark.parametrize("ignores", [False, True])
def test_an_ordinary_step_runs_the_same_lines_for_any_number_of_environments(ignores):
    def count_lines(count):
        envs = around(maniskill(num_envs=count), ignores, film="none", info_keys=["elapsed_steps"])
        envs.reset()
        envs.checkpoint, lines = 0, itertools.count()
        if ignores:
            step(envs, 3)
            envs.checkpoint = 1

        def trace(frame, event, argument):
            if frame.f_globals["__name__"].startswith("rollreel"):
                next(lines)
                return trace
            return None

        sys.settrace(trace)
        try:
            envs.annotate(value=torch.ones(count))
            step(envs)
            if ignores:
                envs.checkpoint = 2
        finally:
            sys.settrace(None)
        envs.close()
        return next(lines)

    count_lines(3)  # fills caches
    assert count_lines(6) == count_lines(60)


@pytest.mark.parametrize("make", [isaac, maniskill])
def test_ctrl_c_at_any_line_loses_no_finished_episode(make):
    env = RecordEpisodes(make(num_envs=2), "a", "none")
    base = env.unwrapped

    def interrupt(frame, event, argument):
        nonlocal lines_left
        module = frame.f_globals["__name__"]
        if not module.startswith("rollreel.recording") or module.endswith(("safety", "batches")):
            return None
        # Unlike a signal, a trace function can raise between a block and its lock's release.
        if "with self._lock" in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
            return interrupt
        if event == "line" and (base.steps[1] == 3) and (lines_left := lines_left - 1) < 0:
            raise KeyboardInterrupt
        return interrupt

    for tries in itertools.count(1):
        base.numbers[:] = -1, 99
        env.checkpoint = tries
        env.reset()
        step(env, 2)
        lines_left = tries * 4
        try:
            sys.settrace(interrupt)
            step(env)
            env.reset()
        except KeyboardInterrupt:
            continue
        finally:
            sys.settrace(None)
        break
    env.close()
    ended = find_episodes(where="ended=terminated")
    per_try = [(3, 6)] if make is isaac else [(3, 6), (3, 9)]
    assert sorted((each.length, each.return_) for each in ended) == sorted(per_try * tries)
    assert {len(each.trace.actions) for each in ended} == {3} and tries > 40


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 90), st.booleans(), st.sets(st.integers(0, 4)))))
def test_a_column_gives_each_environment_its_rows_since_its_restart(stretches):
    column, expected, numbers = BatchColumn(5), [[] for _ in range(5)], itertools.count()
    for rows, is_wide, restarted in stretches[:12]:
        for _ in range(rows):
            batch = np.array([[next(numbers)] * (1 + is_wide) for _ in range(5)])
            column.append(batch)
            for own, row in zip(expected, batch.tolist(), strict=True):
                own.append(row)
        for index in restarted:
            assert [row for piece in column.read(index) for row in piece.tolist()] == expected[
                index
            ]
            expected[index] = []
        column.restart(np.array([*restarted], int))


def test_one_long_episode_does_not_keep_the_rest_of_the_batch_in_memory():
    column, batch = BatchColumn(1000), np.ones((1000, 10), np.float32)
    tracemalloc.start()
    for row in range(1, 2001):
        column.append(batch)
        if row % 50 == 0:
            column.restart(np.arange(1, 1000))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(next(column.read(0))) == 2000
    assert held < 200 * batch.nbytes
