"""Who ended an episode, and what follows for its outcome."""

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from rollreel import RecordEpisodes, RollreelWarning, find_episodes, open_run
from rollreel.core.outcomes import FinishedEpisode
from rollreel.core.rules import decide, parse_rule
from tests.support.commands import rollreel as command
from tests.support.commands import write
from tests.support.loops import frames, painted, play
from tests.support.wrappers import EarlyStop, LifeLoss, Repeat, ResetAtOnce


def balance(observation):
    return int(observation[2] + 0.5 * observation[3] > 0)


def record(env, seeds=(0,), policy=lambda _: 0, **options):
    with RecordEpisodes(env, **{"run": "a", "film": "none"} | options) as recorded:
        play(recorded, seeds, policy)
    return find_episodes()


class Scripted(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(2)

    def __init__(self, *infos):
        self.infos = infos

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, self.infos[0]

    def step(self, action):
        self.steps += 1
        return 0, 1.0, False, self.steps + 1 == len(self.infos), self.infos[self.steps]


@pytest.mark.parametrize(
    ("name", "outcome"), [("MountainCar-v0", "failure"), ("CartPole-v1", "unknown")]
)
def test_a_known_rule_reads_the_environments_own_flags(name, outcome):
    record(EarlyStop(gym.make(name)), [0, 1])
    rollreel.evaluate(lambda: EarlyStop(gym.make(name)), lambda _: 0, "b", seeds=1, film="none")
    episodes = find_episodes()
    assert len(episodes) == 3
    for each in episodes:
        assert (each.outcome, each.reason, each.length) == (outcome, "stopped by a wrapper", 3)
        ending = each.trace.ending
        assert (ending.by, ending.terminated, ending.env_terminated) == ("wrapper", True, False)


def test_an_ending_that_a_wrapper_hides_still_decides():
    class PlayOn(gym.Wrapper):
        def step(self, action):
            observation, reward, _, truncated, info = self.env.step(action)
            return observation, reward, False, truncated, info

    lake = gym.make("FrozenLake-v1", desc=["SG"], is_slippery=False, max_episode_steps=4)
    [episode] = record(PlayOn(lake), policy=lambda _: 2)
    assert (episode.outcome, episode.length, episode.ended) == ("success", 4, "truncated")


def test_each_ender_is_named():
    with RecordEpisodes(gym.make("CartPole-v1", max_episode_steps=20), "a", "none") as env:
        play(env, [0])
        play(env, [0], balance)
        for _ in range(2):
            env.reset(seed=0)
            env.step(0)
    rollreel.evaluate("CartPole-v1", balance, "b", seeds=1, film="none", max_steps=7)
    assert [each.trace.ending.by for each in find_episodes()] == [
        "environment",
        "time limit",
        "reset",
        "close",
        "step cap",
    ]


def test_the_stored_facts_are_enough_to_judge_again():
    infos = [{"held": step == 2, "stage": f"s{step}", "far": 0.5} for step in range(4)]
    [episode] = record(Scripted(*infos))
    trace = episode.trace
    assert (episode.outcome, trace.ending.first_true) == ("unknown", {"held": 2})
    assert trace.to_json()["ending"]["info"] == {"held": False, "stage": "s3", "far": 0.5}
    again = FinishedEpisode(
        **{name: getattr(episode, name) for name in ("env", "seed", "return_", "length")},
        **{name: getattr(trace, name) for name in ("rewards", "actions", "ending")},
        observation=trace.last_observation,
        info=trace.ending.info,
    )
    rules = "ever(held)", "last(held)", "stage=s3", "terminated"
    outcomes = [decide(again, parse_rule(rule))[0].outcome for rule in rules]
    assert outcomes == ["success", "failure", "success", "failure"]


def test_a_flag_that_is_true_only_at_the_reset_is_no_success():
    infos = {"success": True}, {"success": False}, {"success": False}
    record(Scripted(*infos))
    rollreel.evaluate(Scripted(*infos), lambda _: 0, "b", seeds=1, film="none")
    assert [each.outcome for each in find_episodes()] == ["failure", "failure"]


@pytest.mark.parametrize(("is_stricter", "outcome"), [(False, "success"), (True, "failure")])
def test_a_flag_between_repeated_steps_counts_unless_a_wrapper_redefines_it(is_stricter, outcome):
    class Stricter(gym.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"success": False}

    env = Scripted(*({"success": step == 1 + is_stricter} for step in range(5)))
    [episode] = record(Repeat(Stricter(env) if is_stricter else env))
    assert episode.outcome == outcome


def test_a_rule_sees_the_environment_as_a_wrapper_left_it_and_the_video_ends_there():
    env = EarlyStop(painted(length=9), after=5)
    rule = lambda episode: env.unwrapped.steps == episode.observation[1] == 5  # noqa: E731
    first, _ = record(env, [1, 2], outcome=rule, film="all", stride=3)
    assert (first.outcome, frames(first)) == ("success", [(1, 0), (1, 3), (1, 5)])


def test_a_wrapper_that_resets_in_the_last_step_loses_none():
    with RecordEpisodes(ResetAtOnce(painted(length=3)), "a", "all") as env:
        env.reset(seed=0)
        for _ in range(6):
            env.step(0)
    first, second = find_episodes()
    assert [(each.length, each.outcome) for each in (first, second)] == [
        (3, "success"),
        (3, "failure"),
    ]
    assert frames(first) == [(0, 0), (0, 1), (0, 2)]


def test_a_fall_that_a_wrapper_hides_by_resetting_is_still_an_episode():
    class Respawn(ResetAtOnce):
        def step(self, action):
            observation, reward, *_, info = super().step(action)
            return observation, reward, False, False, info

    episodes = record(gym.wrappers.TimeLimit(Respawn(painted(length=3)), 7))
    assert [(e.length, e.return_) for e in episodes] == [(3, 3), (3, 3), (1, 1)]
    assert [each.outcome for each in episodes[:2]] == ["success", "failure"]


@pytest.mark.parametrize("way", ["_env", "unwrapped"])
@pytest.mark.filterwarnings("ignore::rollreel.RollreelWarning")
def test_a_wrapper_that_takes_another_way_down_gets_no_false_return(way):
    class Direct(gym.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self._env = env

        def reset(self, **options):
            return getattr(self, way).reset(**options)

        def step(self, action):
            return getattr(self, way).step(action)

    returns = [3, 3] if way == "_env" else [None, None]
    episodes = record(Direct(painted(length=3)), [0, 1])
    assert [each.return_ for each in episodes] == returns
    assert [(e.length, e.outcome) for e in episodes] == [(3, "success"), (3, "failure")]


def test_a_registered_task_that_wraps_another_has_its_own_return():
    gym.register("Tripled-v0", lambda: gym.wrappers.TransformReward(painted(), lambda r: 3 * r))
    assert record(gym.make("Tripled-v0"))[0].return_ == 15


def test_steps_after_the_end_are_not_dropped_in_silence():
    with RecordEpisodes(painted(length=2), "a", "none") as env:
        play(env, [0])
        with pytest.warns(RollreelWarning, match="resets itself"):
            env.step(0)


def test_rllibs_mappings_of_agents():
    class Pair(gym.Env):
        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return {"a": 0, "b": 0}, {}

        def step(self, actions):
            self.steps += 1
            is_over = {"a": self.steps > 2, "__all__": self.steps == 5}
            rewards = {"b": 2.0} if self.steps > 3 else {"a": 1.0, "b": 2.0}
            return {"b": 0}, rewards, is_over, {"__all__": False}, {"b": {"is_success": True}}

    with RecordEpisodes(Pair(), "a", "none") as env:
        env.reset()
        while not env.step({"a": 0, "b": 1})[2]["__all__"]:
            pass
    [each] = find_episodes()
    assert (each.length, each.return_, each.agents) == (5, 13, {"a": 3, "b": 10})
    assert (each.ended, each.outcome) == ("terminated", "success")
    assert each.trace.agents["b"].actions.tolist() == [1] * 5


@pytest.mark.parametrize("told", [None, "step", "finish"])
def test_raw_episodes_are_judged_only_if_told_how_they_ended(told):
    for name, policy in ("MountainCar-v0", lambda _: 1), ("CartPole-v1", balance):
        env = gym.make(name)
        with open_run("a", env=name, film="none") as run, run.episode() as episode:
            observation, flags = env.reset(seed=0)[0], {}
            while not any(flags.values()):
                observation, reward, terminated, truncated, _ = env.step(policy(observation))
                flags = {"terminated": terminated, "truncated": truncated}
                episode.step(reward=reward, **flags if told == "step" else {})
            episode.finish(**flags if told == "finish" else {})
    assert [(each.outcome, each.ended) for each in find_episodes()] == (
        [("failure", "truncated"), ("success", "truncated")] if told else [("unknown", None)] * 2
    )


@pytest.mark.parametrize(
    ("name", "step", "reason"),
    [
        ("CartPole-v1", {"terminated": False}, "survived only a shortened limit, not 500 steps"),
        ("Hopper-v0", {"terminated": False}, "stopped by the caller"),
        ("MountainCar-v0", {"truncated": False}, "how it ended was not recorded"),
        ("LunarLander-v3", {"terminated": True}, "its last reward is unknown"),
    ],
)
def test_a_raw_episode_that_lacks_a_fact_is_unknown(name, step, reason):
    with open_run("a", env=name, film="none") as run, run.episode() as episode:
        episode.step(**step)
    assert [(each.outcome, each.reason) for each in find_episodes()] == [("unknown", reason)]


def test_an_evaluation_plays_the_whole_game_under_a_life_loss_wrapper():
    make = lambda render_mode: LifeLoss(painted(length=9, render_mode=render_mode))  # noqa: E731
    result = rollreel.evaluate(make, lambda _: 0, "a", seeds=[2], film={"success": 1})
    [episode] = find_episodes()
    assert (result.mean_return, episode.length, episode.outcome) == (9, 7, "success")
    assert [step for _, step in frames(episode)] == [0, 1, 2, 3, 5, 6, 7, 9]


@pytest.mark.slow
def test_an_atari_game_scores_as_in_stable_baselines():
    from stable_baselines3.common import atari_wrappers
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    class Fire:
        def predict(self, observations, **_):
            return np.ones(1, int), None

    # AtariWrapper's own parts, without the one that needs OpenCV.
    parts = ["MaxAndSkipEnv", "EpisodicLifeEnv", "FireResetEnv", "ClipRewardEnv"]
    name = "ale_py:SpaceInvadersNoFrameskip-v4"
    env = Monitor(gym.make(name))
    for part in parts:
        env = getattr(atari_wrappers, part)(env)
    write("fire.py", "def act(observation): return 1")
    flags = [
        "--run",
        "a",
        "--policy",
        "fire.py:act",
        "--seeds",
        "0",
        "--film",
        "any=1",
        "--stride",
        "50",
        "--jobs",
        "1",
    ]
    command("record", name, *flags, *(f"--wrapper={atari_wrappers.__name__}:{p}" for p in parts))
    [episode] = find_episodes()
    assert episode.return_ == evaluate_policy(Fire(), env, 1)[0]
    assert (episode.metrics["lives"], episode.video.state) == (0, "ready")
