import html
import re

import pytest
from scipy import stats

from rollreel import limits
from tests.support.commands import call
from tests.support.stock import episode, stock

BROKE = [3, 7, 8, 10, 14, 23, 24, 31, 33, 40, 47, 2**100]
SEEDS = [*range(48), 2**100]


def played(failing, seeds=SEEDS, **facts):
    return [
        episode(seed=s, outcome="failure" if s in failing else "success", **facts) for s in seeds
    ]


def plant(library, run="a"):
    before = stock(library, played([5, 6], run=run, checkpoint=600_000))
    return before, stock(library, played([6, *BROKE], run=run, checkpoint=700_000))


def diff(client, a="a", b="b"):
    response = client.get("/api/diff", params={"a": a, "b": b})
    assert response.status_code == 200, response.text
    return response.json()


def test_a_planted_regression_is_listed_seed_for_seed(each_database, client, library):
    before, after = plant(library)
    found = diff(client, "a@600k", "a@700000")
    assert (found["broke"], found["fixed"]) == ([str(seed) for seed in BROKE], ["5"])
    assert found["p_value"] == pytest.approx(stats.binomtest(1, 13).pvalue)
    assert (found["test"], found["regression"], found["notes"]) == ("mcnemar", True, [])
    assert diff(client, "a@600,000", "a") == found
    assert not diff(client, "a@700k", "a@600k")["regression"]
    page = client.get("/diff?a=a@600k&b=a").text
    assert "p = 0.0034" in page
    ids = {x.seed: (x.id, y.id) for x, y in zip(before, after, strict=True)}
    assert re.findall(r"/compare\?e=(\w+)&amp;e=(\w+)", page) == [
        ids[s] for s in [BROKE[0], *BROKE, 5]
    ]


def test_pairs_share_their_setting_and_every_repeat_counts(each_database, client, library):
    calm, windy = {"wind": 0, "g": 9}, {"wind": 2, "g": 9}
    stock(library, played([], [1, 2, 3], params=calm) + played([], [1], params=windy))
    stock(library, played([1, 2], [1, 2], run="b", params={"g": 9.0, "wind": 0}))
    stock(library, played([], [2], run="b", params=calm) + played([], [1], run="b", params=windy))
    stock(library, played([1], [1], run="b", params=calm, env="Other-v0"))
    stock(library, [episode(run="b", seed=s, params=calm, ended="interrupted") for s in (1, 3)])
    found = diff(client)
    assert (found["broke"], found["pairs"], found["worse"][0]["params"]) == (["1", "2"], 3, calm)
    assert found["notes"] == [
        "Left out: after, 2 cut short.",
        "Tasks that only one side has are not compared: Other-v0.",
    ]


def test_without_outcomes_paired_returns_are_compared(client, library):
    before = [float(seed * 100) for seed in range(20)]
    after = [value - 1.5 * at + 4 for at, value in enumerate(before)]
    for run, returns in ("a", before), ("b", after):
        stock(library, [episode(run=run, seed=s, return_=r) for s, r in enumerate(returns)])
    found = diff(client)
    assert found["p_value"] == pytest.approx(stats.wilcoxon(before, after).pvalue)
    assert (found["test"], found["regression"], found["broke"]) == ("wilcoxon", True, [])
    assert found["worse"][0]["seed"] == "19"
    assert diff(client, "a", "a")["p_value"] == 1
    assert "Lost return" in client.get("/diff?a=a&b=b").text


def test_without_shared_seeds_rates_or_returns_are_compared(client, library):
    stock(library, played(range(3), range(20)) + played(range(62), range(50, 70), run="b"))
    found = diff(client)
    assert found["p_value"] == pytest.approx(stats.fisher_exact([[17, 3], [8, 12]]).pvalue)
    assert found["regression"]
    assert "no shared seeds" in client.get("/diff?a=a&b=b").text
    returns = {"c": [1.0, 4.0, 2.5, 9.0], "d": [7.0, 8.0, 12.0], "e": [1.0]}
    stock(library, [episode(run=run, return_=r) for run in returns for r in returns[run]])
    expected = stats.ttest_ind(returns["c"], returns["d"], equal_var=False).pvalue
    assert diff(client, "c", "d")["p_value"] == pytest.approx(expected)
    assert diff(client, "c", "e")["verdict"] == "cannot_tell"


def test_a_side_past_the_limit_is_refused(client, library, monkeypatch):
    plant(library)
    monkeypatch.setattr(limits, "MAX_COMPARED_EPISODES", 9)
    assert "has over 9 episodes" in client.get("/api/diff?a=a@600k&b=a").text


def test_names_may_hold_an_at_sign(client, library):
    name = "<b>me@lab"
    plant(library, name)
    stock(library, [episode(run=f"{name}@600000")])
    assert diff(client, f"{name}@600000", name)["a"]["checkpoint"] is None
    assert diff(client, f"{name}@all", name)["a"]["totals"]["counts"]["failure"] == 15
    run_page = client.get("/runs", params={"run": name}).text
    link = html.unescape(re.search(r'href="(/diff[^"]*)">See the seeds that broke', run_page)[1])
    page = client.get(link).text
    assert "12 seeds broke" in page
    assert name not in page + run_page


@pytest.mark.parametrize(
    ("side", "status", "said"),
    [
        ("aa@5", 404, "Did you mean 'a'?"),
        ("a@5", 404, "600000, 700000"),
        ("a@soon", 400, "must be a number"),
        ("a@1e30", 404, "no checkpoint"),
        ("\0@\0", 404, "no run"),
    ],
)
def test_a_mistake_is_named_and_the_form_keeps_it(client, library, side, status, said):
    plant(library)
    for path in "/api/diff", "/diff":
        response = client.get(path, params={"a": "a", "b": side})
        assert (response.status_code, said in html.unescape(response.text)) == (status, True)
    assert f'value="{side}"' in response.text


def test_the_command_fails_only_on_a_significant_loss(library):
    plant(library)
    stock(library, played([5, 6, 7, 8, 9], checkpoint=650_000))
    said = call("diff", "a@600k", "a@700k", "--fail-on-regression", status=3).stdout
    assert f"12 broke: {', '.join(map(str, BROKE))}\n1 fixed: 5\nRegression: Success −22" in said
    assert "3 broke" in call("diff", "a@600k", "a@650k", "--fail-on-regression").stdout
    assert "Regression" in call("diff", "a@600k", "a").stdout


def test_the_command_finds_the_regression_of_a_run_by_itself(library):
    stock(library, played([1]))
    assert "no two checkpoints" in call("diff", "a", status=1).stderr
    plant(library)
    said = call("diff", "a", "--fail-on-regression", status=3).stdout
    assert "Before: a@600000" in said
    assert "12 broke" in said
