"""Candidates that must fail a check, and numbers that must agree wherever they show."""

import dataclasses
import html
import json
import random
import re

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import rollreel
from rollreel.library.runs import get_run_id
from tests.support.commands import call
from tests.support.loops import play
from tests.support.stock import episode, stock

TASKS = [f"task-{number}" for number in range(8)]


def trials(run, wins, of=20, **facts):
    """The first `wins` of the seeds succeed."""
    outcomes = ["success"] * wins + ["failure"] * (of - wins)
    return [episode(run=run, seed=seed, outcome=o, **facts) for seed, o in enumerate(outcomes)]


def balance(observation):
    return int(observation[2] + 0.5 * observation[3] > 0)


def text_of(client, address):
    response = client.get(address)
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def lose_a_task(library, name="task-3"):
    for task in [*TASKS[:3], name, *TASKS[4:]]:
        stock(
            library, trials("a", 18, task=task) + trials("b", 0 if task == name else 20, task=task)
        )


@pytest.mark.slow
def test_one_seeded_reset_among_many_hides_no_collapse():
    for run, policy in ("a", balance), ("b", lambda _: 0):
        with rollreel.RecordEpisodes(gym.make("CartPole-v0"), run, film="none") as env:
            play(env, [42, *[None] * 19], policy)
    found = rollreel.compare("a", "b")
    assert (found.verdict, found.test, found.pairs) == ("regression", "stratified", 1)


def test_a_lost_task_is_named_though_the_others_make_up_for_it(each_database, client, library):
    lose_a_task(library)
    found = client.get("/api/diff?a=a&b=b").json()
    worst, *others = found["tasks"]
    assert (found["verdict"], found["p_value"] > 0.05) == ("regression", True)
    assert (worst["task"], worst["verdict"], worst["change"]) == ("task-3", "regression", -0.9)
    assert worst["p_value"] == pytest.approx(stats.binomtest(0, 18).pvalue)
    assert {each["verdict"] for each in others} == {"no_change"}
    assert found["fixed"] == ["18", "19"]
    assert "Regression in task-3" in text_of(client, "/diff?a=a&b=b")
    row = re.search(r'href="/compare\?([^"]*)"', client.get("/diff?a=a&b=b").text)[1]
    shown = [client.get(f"/api/episodes/{id}").json() for id in re.findall(r"e=(\w+)", row)]
    assert [(each["run"], each["task"]) for each in shown] == [("a", "task-3"), ("b", "task-3")] * 4


def test_a_fall_in_return_counts_where_outcomes_are_equal(library):
    stock(library, trials("a", 20, return_=-88) + trials("b", 20, return_=-194))
    found = rollreel.compare("a", "b")
    assert (found.verdict, found.p_value) == ("regression", 1)
    assert "Return −106" in str(found)


def test_a_candidate_that_mostly_raises_is_a_regression_and_has_no_one_rate(client, library):
    crashes = [episode(run="b", seed=seed, ended="error") for seed in range(5, 50)]
    stock(library, trials("a", 50, of=50) + trials("b", 5, of=5) + crashes)
    found = client.get("/api/diff?a=a&b=b").json()
    assert found["verdict"] == "regression"
    assert (found["b"]["totals"]["rate"], found["b"]["totals"]["interval"]) == (None, [0.1, 1])
    assert "10% to 100% 45 raised an error" in text_of(client, "/runs")


@pytest.mark.parametrize(
    ("facts", "cause"),
    [({"rule": "return>=10"}, "different rules"), ({"task": "push"}, "no task in common")],
)
def test_sides_that_do_not_mean_the_same_get_no_verdict(client, library, facts, cause):
    usual = {"rule": "return>=200", "task": "lift"}
    stock(library, trials("a", 2, **usual) + trials("b", 20, **usual | facts))
    found = client.get("/api/diff?a=a&b=b").json()
    assert (found["verdict"], cause in found["cause"]) == ("cannot_tell", True)
    assert cause in text_of(client, "/diff?a=a&b=b")


