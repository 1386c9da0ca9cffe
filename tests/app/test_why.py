import json
import re
from urllib.parse import urlencode

import numpy as np
import pytest

import rollreel
from rollreel import limits
from rollreel.core.trace import Trace
from rollreel.demo.policies import land, land_with_a_fault
from tests.support import planted
from tests.support.commands import call
from tests.support.planted import Jammed, ending, play, started
from tests.support.stock import episode
from tests.support.traced import store


def record(library, env_id, policies, seeds, max_steps=None):
    """As checkpoints 1 and 2 of the run `a`."""
    played = {
        (checkpoint, seed): play(env_id, policy, seed, max_steps)
        for checkpoint, policy in enumerate(policies, 1)
        for seed in range(seeds)
    }
    facts = {"env": env_id, "task": env_id, "phase": "eval"}
    store(
        library,
        [
            (
                episode(checkpoint=at, seed=seed, length=len(actions), **ending(won), **facts),
                Trace(rewards=np.ones(len(actions)), actions=actions, observations=states),
            )
            for (at, seed), (states, actions, won) in played.items()
        ],
    )
    return played


def ask(client, **parameters):
    answer = client.get("/api/why", params={"a": "a"} | parameters)
    assert answer.status_code == 200, answer.text
    return answer.json()


def select(client, finding):
    """Its episodes, which must be as many and fail as often as it says."""
    found = client.get("/api/episodes", params={"where": finding["where"], "limit": 1000}).json()
    assert found["total"] == finding["episodes"]
    assert found["counts"]["failure"] == round(finding["failure_rate"] * finding["episodes"])
    return found["episodes"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "policy", "jam", "index", "bound", "max_steps"),
    [
        ("CartPole-v1", planted.balance, 0, 2, 0.01, 60),
        ("MountainCar-v0", planted.pump, 1, 0, -0.48, None),
        ("MountainCarContinuous-v0", planted.pump_smoothly, np.float32([0]), 0, -0.48, 150),
        ("Acrobot-v1", planted.swing_up, 1, 4, 0.02, 150),
    ],
)
def test_a_planted_start_is_the_first_finding_and_the_policies_part_at_the_fault(
    library, client, env, policy, jam, index, bound, max_steps
):
    faulty = Jammed(policy, jam, lambda state, step: step == 0 and state[index] > bound)
    played = record(library, env, [policy, faulty], 40, max_steps)
    hit = {seed for seed in range(40) if played[1, seed][0][0, index] > bound}
    why = ask(client, a="a@1", b="a@2")
    first = why["fails_when"][0]
    assert re.fullmatch(rf"start\(obs\[{index}\]\)>[-.\d]+", *first["condition"])
    assert {int(each["seed"]) for each in select(client, first)} == hit
    assert first["failure_rate"] == 1 and first["is_new"]
    expected = {
        str(seed): next(at for at, action in enumerate(played[1, seed][1]) if action != jam)
        for seed in hit
        if played[1, seed][2]
    }
    assert {each["seed"]: each["step"] for each in why["partings"]} == expected


@pytest.mark.slow
def test_the_landers_dead_engine_is_found_reported_and_opened_just_before(library, client):
    played = record(library, "LunarLander-v3", [land, land_with_a_fault], 60, 400)
    why = ask(client)
    assert (why["a"], why["b"]) == ("a@1", "a@2")
    assert re.match(r"start\(obs\[[0245]\]\)", why["fails_when"][0]["condition"][0])
    assert len(why["partings"]) == why["broke"] > 8
    for each in why["partings"]:
        x, y = played[2, int(each["seed"])][0][each["step"], :2]
        assert x > 0.15 and y < 0.6
    (pattern,) = why["patterns"]
    x, y = re.fullmatch(r"obs\[0\] > (\S+) and obs\[1\] < (\S+)", pattern["states"]).groups()
    assert (float(x), float(y)) == pytest.approx((0.15, 0.6), abs=0.02)
    assert "action 2 became action 0" in pattern["words"][-1]

    first = why["partings"][0]
    page = client.get("/why?a=a").text
    assert f"/e/{first['b']}?step={first['step']}&amp;with=a%401#why" in page
    compared = client.get("/compare", params={"e": [first["a"], first["b"]]}).text
    assert f'data-step="{first["step"] - 5}"' in compared
    assert f'data-marker="{first["step"]}"' in compared

    report = client.post(
        "/api/reports", json={"run": "a"}, headers={"Rollreel-Author": "ada"}
    ).json()
    store(library, [started([0, 0], True, checkpoint=3, phase="eval")])
    shown = client.get(f"/reports/{report['id']}").text
    assert f"Seed {first['seed']}: they part at step {first['step']}" in shown
    assert f"Fails when {why['fails_when'][0]['words']}" in shown


