"""A stored episode gets what its rule would have given it live, and nothing invented."""

import gymnasium as gym
import numpy as np
import pytest

import rollreel
from rollreel.rollout.usercode import load_object
from tests.support.commands import call, stored, write
from tests.support.datasets import real
from tests.support.judged import stock_tilted
from tests.support.loops import play
from tests.support.odd_envs import KEYED
from tests.support.stock import episode, stock

RULES = """
import zlib
import numpy as np
import rollreel

def near(episode):
    gap = float(abs(episode.info["place"] - episode.observation[:2]).sum())
    return rollreel.Outcome(gap < 3, "near" if gap < 3 else None, {"gap": gap})

def paid(episode):
    return sum(episode.rewards) > 2 and not episode.info.get("crashed")

def fussy(episode):
    return 1 / (episode.seed % 2) > 0

def broken(episode):
    return episode.info["nothing"]

def shaped(episode):
    def show(seen):
        if isinstance(seen, dict):
            return {key: show(seen[key]) for key in seen if key not in ("camera", "hint")}
        if isinstance(seen, tuple):
            return tuple(map(show, seen))
        return type(seen).__name__, np.shape(seen), np.asarray(seen).dtype.str, np.sum(seen).item()

    return True, str(zlib.crc32(repr(show(episode.observation)).encode()))

def looks(episode):
    return episode.observation.get("hint") == "go"

def lifted(episode):
    return episode.observation[1]

def twice(episode):
    return 2 * episode.return_
"""


def judgements(run):
    names = "seed", "outcome", "reason", "rule", "metrics"
    return [[each[name] for name in names] for each in stored("--run", run)]


def record(name, rule):
    with rollreel.open_run(name, film="none", outcome=rule, info_keys=["held"]) as run:
        for seed in range(12):
            rng = np.random.default_rng(seed)
            with run.episode(seed=seed, params={"wind": seed % 3}) as each:
                each.start(observation=np.zeros(2), info={"held": 1})
                for step in range(length := 2 + seed % 4):
                    info = {"held": int(rng.random() < 0.2), "solved": (seed + step) % 5 == 0}
                    info |= {"place": rng.normal(size=2) * 2, "mode": "ab"[seed % 2]}
                    info |= {"score": np.array([rng.random()])} if seed != 3 else {}
                    reward = np.inf if seed == 5 else rng.normal(1)
                    seen = rng.normal(size=2)
                    each.step(action=step % 3, reward=reward, observation=seen, info=info)
                flags = {"terminated": length < 5, "truncated": length == 5} if seed != 7 else {}
                each.finish(metrics={"own": seed}, **flags)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::rollreel.RollreelWarning")
@pytest.mark.parametrize(
    "rule",
    [
        "return>=3",
        "terminated",
        "score>0.5, mode=a",
        "solved",
        "ever(solved)",
        "ever(held)",
        "own<6 and params.wind * 2 > 1",
        "count(action = 1) > 0 and min(reward) > 0 or last_reward > 2",
        "rules.py:near",
    ],
)
def test_a_rule_gives_what_it_gives_live(library, rule):
    write("rules.py", RULES)
    is_function = rule.startswith("rules")
    record("live", load_object(rule, "rule") if is_function else rule)
    record("later", "length>3")
    call("judge", "--run", "later", "--success", rule)
    expected = judgements("live")
    assert {"success", "failure"} <= {each[1] for each in expected}
    for each in expected if is_function else ():
        each[3] = rule
    assert judgements("later") == expected


@pytest.mark.slow
def test_a_known_environments_reasons_come_back_as_they_were(library):
    def play(name, rule):
        env = gym.make("CartPole-v1", max_episode_steps=20)
        env = gym.wrappers.TransformObservation(env, lambda obs: obs * 100, None)
        with rollreel.RecordEpisodes(env, run=name, film="none", outcome=rule) as env:
            for seed in range(8):
                env.reset(seed=seed)
                env.action_space.seed(seed)
                while not any(env.step(env.action_space.sample())[2:4]):
                    pass

    play("live", "return>=18")
    play("later", None)
    for rule in "return<0", "return>0", "return>=18":
        call("judge", "--run", "later", "--success", rule)
    assert judgements("later") == judgements("live")
    assert "fell" in {each[2] for each in judgements("later")}