@pytest.mark.slow
def test_all_the_trainers_of_one_run_count_but_the_same_episode_only_once():
    def evaluate(run, policy):
        rollreel.evaluate("CartPole-v0", policy, run, seeds=10, checkpoint=1, film="none")

    evaluate("a", balance)
    for policy in lambda _: 0, lambda _: 1, balance:
        evaluate("b", policy)
    once = rollreel.compare("a", "b")
    assert (once.verdict, len(once.broke)) == ("regression", 10)
    evaluate("b", lambda _: 0)
    again = rollreel.compare("a", "b")
    assert (again.p_value, "10 dropped" in again.notes[0]) == (once.p_value, True)


def test_no_change_says_what_could_have_been_missed(client, library):
    stock(library, trials("a", 16) + trials("b", 15))
    page = text_of(client, "/diff?a=a&b=b")
    assert re.search(r"up to \d+ points could have been missed. About \d+ more seeds", page)


def test_conditions_and_measures_apply_to_the_verdict(each_database, client, library):
    for env, wins in ("One", 20), ("Two", 2):
        for checkpoint, won, fuel in (1, 20, 1.0), (2, wins, 3.0):
            stock(library, trials("a", won, env=env, checkpoint=checkpoint, metrics={"fuel": fuel}))

    def verdict(**more):
        return client.get("/api/diff", params={"a": "a@1", "b": "a@2"} | more).json()["verdict"]

    assert [verdict(where=f"env={env}") for env in ("One", "Two")] == ["no_change", "regression"]
    assert [verdict(measure=name) for name in ("fuel", "-fuel")] == ["improvement", "regression"]
    assert "Regression" in text_of(client, "/runs?run=a")
    assert "Regression" not in text_of(client, "/runs?run=a&env=One")
    for path in "/api/diff?a=a&b=a&", "/api/summary?", f"/api/runs/{get_run_id(library, 'a')}?":
        refusal = client.get(f"{path}measure=speed")
        assert (refusal.status_code, "return, length, fuel" in refusal.text) == (400, True)


def curve(rates, seed=0, **facts):
    draw = random.Random(seed)
    return [
        episode(
            checkpoint=10 * at,
            seed=n,
            outcome="success" if draw.random() < p else "failure",
            **facts,
        )
        for at, p in enumerate(rates)
        for n in range(30)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("later", "recovery"), [(0.2, "has not recovered"), (0.98, "has recovered since 140")]
)
def test_a_collapse_in_mid_run_leads_the_page(client, library, later, recovery):
    stock(library, curve([0.98] * 10 + [0.2] * 4 + [later] * 16))
    page = text_of(client, "/runs?run=a")
    assert ("Regression from 90 to 100" in page, recovery in page) == (True, True)
    assert rollreel.compare("a").verdict == "regression"


def test_a_slow_slide_is_told_as_two_ranges_that_can_be_compared(client, library):
    stock(library, curve(np.linspace(0.9, 0.5, 30)))
    found = rollreel.compare("a")
    assert (found.verdict, ".." in found.a.name) == ("regression", True)
    assert rollreel.compare(found.a.name, found.b.name).change < -0.1


@pytest.mark.slow
def test_a_dip_that_a_flat_run_would_show_by_chance_is_no_regression(client, library):
    wins = [10, 12, 9, 11, 8, 12, 10, 13, 9, 11] * 3 + [14, 8]
    stock(library, [e for at, won in enumerate(wins) for e in trials("a", won, checkpoint=at)])
    assert rollreel.compare("a@30", "a@31").verdict == "regression"
    assert "Regression" not in text_of(client, "/runs?run=a")


@pytest.mark.slow
def test_timeouts_outside_the_wrapper_give_a_range():
    env = rollreel.RecordEpisodes(gym.make("MountainCar-v0"), "a", film="none")
    wins = 0
    with gym.wrappers.TimeLimit(env, 115) as env:
        for seed in range(20):
            play(env, [seed], lambda observation: 2 * int(observation[1] > 0))
            wins += env.unwrapped.state[0] >= 0.5
    [group] = rollreel.summarise(run="a")
    assert (group.value, group.interval, group.note) == (
        None,
        (wins / 20, 1),
        f"{20 - wins} cut short",
    )