@pytest.mark.parametrize("env", ["CartPole-v1", "MountainCarContinuous-v0"])
def test_sampled_policies_part_where_their_states_do(library, client, env):
    random, is_discrete = np.random.default_rng(0), env == "CartPole-v1"

    def sample(state):
        if is_discrete:
            return planted.balance(state + random.normal(0, 0.03, 4))
        return np.float32(0.9 * planted.pump_smoothly(state) + random.normal(0, 0.01))

    draws = iter(range(1000))
    jam = 1 if is_discrete else np.float32([0])
    faulty = Jammed(sample, jam, lambda _, step: step == 50 and next(draws) % 2)
    record(library, env, [sample, faulty], 40, 150)
    why = ask(client, a="a@1", b="a@2")
    steps, drifts = ([each[name] for each in why["partings"]] for name in ("step", "drift"))
    assert len(steps) > 10 and np.median(steps) < 10
    assert 48 <= np.median([each for each in drifts if each is not None]) <= 60
    assert "Around those states" in why["patterns"][0]["words"][-1]
    pair = next(each for each in why["partings"] if each["drift"])
    asked = {"e": [pair["a"], pair["b"]], "drift": pair["drift"]}
    assert "States come apart" in client.get("/compare", params=asked).text


def test_policies_that_differ_early_elsewhere_are_told_to_part_where_they_do(library, client):
    def retrained(state):
        return planted.balance(state * [1, 1, 1, 1.04]) if state[0] < 0.04 else 1

    played = record(library, "CartPole-v1", [planted.balance, retrained], 30, 300)
    actions = [(played[1, s][1], played[2, s][1]) for s in range(30) if not played[2, s][2]]
    steps = [np.flatnonzero(a[: len(b)] != b)[0] for a, b in actions]
    why = ask(client, a="a@1", b="a@2")
    assert max(steps) > 100 and any(each["drift"] for each in why["partings"])
    assert f"first differ at steps {min(steps)}–{max(steps)}." in why["patterns"][0]["words"][0]


def test_an_early_difference_on_solved_seeds_hides_no_late_one_on_broken_seeds(library, client):
    for run in "ab":
        for seed in range(8):
            is_broken, actions = seed < 4, np.zeros(50, int)
            actions[40 if is_broken else 0] = run == "b"
            trace = Trace(rewards=np.ones(50), actions=actions, observations=np.zeros((51, 2)))
            won = run == "a" or not is_broken
            store(library, [(episode(run=run, seed=seed, length=50, **ending(won)), trace)])
    words = ask(client, b="b")["patterns"][0]["words"]
    assert words[0] == "On 4 broken seeds, the actions first differ at step 40."
    assert words[-1] == "There, action 0 became action 1 in 4 of 4."


