"""Which observations and infos are kept, against what the bare environments answer."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from pettingzoo.classic.rps import rps
from pettingzoo.classic.tictactoe import tictactoe

import rollreel
from rollreel import RecordEpisodes, RecordVectorEpisodes, find_episodes
from rollreel.core.trace import Trace, fit_trace
from rollreel.library.jobs import get_recipe
from rollreel.rollout.replay import ReplayError, replay_observations
from tests.support.loops import painted, play
from tests.support.odd_envs import KEYED

pytestmark = pytest.mark.filterwarnings("error::rollreel.RollreelWarning", "ignore:.*not searched")

KEYED_NAMES = ["arm.qpos[0]", "arm.qpos[1]", "goal[0]", "goal[1]", "pair.0", "pair.1[0]", "speed"]
POLE_NAMES = ["position", "speed", "angle", "spin"]


def keyed_rows(seed):
    return [[k, -k, seed, 7, 1, 2 * k, k / 2] for k in range(6 + seed % 7)]


def pole_rows(seed, repeat=1):
    """Those that an agent sees who always pushes left."""
    env = gym.make("CartPole-v1")
    rows, is_over = [env.reset(seed=seed)[0].tolist()], False
    while not is_over:
        for _ in range(repeat):
            if not is_over:
                observation, _, is_over, *_ = env.step(0)
        rows.append(observation.tolist())
    return rows


def replayed(library, episode):
    return replay_observations(get_recipe(library, episode.id), episode.trace)


def by_seed(**filters):
    return find_episodes(sort="seed", **filters)


@pytest.mark.parametrize(
    ("options", "keeps_all"),
    [
        ({}, False),
        ({"phase": "train"}, False),
        ({"outcome": "always(action = 0) and ever(is_success)"}, False),
        ({"phase": "eval", "keep_observations": False}, False),
        ({"phase": "eval"}, True),
        ({"keep_observations": True}, True),
        ({"outcome": "max(obs[1]) > 5"}, True),
        ({"film": "all"}, True),
    ],
)
def test_training_keeps_the_ends_and_evaluations_all(options, keeps_all):
    with RecordEpisodes(painted(), "a", **{"film": "none"} | options) as env:
        play(env, [3])
    trace, rows = find_episodes()[0].trace, [[3, step] for step in range(9)]
    assert [trace.first_observation.tolist(), trace.last_observation.tolist()] == rows[::8]
    assert trace.to_json()["observations"] == (rows if keeps_all else None)


def test_an_option_that_is_no_flag_is_refused():
    with pytest.raises(ValueError, match="keep_observations must be True or False"):
        RecordEpisodes(painted(), "a", keep_observations="all")


def test_keys_name_the_numbers_in_whatever_order_they_come(library):
    rollreel.evaluate(KEYED, lambda _: 0, "evaluated", seeds=3, film="none")
    with RecordEpisodes(gym.make(KEYED), "trained", "none") as env:
        play(env, range(3))
    pairs = zip(by_seed(run="evaluated"), by_seed(run="trained"), strict=True)
    for seed, (whole, ends) in enumerate(pairs):
        assert ends.trace.last_observation.tolist() == keyed_rows(seed)[-1]
        assert ends.trace.labels["observation"] == KEYED_NAMES
        for trace in whole.trace, replayed(library, ends):
            assert trace.observations.tolist() == keyed_rows(seed)
            assert trace.labels["observation"] == KEYED_NAMES
    found = find_episodes(where="ever(arm.qpos[1] < -5 and goal[0] = 1 and pair.1[0] > speed)")
    assert ([(e.run, e.seed) for e in found], found.unsearched) == ([("evaluated", "1")], 3)


def hand_over(observations, **options):
    with rollreel.open_run("a", film="none", **options) as run, run.episode() as episode:
        episode.start(observation=observations[0])
        for observation in observations[1:]:
            episode.step(observation=observation, reward=1)
    return find_episodes()[-1].trace


def test_the_users_names_follow_the_order_that_the_run_first_saw():
    trace = hand_over([{"y": 1, "x": 2}, {"x": 4, "y": 3}], observation_names=["up", "along"])
    assert trace.observations.tolist() == [[1, 2], [3, 4]]
    assert trace.labels["observation"] == ["up", "along"]


def test_a_dict_that_is_too_large_keeps_what_fits():
    trace = hand_over([{"a": np.ones(400), "b": np.full(300, 2), "c": 3, "d": np.ones(600)}] * 2)
    assert trace.labels["observation"] == [*(f"b[{at}]" for at in range(300)), "c"]
    assert trace.observations.tolist() == [[2] * 300 + [3]] * 2


def test_what_comes_and_goes_leaves_gaps():
    trace = hand_over([None, {"x": 1}, {"obs": [7, 8], "x": 2}, {"obs": [9], "a": 0.5}])
    assert trace.labels["observation"] == ["a", "obs[0]", "obs[1]", "x"]
    gap = None
    rows = [[gap] * 4, [gap, gap, gap, 1], [gap, 7, 8, 2], [0.5, 9, gap, gap]]
    assert (trace.to_json()["observations"], trace.first_observation) == (rows, None)
    assert len(find_episodes(where="min(obs[0]) = 7")) == 1


def test_a_raw_training_episode_keeps_all_on_request():
    assert hand_over([1, 2, 3], phase="train").observations is None
    assert hand_over([1, 2, 3], phase="train", keep_observations=True).observations.size == 3


class Scaled(gym.ObservationWrapper):
    def observation(self, observation):
        observation *= 100
        return observation


@pytest.mark.parametrize(
    ("wrap", "repeat"),
    [
        (wrappers.NormalizeObservation, 1),
        (lambda env: wrappers.FrameStackObservation(env, 3), 1),
        (lambda env: wrappers.MaxAndSkipObservation(env, 2), 2),
        (Scaled, 1),
    ],
)
def test_under_wrappers_a_name_means_the_environments_own_number(library, wrap, repeat):
    def make(render_mode=None):
        return wrap(gym.make("CartPole-v1", render_mode=render_mode))

    with RecordEpisodes(make("rgb_array"), "a", film=2, size=32, stride=9) as env:
        play(env, [4, 4])
    rollreel.evaluate(make, lambda _: 0, "a", seeds=[4], film="none")
    filmed, unfilmed, evaluated = find_episodes()
    rows = pole_rows(4, repeat)
    assert unfilmed.trace.first_observation.tolist() == rows[0]
    assert unfilmed.trace.last_observation.tolist() == rows[-1]
    for trace in filmed.trace, evaluated.trace, replayed(library, unfilmed):
        assert (trace.observations.tolist(), trace.labels["observation"]) == (rows, POLE_NAMES)


def test_what_only_a_wrapper_makes_has_names_of_its_own(library):
    for run, keeps in ("kept", True), ("ends", False):
        env = wrappers.TimeAwareObservation(gym.make("CartPole-v1"))
        options = {"observation_names": [*"abcdt"], "keep_observations": keeps}
        with RecordEpisodes(env, run, "none", **options) as env:
            play(env, [4])
    steps = len(pole_rows(4)) - 1
    for name in "t", "wrapped_obs[4]":
        assert [each.run for each in find_episodes(where=f"max({name}) = {steps}")] == ["kept"]
    assert find_episodes(where="max(obs[0]) < 9").unsearched == 2
    with pytest.raises(ReplayError, match="A wrapper made its observations"):
        replayed(library, find_episodes(run="ends")[0])


def test_parallel_agents_keep_their_own():
    rule = "ever(player_0/obs = 2) and last(obs) = 0"
    env = RecordEpisodes(rps.parallel_env(max_cycles=3), "a", "none", rule, agent="player_1")
    env.reset()
    for move in 1, 2, 1:
        env.step({"player_0": 0, "player_1": move})
    env.close()
    [episode] = find_episodes()
    seen = {name: own.observations.ravel().tolist() for name, own in episode.trace.agents.items()}
    assert seen == {"player_0": [3, 1, 2, 1], "player_1": [3, 0, 0, 0]}
    assert episode.outcome == "success"


@pytest.mark.parametrize("phase", ["eval", "train"])
def test_in_turns_an_agent_keeps_what_the_loop_observes(phase):
    env = RecordEpisodes(tictactoe.env(), "a", "none", phase=phase)
    env.reset()
    for move in 0, 3, 1, 4, 2:
        env.last()
        env.step(move)
    env.close()
    own = find_episodes()[0].trace.agents["player_2"]
    assert own.labels["observation"][8:10] == ["action_mask[8]", "observation[0]"]
    assert (own.first_observation[:9].sum(), own.last_observation[:9].sum()) == (8, 6)
    found = find_episodes(where="first(player_2/action_mask[1] = 0) = 3")
    assert (len(found), found.unsearched) == ((1, 0) if phase == "eval" else (0, 1))


def test_rllibs_agents_keep_their_own_and_get_them_back(library):
    for run, phase in ("whole", "eval"), ("ends", "train"):
        with RecordEpisodes(gym.make("Team-v0"), run, "none", phase=phase) as env:
            env.reset(seed=1)
            while not env.step({"a": 0, "b": 1})[2]["__all__"]:
                pass
    [whole], [ends] = (find_episodes(run=run) for run in ("whole", "ends"))
    for trace in whole.trace, replayed(library, ends):
        assert trace.agents["a"].observations.tolist() == [[1, step] for step in range(7)]
        assert trace.agents["b"].observations.tolist() == [[-1, -step] for step in range(7)]


def test_a_trace_that_is_too_large_gives_up_its_agents_observations_first(monkeypatch):
    steps = {"rewards": np.ones(3), "actions": []}
    own = Trace(**steps, observations=np.ones((4, 500)))
    monkeypatch.setattr("rollreel.limits.MAX_TRACE_BYTES", 1000)
    parts, left_out = fit_trace(Trace(**steps, agents={"a": own}), for_upload=False)
    assert (left_out, list(Trace.from_bytes(b"".join(parts)).agents)) == (["observations"], ["a"])


def drive_vector(envs, seeds):
    envs.reset(seed=seeds)
    for _ in range(12):
        envs.step(np.zeros(len(seeds), int))
    envs.close()


def judge_poles(rule):
    with RecordEpisodes(gym.make("CartPole-v1"), "a", "none", rule) as env:
        play(env, range(4))


def judge_vector(rule):
    drive_vector(
        RecordVectorEpisodes(gym.make_vec("CartPole-v1", 4, "sync"), "a", "none", rule),
        [0, 1, 2, 3],
    )


def judge_raw(rule):
    options = {"outcome": rule, "observation_names": POLE_NAMES, "phase": "train"}
    with rollreel.open_run("a", film="none", **options) as run:
        for seed in range(4):
            with run.episode(seed=seed) as episode:
                for row in pole_rows(seed):
                    episode.step(observation=row)


def judge_evaluation(rule):
    rollreel.evaluate("CartPole-v1", lambda _: 0, "a", seeds=4, film="none", outcome=rule)


@pytest.mark.parametrize("record", [judge_poles, judge_vector, judge_raw, judge_evaluation])
def test_a_rule_reads_every_step(record):
    record("always(abs(angle) < 0.235)")
    wanted = [max(abs(row[2]) for row in pole_rows(seed)) < 0.235 for seed in range(4)]
    found = by_seed(where="seed>=0")
    assert [each.outcome for each in found] == ["success" if w else "failure" for w in wanted]
    assert len(set(wanted)) == 2


@pytest.mark.parametrize(
    "rule",
    ["max(reward/late) > 5", "ever(grip.width > 10)", 'ever(mode = "late")', "max(speed) > 2.5"],
)
def test_a_rule_records_the_infos_that_it_names(rule):
    with RecordEpisodes(gym.make(KEYED), "a", "none", rule) as env:
        play(env, range(2))
    assert [each.outcome for each in by_seed()] == ["failure", "success"]
    # The info's `speed` would hide the observation's.
    assert len(by_seed()[0].trace.signals) == ("speed" not in rule)
    assert [each.seed for each in find_episodes(where=rule)] == ["1"]


def test_a_rule_in_the_form_of_a_flag_reads_an_observation_too():
    with RecordEpisodes(gym.make(KEYED), "a", "none", "ever(pair.0)") as env:
        play(env, [0])
    assert find_episodes()[0].outcome == "success"


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_keeps_each_environments_own_keys(mode):
    def make():
        return wrappers.FlattenObservation(gym.make(KEYED, has_text=False))

    envs = gym.vector.SyncVectorEnv([make] * 2, autoreset_mode=mode)
    drive_vector(RecordVectorEpisodes(envs, "a", "none", phase="eval"), [10, 21])
    found = find_episodes(where="ended=terminated")
    assert len(found) >= 2
    for each in found:
        seed = int(each.trace.observations[0, 2])
        assert each.trace.observations.tolist() == keyed_rows(seed)


def test_a_natively_batched_environment_keeps_all_in_columns():
    bare, envs = (gym.make_vec("CartPole-v1", 3, "vector_entry_point") for _ in range(2))
    envs = RecordVectorEpisodes(envs, "a", "none", "max(angle) > 0.2")
    seen = [
        bare.reset(seed=5)[0].copy(),
        *(bare.step(np.zeros(3, int))[0].copy() for _ in range(14)),
    ]
    envs.reset(seed=5)
    for _ in range(14):
        envs.step(np.zeros(3, int))
    envs.close()
    for index in range(3):
        first, second = find_episodes(where=f"env_index={index}", sort="date")
        rows = np.concatenate([first.trace.observations, second.trace.observations])
        assert (rows.tolist(), first.outcome) == (np.array(seen)[:, index].tolist(), "success")


@pytest.mark.slow
def test_wrappers_out_of_reach_do_not_pass_for_the_environment():
    envs = gym.make_vec("CartPole-v1", 1, "async", wrappers=[wrappers.NormalizeObservation])
    drive_vector(RecordVectorEpisodes(envs, "a", "none", phase="eval"), [0])
    assert len(find_episodes(where="max(wrapped_obs[2]) > 1")) >= 1
    assert find_episodes(where="max(obs[2]) > 1").unsearched == len(find_episodes())
    assert find_episodes()[0].trace.labels == {"observed": "wrapped_obs"}