@pytest.mark.slow
def test_so_does_a_vector_that_is_stopped_after_its_short_episodes():
    envs = rollreel.RecordVectorEpisodes(gym.make_vec("CartPole-v1", 100), "a", film="none")
    observations, _ = envs.reset(seed=0)
    for _ in range(15):
        actions = [balance(each) if lane % 5 else 0 for lane, each in enumerate(observations)]
        observations, *_ = envs.step(np.array(actions))
    envs.close()
    [group] = rollreel.summarise()
    assert (group.value, group.interval[0] <= 0.8 <= group.interval[1]) == (None, True)


@pytest.mark.slow
def test_a_run_with_evaluations_is_judged_by_those(each_database, client, library):
    for checkpoint in 1, 2:
        stock(library, trials("a", 15, checkpoint=checkpoint, phase="eval", origin="loop"))
        stock(
            library, trials("a", 20 if checkpoint == 1 else 0, checkpoint=checkpoint, origin="loop")
        )
    assert [each.value for each in rollreel.summarise(by="checkpoint")] == [0.75, 0.75]
    assert [each.value for each in rollreel.summarise(by="phase")] == [0.75, 0.5]
    assert rollreel.compare("a").verdict == "no_change"
    address = f"/api/runs/{get_run_id(library, 'a')}"
    for phase, rates in ("", [0.75, 0.75]), ("train", [1, 0]):
        points = client.get(address, params={"phase": phase}).json()["curves"]["a"]
        assert [each["totals"]["rate"] for each in points] == rates
        assert client.get(f"/api/episodes?{points[0]['selection']}").json()["total"] == 20


def test_a_fixed_policy_has_no_curve_and_no_verdict_until_a_side_is_chosen(client, library):
    stock(library, trials("other", 20) + trials("a", 20, of=50))
    page = client.get("/runs?run=a").text
    assert ("polyline" in page, "Regression" in page, "a baseline" in page) == (False, False, True)


def test_summaries_agree_with_numpy_and_pool_no_returns(each_database, client, library):
    values = {("One", 0): [1.0, 2, 6], ("One", 2.5): [4.0, 5], ("Two", 0): [100.0, 300]}
    for (env, wind), returns in values.items():
        facts = {"env": env, "params": {"wind": wind}}
        stock(library, [episode(return_=r, metrics={"fuel": -r}, **facts) for r in returns])
    groups = client.get("/api/summary?by=wind&measure=return").json()["groups"]
    assert {(each["key"]["env"], each["key"]["wind"]) for each in groups} == set(values)
    for each in groups:
        own = values[each["key"]["env"], each["key"]["wind"]]
        expected = stats.ttest_1samp(own, 0).confidence_interval()
        assert [each["value"], *each["interval"]] == pytest.approx([np.mean(own), *expected])
    assert [each.value for each in rollreel.summarise(measure="return")] == [3.6, 200]
    assert rollreel.summarise(measure="fuel", env="Two")[0].value == -200
    assert "Choose from: checkpoint, ended, env" in client.get("/api/summary?by=colour").text