@pytest.mark.slow
@pytest.mark.parametrize("env", [KEYED, "Blackjack-v1", "FrozenLake-v1", "CartPole-v1"])
def test_a_function_gets_the_observation_in_the_form_that_it_gets_live(library, env):
    write("rules.py", RULES)
    for run, rule in ("live", load_object("rules.py:shaped", "rule")), ("later", None):
        wrapped = gym.wrappers.TransformObservation(gym.make(env), lambda _: np.ones(3), None)
        with rollreel.RecordEpisodes(wrapped, run, "none", outcome=rule) as recorded:
            play(recorded, range(3))
    call("judge", "--run", "later", "--success", "rules.py:shaped")
    assert [e[:3] for e in judgements("later")] == [e[:3] for e in judgements("live")]
    assert {each[1] for each in judgements("live")} == {"success"}
    if env == KEYED:
        assert (
            "no observation.hint" in call("judge", "--success", "rules.py:looks", status=1).stderr
        )


@pytest.mark.slow
def test_a_function_never_gets_a_wrappers_observation_for_the_environments(library):
    write("rules.py", RULES)
    env = gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda o: o[2:], None)
    with rollreel.RecordEpisodes(env, "a", "none", observation_names=["a", "b"]) as recorded:
        play(recorded, [0])
    said = call("judge", "--success", "rules.py:shaped", status=1).stderr
    assert "it has no observation" in said and "replay" not in said


@pytest.mark.slow
def test_the_preview_says_which_outcomes_are_lost_and_how_to_replay_first(library):
    for phase, seeds in ("train", range(3)), ("eval", [3]):
        with rollreel.RecordEpisodes(gym.make("CartPole-v1"), "my run", "none", phase=phase) as env:
            play(env, seeds)
    flags = "judge", "--run", "my run", "--dry-run", "--success"
    command = "Run this first: rollreel render --observations --run 'my run'"
    said = call(*flags, "max(angle) < 1", "--where", "max(reward) > 0").stdout
    assert "takes away the known outcome of 3 episodes" in said
    assert f"of 3 episodes were not kept, and a replay brings them back. {command}\n" in said
    said = call(*flags, "max(angle) < 1", "--phase", "train", status=1).stderr
    assert f"{command} --phase train" in said
    assert "replay" not in call(*flags, "max(value) < 1", status=1).stderr
    said = call(*flags, "return > 1", "--where", "max(angle) > 9", status=1).stderr
    assert "3 episodes were not searched" in said


@pytest.mark.slow
def test_a_misspelt_action_is_no_action_that_was_never_taken(library):
    with rollreel.RecordEpisodes(gym.make("CartPole-v1"), "a", "none") as env:
        play(env, [0])
    assert len(rollreel.find_episodes(where="ever(action = left or action = 'right')")) == 1
    for text in "count(action = rigth) < 3", "always('rigth' != action)", "last(action) != rigth":
        assert "Did you mean 'right'?" in call("episodes", "--where", text, status=1).stderr
        assert "no action is named" in call("judge", "--success", text, status=1).stderr


