import numpy as np
import pytest

from rollreel.core.episode import Episode
from rollreel.core.outcomes import Outcome
from rollreel.core.rules import function_rule, parse_rule
from rollreel.errors import InputError
from rollreel.recording.buffer import EnvBuffer
from rollreel.recording.replay_log import StepLog


def judged(
    env="Own-v0",
    rewards=(1,),
    infos=None,
    *,
    rule=None,
    ends="terminated",
    x=0,
    params=None,
    time_limit=None,
):
    episode = Episode(id="a", run="a", origin="job", created_at=0, env=env, params=params or {})
    buffer = EnvBuffer(episode, parse_rule(rule) if isinstance(rule, str) else rule)
    buffer.start(StepLog(time_limit), None, ([0], {}))
    for step, (reward, info) in enumerate(zip(rewards, infos or [{}] * len(rewards), strict=True)):
        flags = [step + 1 == len(rewards) and flag in ends for flag in ("terminated", "truncated")]
        buffer.step_log.add_answer(result := ([x], reward, *flags, info))
        buffer.step(0, result)
    buffer.judge()
    return buffer.finish()[0]


@pytest.mark.parametrize(
    ("env", "story", "outcome", "reason"),
    [
        ("CartPole-v1", {"ends": "truncated"}, "success", "survived"),
        ("CartPole-v1", {"ends": "truncated and terminated"}, "failure", "fell"),
        ("CartPole-v1", {"x": -2.41}, "failure", "left the track"),
        ("Hopper-v5", {"ends": "truncated", "time_limit": 1000}, "unknown", "not 1000 steps"),
        ("Ant-v5", {"params": {"terminate_when_unhealthy": False}}, "unknown", "not detected"),
        ("MountainCar-v0", {"rewards": [-199]}, "success", "reached the goal"),
        ("Taxi-v4", {"ends": "truncated"}, "failure", "timeout"),
        ("LunarLander-v3", {"rewards": [-300, 100]}, "success", "landed"),
        ("LunarLander-v3", {"rewards": [400, -100]}, "failure", "crashed"),
        ("LunarLander-v3", {"rewards": [-100], "x": -1.01}, "failure", "left the screen"),
        ("LunarLander-v3", {"ends": "truncated"}, "failure", "timeout"),
        ("BipedalWalker-v3", {"rewards": [0.3]}, "success", "finished"),
        ("BipedalWalker-v3", {"rewards": [-100]}, "failure", "fell"),
        ("CarRacing-v3", {"infos": [{"lap_finished": True}]}, "success", "finished the lap"),
        ("CarRacing-v3", {"ends": "truncated"}, "failure", "timeout"),
        ("FrozenLake-v1", {"rewards": [0]}, "failure", "hole"),
        (
            "FrozenLake-v1",
            {"rewards": [0], "params": {"reward_schedule": [0, -9, -1]}},
            "success",
            "goal",
        ),
        ("MiniGrid-Empty-5x5-v0", {"rewards": [0.4]}, "success", "solved"),
        ("Blackjack-v1", {"rewards": [0]}, "failure", "draw"),
        ("Pendulum-v1", {"ends": "truncated"}, "unknown", "time limit"),
        ("mine/CartPole-v1", {}, "unknown", "terminated"),
        ("highway-v0", {"infos": [{"crashed": True}]}, "failure", "crashed"),
        ("highway-v0", {"infos": [{"crashed": False}], "ends": "truncated"}, "success", "survived"),
        (
            "parking-v0",
            {"infos": [{"crashed": False, "is_success": False}]},
            "failure",
            "fell short",
        ),
        ("smac", {"infos": [{"battle_won": True}]}, "success", "succeeded"),
        ("CartPole-v1", {"infos": [{"is_success": np.float32(1)}]}, "success", "succeeded"),
        ("Own-v0", {"infos": [{"is_success": (True, False)}]}, "failure", "fell short"),
        ("Own-v0", {"infos": [{"is_success": None}]}, "unknown", "terminated"),
    ],
)
def test_built_in_rules(env, story, outcome, reason):
    episode = judged(env, **story)
    assert episode.outcome == outcome
    assert reason in episode.reason


def test_a_false_flag_outweighs_a_high_return():
    episode = judged(rewards=[2000, 2000], infos=[{"success": False}] * 2, ends="truncated")
    assert (episode.outcome, episode.reason) == ("failure", "timeout")
    assert episode.rule == "info['success'] at any step"


@pytest.mark.parametrize(
    ("key", "rule", "outcome"),
    [
        ("success", None, "success"),
        ("is_success", None, "failure"),
        ("is_success", "ever(is_success)", "success"),
        ("success", "last(success)", "failure"),
        ("solved", "solved", "failure"),
    ],
)
def test_a_passing_success_is_stored_and_the_rule_says_whether_it_counts(key, rule, outcome):
    episode = judged(rewards=[0] * 3, infos=[{key: flag} for flag in (0, 1, 0)], rule=rule)
    assert episode.outcome == outcome
    assert episode.metrics == {
        key: 0,
        "success_ever": 1,
        "success_at_end": 0,
        "first_success_step": 2,
    }


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("return>=200", "success"),
        ("return > 200", "failure"),
        ("return>=200, length<2", "failure"),
        ("distance<0.5", "success"),
        ("winner=blue", "success"),
        ("terminated", "success"),
        ("height>1", "unknown"),
        ("solved", "unknown"),
        ("return > 300 or distance < 0.5", "success"),
        ("return >= 100 * length and winner = blue", "success"),
        ("max(reward) - min(reward) > 100", "failure"),
        ("ever(reward > 100) and terminated", "success"),
        ("not ever(is_success)", "success"),
        ("max(tilt) < 0.5", "unknown"),
    ],
)
def test_the_users_rule_comes_first(rule, outcome):
    infos = [{}, {"is_success": False, "distance": 0.4, "winner": "blue"}]
    assert judged(rewards=[150, 50], infos=infos, rule=rule).outcome == outcome


def test_a_return_that_is_no_number_decides_nothing_and_is_flagged():
    episode = judged(rewards=[np.nan], rule="return>0")
    assert (episode.outcome, episode.return_) == ("unknown", None)
    assert "not a finite number" in episode.warnings[0]


@pytest.mark.parametrize(
    "answer",
    [
        Outcome(np.True_, "blue_win", {"alive": 0.5}),
        ("success", "blue_win", {"alive": 0.5}),
        {"outcome": True, "reason": "blue_win", "metrics": {"alive": np.array([0.5])}},
    ],
)
def test_a_function_may_give_a_reason_and_metrics(answer):
    episode = judged(rule=function_rule(lambda _: answer, "mine"))
    assert (episode.outcome, episode.reason, episode.rule) == ("success", "blue_win", "mine")
    assert episode.metrics == {"alive": 0.5}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("retrun>=200", "Did you mean 'return'"),
        ("return>=lots", "needs a number"),
        ("", "empty"),
        ("a b", "Cannot read"),
    ],
)
def test_a_malformed_rule_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        parse_rule(rule)


def test_an_answer_that_is_no_outcome_is_refused():
    with pytest.raises(InputError, match="'won' is not an outcome"):
        judged(rule=function_rule(lambda _: "won"))


@pytest.mark.parametrize("rule", ["return + > 3", "speed * >= 1", "ever(x > 1"])
def test_a_broken_expression_is_not_taken_for_an_info_key(rule):
    with pytest.raises(InputError, match="Cannot read the expression"):
        parse_rule(rule)