@pytest.mark.slow
def test_a_pair_of_conditions_selects_training_episodes_by_their_first_observation(
    each_database, library, client
):
    random = np.random.default_rng(1)
    starts, winds = random.uniform(-1, 1, (300, 2)), random.choice(["calm", "gale, cold"], 300)
    hit = (starts[:, 1] < -0.2) & (winds != "calm")
    stored = [
        started(start, not is_hit, phase="train", params={"wind": str(wind)})
        for start, wind, is_hit in zip(starts, winds, hit, strict=True)
    ]
    unseen = [started(None, False, phase="train", params={"wind": "calm"}) for _ in range(9)]
    store(
        library,
        [*stored, *unseen, started([0, -1], None, phase="train", params={"wind": "gale, cold"})],
    )
    why = ask(client)
    (finding,) = why["fails_when"]
    wanted = {each.id for (each, _), is_hit in zip(stored, hit, strict=True) if is_hit}
    assert {each["id"] for each in select(client, finding)} == wanted
    assert "y speed starts below -0.2" in finding["words"]
    assert (finding["otherwise"], finding["others"]) == (0, 300 - hit.sum())
    assert why["notes"] == [
        "Left out: 1 unknown.",
        "No first observation was kept for 9 episodes.",
    ]
    assert json.loads(call("why", "a", "--format", "json").stdout) == why
    assert f"Fails when {finding['words']}: 100% of" in call("why", "a").stdout


def test_a_diff_tells_a_new_condition_from_an_old_one(library, client):
    starts = np.random.default_rng(2).uniform(-1, 1, (120, 2))
    for run, bound in ("a", 1), ("b", 0.6):
        played = enumerate(starts)
        store(
            library, [started(s, s[0] < 0.2 and s[1] < bound, run=run, seed=n) for n, s in played]
        )
    new, old = ask(client, b="b")["fails_when"]
    assert new["is_new"] and new["words"].startswith("y speed starts above")
    assert not old["is_new"] and old["before"]["failure_rate"] == 1
    assert {each["run"] for each in select(client, old)} == {"b"}


def test_a_condition_within_one_task_of_many_names_that_task(library, client):
    random = np.random.default_rng(3)
    cases = [(f"t{n % 6}", random.uniform(-1, 1, 2)) for n in range(240)]
    store(library, [started(s, task != "t4" or abs(s[0]) < 0.5, task=task) for task, s in cases])
    (finding,) = ask(client)["fails_when"]
    assert finding["words"].startswith("the task is t4 and x starts beyond ±0.")
    assert {each["outcome"] for each in select(client, finding)} == {"failure"}


def a_hard_task_that_starts_elsewhere(random):
    for n in range(200):
        yield started(
            random.normal(n % 2 * 3, 1, 2), random.random() > 0.1 + n % 2 * 0.7, task=f"t{n % 2}"
        )


def a_weak_checkpoint_that_starts_elsewhere(random):
    for n in range(200):
        start, rate = random.normal(n % 2 * 3, 1, 2), 0.1 + n % 2 * 0.7
        yield started(start, random.random() > rate, checkpoint=n % 2, phase="eval")