@pytest.mark.slow
def test_one_selection_has_one_number_everywhere(client, library):
    """37 of 47 is 79% (65% to 88%), and their mean return 12.3."""
    own = {"checkpoint": 2, "return_": 12.3}
    stock(library, trials("a", 3, of=47, checkpoint=1, return_=1) + trials("a", 37, of=47, **own))
    stock(
        library, [episode(ended="interrupted", seed=50 + n, **own | {"return_": 1}) for n in (0, 1)]
    )
    stock(library, trials("a", 0, origin="loop", phase="train", **own | {"return_": 5}))
    id, selection = get_run_id(library, "a"), "run=a&checkpoint=2"
    links = f"/runs/{id}", f"/?{selection}", "/diff?a=a@1&b=a@2"
    reports = [
        client.post(
            "/api/reports", json={"title": "R", "text": link}, headers={"Rollreel-Author": "a"}
        )
        for link in links
    ]
    pages = ["/runs", *links, *(f"/reports/{each.json()['id']}" for each in reports)]
    flags = "--run", "a", "--where", "checkpoint=2"
    printed = call("summary", *flags).stdout + call("summary", *flags, "--measure=return").stdout
    for text in [*(text_of(client, page) for page in pages), printed]:
        assert re.search(r"79%.{0,120}65% to 88%", text), text
        assert "12.3" in text
    numbers = [
        client.get("/api/runs").json()["runs"][0]["result"]["rate"],
        client.get(f"/api/runs/{id}").json()["curves"]["a"][-1]["totals"]["rate"],
        client.get(f"/api/summary?{selection}").json()["groups"][0]["value"],
        client.get("/api/diff?a=a@1&b=a").json()["tasks"][0]["b"]["rate"],
        json.loads(call("diff", "a", "--format=json").stdout)["b"]["totals"]["rate"],
        float(call("summary", *flags, "--format=csv").stdout.splitlines()[1].split(",")[1]),
        rollreel.summarise(run="a", checkpoint=2)[0].value,
    ]
    assert numbers == [37 / 47] * 7
    assert client.get("/api/runs").json()["runs"][0]["mean_return"] == pytest.approx(12.3)


def test_the_exit_status_and_the_comment(library):
    lose_a_task(library, "<b>|@team")
    stock(library, trials("c", 20))
    flags = "--fail-on-regression", "--format=markdown"
    comment = call("diff", "a", "b", *flags, status=3).stdout
    rows = [line.split(" | ") for line in comment.splitlines() if line.startswith("|")]
    assert [len(row) for row in rows] == [6] * 10
    assert rows[2][1:4] == ["90% (18 of 20)", "0% (0 of 20)", "−90 points"]
    assert "<b>" not in comment
    assert "@team" not in html.unescape(comment)
    assert "Cannot tell" in call("diff", "a", "c", *flags, status=4).stdout
    assert "14 fixed: task-0 18, 19; task-1 18, 19;" in call("diff", "a", "b").stdout


@pytest.mark.parametrize(
    "steps",
    [
        [({"checkpoint": 1}, 20), ({}, 0)],
        [({"checkpoint": 2, "task": "lift"}, 0), ({"checkpoint": 5, "task": "push"}, 20)],
        [({"checkpoint": at, "origin": "import", "seed": None}, 20 * (at < 3)) for at in (1, 2, 3)],
    ],
    ids=["without a checkpoint", "tasks in turn", "without seeds"],
)
def test_a_bare_run_is_each_tasks_last_evaluation(each_database, client, library, steps):
    for run in "a", "b":
        for facts, wins in steps:
            played = trials(run, wins if run == "b" else 20)
            stock(library, [dataclasses.replace(each, **facts) for each in played])
    found = client.get("/api/diff?a=a&b=b").json()
    assert (found["verdict"], found["tasks"][0]["b"]["rate"]) == ("regression", 0)
    listed = next(each for each in client.get("/api/runs").json()["runs"] if each["name"] == "b")
    assert listed["result"] == found["b"]["totals"]
    assert client.get(f"/api/runs/{listed['id']}").json()["result"] == listed["result"]


def test_a_fall_without_seeds_is_placed_at_its_checkpoint(library):
    for at in range(1, 6):
        played = trials("a", 10 * (at < 5), of=10, checkpoint=at, origin="import")
        stock(
            library, [each if at < 3 else dataclasses.replace(each, seed=None) for each in played]
        )
    found = rollreel.compare("a")
    assert (found.verdict, found.a.name, found.b.name) == ("regression", "a@4", "a@5")


def test_without_an_environment_returns_stay_apart_by_task(client, library):
    stock(
        library, [episode(env=None, task=t, return_=r) for t, r in (("lift", 500), ("push", -90))]
    )
    assert [each.value for each in rollreel.summarise(measure="return")] == [500, -90]
    assert "Did you mean 'lift'" in client.get("/api/diff?a=a&where=task=lfit").text