def test_no_outcome_is_invented_and_each_gap_is_counted(library):
    stock_tilted(library, [1, 7])
    stock_tilted(library, [8, 9], has_angle=False)
    unknown = {"outcome": "unknown", "rule": None}
    stock_tilted(library, [2], ended="interrupted", reason="interrupted", **unknown)
    stock_tilted(library, [3], ended="error", reason="error", **unknown)
    stock_tilted(library, [4], is_window=True, reason=None, **unknown)
    rule = "always(abs(angle) < 0.5)"
    said = call("judge", "--success", rule).stdout
    assert "The outcome is unknown for 2 episodes: it has no angle." in said
    assert "passes over 3 episodes: 1 cut short, 1 ended in an error, 1 only a window" in said
    assert [each[:4] for each in judgements("a")] == [
        ["1", "success", "succeeded", rule],
        ["2", "unknown", "interrupted", None],
        ["3", "unknown", "error", None],
        ["4", "unknown", None, None],
        ["7", "failure", "fell short", rule],
        ["8", "unknown", "it has no angle", rule],
        ["9", "unknown", "it has no angle", rule],
    ]


@pytest.mark.slow
def test_an_import_answers_only_from_what_it_has_and_keeps_the_answer(library):
    write("rules.py", RULES)
    rows = "1,9,failure,slipped,0.9", "2,1,failure,dropped,0.1", "3,,success,,"
    write("x/episodes.csv", "\n".join(["seed,return,outcome,reason,grip", *rows]))
    call("import", "x/episodes.csv", "--run", "a")
    for rule in "max(step) >= 0", "terminated", "rules.py:paid":
        assert "no selected episode can" in call("judge", "--success", rule, status=1).stderr
    for rule in "return>5", "grip>0.5":
        call("judge", "--success", rule)
        call("import", "x/episodes.csv", "--run", "a")
        assert [(e["outcome"], e["rule"]) for e in stored()] == [
            (outcome, rule) for outcome in ("success", "failure", "unknown")
        ]
        assert stored()[1]["reason"] == "dropped"
    call("judge", "--metric", "twice=rules.py:twice")
    assert [each["metrics"].get("twice") for each in stored()] == [18, 2, None]


@pytest.mark.slow
def test_a_function_gets_an_imports_last_state(library):
    write("rules.py", RULES)
    call("import", real(), "--run", "a")
    call("judge", "--metric", "lift=rules.py:lifted")
    found = rollreel.find_episodes()
    assert [each.metrics["lift"] for each in found] == [each.length - 1 for each in found]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--success", "always(angel < 1)"], "it has no angel. Did you mean 'angle'?"),
        (["--success", "angle < 1"], "Write max(angle)"),
        (["--success", "retrun > 1"], "Did you mean 'return'?"),
        (["--success", "solvd"], "info has no solvd"),
        (["--success", "ever(angle >"], "At character"),
        (["--success", ""], "An expression is text of 1 to 2,000"),
        (["--success", "rules.py:broken"], "KeyError: 'nothing'"),
        (["--success", "rules.py:twice", "--where", "seed>0"], "is not an outcome"),
        (["--success", "rules.py:bork"], "Did you mean 'broken'?"),
        (["--metric", "tilt=max(angel)"], "Did you mean 'angle'?"),
        (["--metric", "max(angle)"], "NAME=EXPRESSION"),
        (["--metric", "return=max(angle)"], "another name"),
        (["--metric", "wind=max(angle)"], "is a parameter"),
        (["--success", "return>1", "--run", "b"], "no run 'b'"),
        (["--success", "return>1", "--where", "seed>99"], "No episode matches"),
        (["--success", "return>1", "--undo"], "Give one of"),
        (["--undo"], "nothing to undo"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(library, client, arguments, message):
    write("rules.py", RULES)
    stock_tilted(library, params={"wind": 1})
    before = stored()
    assert message in call("judge", *arguments, status=1).stderr
    assert stored() == before
    assert client.get("/api/judgements?run=a").json() == []


def test_where_a_function_raises_the_outcome_is_unknown(library):
    write("rules.py", RULES)
    stock(library, [episode(seed=seed, outcome="failure") for seed in range(3)])
    said = call("judge", "--success", "rules.py:fussy").stdout
    assert "unknown for 2 episodes" in said
    assert "ZeroDivisionError" in said
    assert [each["outcome"] for each in stored()] == ["unknown", "success", "unknown"]