def a_curriculum_while_it_learns(random):
    for n in range(300):
        facts = {"checkpoint": n, "params": {"level": n // 10}}
        yield started(random.normal(n / 100, 1, 2), random.random() < n / 300, **facts)


def few_seeds_played_often(random):
    for seed, start in enumerate(random.normal(0, 1, (10, 2))):
        for n in range(20):
            yield started(start, seed % 2, seed=seed, params={"repeat": n % 5})


def successes_unknown_on_one_side(random):
    for start in random.normal(0, 1, (200, 2)):
        won = random.random() < 0.5
        yield started(start, None if won and start[0] > 0 else won)


def only_failures_observed(random):
    for start in random.normal(0, 1, (200, 2)):
        won = random.random() < 0.5
        yield started(None if won and start[0] > -1 else start + 5, won and start[0] > -1)


def failures_that_count_in_no_rate(random):
    for start in random.normal(0, 1, (100, 2)):
        yield started(start, random.random() < 0.5, phase="eval")
        yield started(start, start[0] < 0, phase="train")


def a_metric_that_tells_the_outcome(random):
    for n, start in enumerate(random.normal(0, 1, (100, 2))):
        yield started(start, n % 2, metrics={"distance": n % 2}, params={"distance": 1})


@pytest.mark.parametrize(
    "trap",
    [
        a_hard_task_that_starts_elsewhere,
        a_weak_checkpoint_that_starts_elsewhere,
        a_curriculum_while_it_learns,
        few_seeds_played_often,
        successes_unknown_on_one_side,
        only_failures_observed,
        failures_that_count_in_no_rate,
        a_metric_that_tells_the_outcome,
    ],
)
def test_no_false_finding_comes_of(trap, library, client):
    store(library, trap(np.random.default_rng(4)))
    why = ask(client, a="a@all")
    true = [["task=t1"]] if trap is a_hard_task_that_starts_elsewhere else []
    assert [each["condition"] for each in why["fails_when"]] == true
    if trap is successes_unknown_on_one_side:
        assert "the unknown outcomes could undo it" in client.get("/why?a=a").text


def test_a_parameter_that_some_episodes_lack_is_said_to_be_untested(library, client):
    store(library, [started([0, 0], True, params={"mass": 1}) for _ in range(20)])
    store(library, [started([0, 0], False, params={"mass": 1, "wind": 9}) for _ in range(20)])
    assert ask(client)["notes"] == [
        "Episodes that lack a parameter were not held against the others: wind."
    ]


@pytest.mark.parametrize(("won", "told"), [(False, "20 of 20"), (True, "0 of 20")])
def test_episodes_that_all_end_alike_are_only_counted(library, client, won, told):
    store(library, [started([0, 0], won) for _ in range(20)])
    assert f">{told} episodes failed." in client.get("/why?a=a").text


def test_of_too_many_episodes_the_latest_are_examined_and_selected(library, client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPLAINED_EPISODES", 60)
    starts = np.random.default_rng(5).uniform(-1, 1, (100, 2))
    store(library, [started(start, start[0] < 0) for start in starts])
    why = ask(client)
    assert len(select(client, why["fails_when"][0])) == (starts[40:, 0] > 0).sum()
    assert why["notes"] == ["Only the latest 60 of 100 were examined."]


def test_seeds_that_start_differently_or_act_alike_have_no_parting(library, client):
    store(library, [started([0, 0], True, seed=seed) for seed in range(3)])
    store(library, [started([seed, 0], False, seed=seed, run="b") for seed in range(3)])
    why = ask(client, b="b")
    assert (why["broke"], why["partings"]) == (3, [])
    assert sorted(why["parting_notes"]) == [
        "Left out: 1 broken seed with the same actions on both sides, or none recorded.",
        "Left out: 2 broken seeds whose episodes start in different states.",
    ]
    asked = urlencode({"a": "a", "b": "b"}).replace("&", "&amp;")
    assert f'data-address="/why?{asked}"' in client.get("/diff?a=a&b=b").text


def test_the_partings_of_a_sweep_name_their_parameters(library, client):
    for run, action in ("a", 0), ("b", 1):
        trace = Trace(rewards=np.ones(5), actions=np.full(5, action))
        cases = ({"seed": n // 2, "params": {"wind": n % 2, "mass": 1}} for n in range(8))
        store(library, [(episode(run=run, **ending(not action), **e), trace) for e in cases])
    shown = re.findall(r"seed ([^<>]+), step 0", client.get("/why?a=a&b=b").text)
    assert shown == [f"{n // 2} wind={n % 2}" for n in range(8)]
    assert "3 wind=1" in call("why", "a", "b").stdout


@pytest.mark.slow
def test_an_evaluation_is_explained_by_the_names_of_its_observation(library, client):
    def lean(state):
        return planted.balance(state) if state[0] < 0.02 else 0

    options = {"seeds": 40, "film": "none", "max_steps": 40, "outcome": "length>=40"}
    rollreel.evaluate("CartPole-v1", lean, "a", **options)
    finding = ask(client)["fails_when"][0]
    assert "obs[" not in finding["words"] and select(client, finding)


def test_bad_sides_are_refused_by_name(library, client):
    store(library, [started([0, 0], False)])
    assert "no run 'b'" in client.get("/api/why?a=b").json()["detail"]
    assert "no checkpoint 7" in call("why", "a@7", status=1).stderr
