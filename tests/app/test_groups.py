"""Groups of runs: their verdict, their page, its files, and the list of runs."""

import csv
import html
import io
import itertools
import re
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import rollreel
from rollreel.library.runs import get_run_id
from tests.support.commands import call
from tests.support.stock import announce, episode, stock

WINS = {0.001: [9, 8, 10], 0.01: [2, 3, 1]}
SIDES = {"a": "config.lr=0.001", "b": "config.lr=0.01"}


def evaluation(run, checkpoint, won, seeds=10, **fields):
    return [
        episode(
            run=run,
            checkpoint=checkpoint,
            seed=seed,
            outcome="success" if seed < won else "failure",
            **{"return_": 10.0 * (seed < won) + seed / 10} | fields,
        )
        for seed in range(seeds)
    ]


@pytest.fixture
def experiment(library):
    """Each run has no success at first, and ends with its `WINS`, a few steps after the others."""
    for lr, wins in WINS.items():
        for seed, won in enumerate(wins):
            announce(library, run := f"lr{lr}-{seed}", f"g{lr}", lr=lr, seed=seed)
            stock(library, evaluation(run, 0, 0) + evaluation(run, 1000 + seed, won))


def links(page, pattern):
    return [html.unescape(each) for each in re.findall(f'href="({pattern}[^"]*)"', page.text)]


def episodes_at(client, link):
    return client.get(f"/api/episodes{link[1:]}&limit=1000").json()["episodes"]


def rows_of(answer):
    assert answer.status_code == 200, answer.text
    return list(csv.DictReader(io.StringIO(answer.text)))


@pytest.mark.slow
def test_the_verdict_is_welchs_over_runs_everywhere(each_database, client, experiment):
    found = client.get("/api/diff", params=SIDES).json()
    a, b = (np.array(wins) / 10 for wins in WINS.values())
    assert (found["verdict"], found["test"]) == ("regression", "welch")
    assert found["p_value"] == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert found["b"]["runs"] == ["lr0.01-0", "lr0.01-1", "lr0.01-2"]
    assert found["a"]["totals"]["interval"] == pytest.approx(
        [stats.ttest_1samp(a, 0).confidence_interval().low, 1]
    )
    assert rollreel.compare("group=g0.001", "group=g0.01").p_value == found["p_value"]
    assert "3 runs" in call("diff", *SIDES.values(), "--fail-on-regression", status=3).stdout
    assert "Regression from lr=0.001 to lr=0.01" in client.get("/diff", params=SIDES).text
    assert rollreel.compare(*SIDES.values(), where="checkpoint<500").verdict == "no_change"
    assert rollreel.compare(*SIDES.values(), measure="-return").verdict == "improvement"
    assert rollreel.compare("lr0.001-0", "group=g0.01").verdict == "cannot_tell"


@pytest.mark.slow
def test_each_cell_and_point_opens_the_episodes_behind_it(each_database, client, experiment):
    page = client.get("/groups?by=config.lr")
    assert "interpolated" not in page.text
    *points, first, second = (episodes_at(client, link) for link in links(page, r"/\?"))
    for cell, wins in zip((first, second), WINS.values(), strict=True):
        assert (len(cell), sum(each["outcome"] == "success" for each in cell)) == (30, sum(wins))
    checkpoints = [sorted({each["checkpoint"] for each in point}) for point in points]
    assert checkpoints == [[0], [1000, 1001, 1002]] * 2
    [typical] = set(links(page, "/groups/typical"))
    ids = parse_qs(urlsplit(client.get(typical, follow_redirects=False).headers["location"]).query)
    a, b = (client.get(f"/api/episodes/{id}").json() for id in ids["e"])
    assert (a["run"], a["outcome"], a["seed"]) == ("lr0.001-0", "success", b["seed"])
    assert (b["run"], b["outcome"]) == ("lr0.01-0", "failure")


def test_an_interpolated_point_opens_only_each_runs_neighbours(each_database, client, library):
    for run, every in ("a", 2), ("b", 2), ("c", 5):
        announce(library, run, "g")
        stock(library, [e for at in range(0, 11, every) for e in evaluation(run, at, at)])
    stock(library, [episode(run="c", checkpoint=7, origin="loop", phase="train")])
    page = client.get("/groups?by=group")
    assert "interpolated linearly" in page.text
    at_eight = episodes_at(client, links(page, r"/\?")[4])
    found = Counter((each["run"], each["checkpoint"]) for each in at_eight)
    assert found == dict.fromkeys([("a", 8), ("b", 8), ("c", 5), ("c", 10)], 10)


def test_a_cell_opens_no_run_that_its_number_leaves_out(client, library, experiment):
    announce(library, "raised", lr=0.01)
    stock(library, [episode(run="raised", checkpoint=1000, ended="error")])
    cell = links(client.get("/groups?by=config.lr"), r"/\?")[-1]
    assert {each["run"] for each in episodes_at(client, cell)} == {f"lr0.01-{n}" for n in range(3)}


def test_a_group_is_not_worse_for_having_trained_less(library):
    for group, wins in ("long", (5, 9)), ("short", (5,)), ("bad", (0,)):
        for seed in range(3):
            announce(library, run := f"{group}{seed}", group)
            for at, won in enumerate(wins, 1):
                stock(library, evaluation(run, 1000 * at, 2 * won + seed, seeds=20))
    for sides in ("group=long", "group=short"), ("group=short", "group=long"):
        found = rollreel.compare(*sides)
        assert (found.verdict, found.tasks[0].verdict) == ("cannot_tell", "cannot_tell")
        assert "short did worse but also trained less" in found.cause
        assert "short0 at 1k" in found.notes[0]
    assert rollreel.compare(*sides, where=found.cause.split()[-1]).verdict == "improvement"
    assert rollreel.compare(*sides, where=found.notes[0].split()[-1][:-1]).verdict == "no_change"
    assert rollreel.compare("group=long", "group=bad").verdict == "regression"


def test_a_resumed_run_without_outcomes_counts_where_it_ended(library):
    own = {"origin": "loop", "phase": "eval"}
    for run, attempt, checkpoints in ("a", "1", range(9)), ("a", "2", range(4, 7)), ("b", "1", [6]):
        announce(library, run, run)
        for at in checkpoints:
            fields = own | {"attempt": attempt, "return_": at / int(attempt)}
            stock(library, [episode(run=run, checkpoint=at, seed=0, **fields)])
    found = rollreel.compare("group=a", "group=b", measure="return")
    assert (found.a.level.value, found.b.level.value) == (3, 6)
    assert found.notes == ["Left out: before, 1 from before the run was resumed."]


def test_runs_that_both_solve_the_task_are_no_repeats(library):
    for lr, activation, seed in itertools.product((1, 2), ("relu", "tanh"), range(2)):
        announce(library, run := f"{lr}{activation}{seed}", lr=lr, act=activation, seed=seed)
        stock(library, evaluation(run, 1, 10 if seed else 2 + len(run) * (activation == "relu")))
    found = rollreel.compare("config.lr=1", "config.lr=2")
    assert (found.a.level.value, found.notes) == (pytest.approx(np.mean([0.8, 0.2, 1, 1])), [])


def test_equal_returns_are_no_change_however_their_sums_round(library):
    returns = [-at / 100 for at in range(381, 400)]
    for group, seed in itertools.product((3, 7), range(3)):
        announce(library, run := f"{group}-{seed}", str(group))
        played = (evaluation(run, 1, 0, group, return_=each, task=str(each)) for each in returns)
        stock(library, itertools.chain(*played))
    found = rollreel.compare("group=3", "group=7", measure="return")
    assert {(each.verdict, each.change) for each in found.tasks} == {("no_change", 0)}


def test_a_task_in_the_config_makes_rows_and_no_groups(client, library):
    for lr, (env, budget), seed in itertools.product((1, 2), [("A", 10), ("B", 30)], range(3)):
        announce(library, run := f"{lr}{env}{seed}", lr=lr, env_id=env, seed=seed)
        stock(library, evaluation(run, budget, seed, env=env))
    assert {row["group"] for row in rows_of(client.get("/api/groups/table.csv"))} == {
        "lr=1",
        "lr=2",
    }
    assert rollreel.compare("config.lr=1", "config.lr=2").notes == []


def test_a_verdict_says_what_else_could_explain_it(library):
    for group, seed in itertools.product(("lr=1", "a, b"), range(3)):
        gamma = 0.99 if seed or group == "a, b" else 0.9
        announce(library, run := f"{group[0]}{seed}", group, gamma=gamma, seed=seed)
        stock(library, evaluation(run, 1, 5, seeds=2 if run == "a0" else 10))
        stock(library, evaluation(run, 1, 5, task="rare") if seed else [])
    found = rollreel.compare("group=lr=1", "group=a, b")
    assert found.evidence[1].startswith("Over 1 of the 2 tasks")
    assert "a0 (2 of the usual 10 episodes)" in found.notes[0]
    assert "gamma (0.9 or 0.99 against 0.99)" in found.notes[1]


def test_a_small_p_value_that_is_not_enough_comes_with_its_threshold(library):
    wins = {"a": [30, 35, 40], "b": [42, 47, 52]}
    for group, seed in itertools.product(wins, range(3)):
        announce(library, run := f"{group}{seed}", group)
        stock(library, evaluation(run, 1, wins[group][seed], seeds=100))
    found = rollreel.compare("group=a", "group=b")
    assert 0.04 < found.p_value == pytest.approx(stats.ttest_ind(*wins.values()).pvalue)
    assert found.evidence[0].endswith("it takes p < 0.04.")


def test_the_gallerys_histogram_downloads(client, library):
    played = ("failure", 0.0), ("failure", 0.2), ("success", 0.4), ("success", 39.0)
    stock(library, [episode(env="A", outcome=outcome, return_=value) for outcome, value in played])
    stock(library, [episode(env="B", return_=5.0)])
    svg, table = links(client.get("/"), "/api/returns")[:2]
    headings, *rows = csv.reader(io.StringIO(client.get(table).text))
    assert headings == ["from", "under", "success", "failure", "unknown"]
    filled = [list(map(float, row)) for row in rows if row[2:] != ["0", "0", "0"]]
    assert filled == [[0, 1, 1, 2, 0], [39, 40, 1, 0, 0]]
    bars = ElementTree.fromstring(client.get(svg).text).findall(".//{*}g[@fill]/{*}rect")
    heights = [float(each.get("height")) for each in bars]
    assert heights == pytest.approx([220 / 3, 220 / 3, 440 / 3], abs=0.01)
    assert "Add env=NAME" in client.get("/api/returns.csv").json()["detail"]
    assert client.get("/api/returns.svg?env=C").status_code == 404


def test_what_does_not_count_is_left_out_and_named(client, library, experiment):
    announce(library, "training", lr=0.01)
    stock(library, evaluation("training", 5, 10, origin="loop", phase="train"))
    announce(library, "again", lr=0.01, seed=0, folder="again")
    stock(library, evaluation("again", 1000, 2))
    for lr, seed in itertools.product(WINS, range(3)):
        announce(library, f"lr{lr}-{seed}", folder=f"logs/{lr}/{seed}")
    announce(library, "old", lr=0.01, seed=7)
    stock(library, evaluation("old", 1000, 10))
    call("runs", "archive", "old")
    for lr in 0.5, 0.001:
        announce(library, "restarted", lr=lr, seed=8)
        stock(library, evaluation("restarted", 1000, 0))
    found = rollreel.compare(*SIDES.values())
    assert (found.verdict, len(found.b.runs)) == ("regression", 3)
    named = [note.rpartition(": ")[2] for note in found.notes]
    assert sorted(named) == ["lr0.01-0.", "old.", "restarted.", "restarted.", "training."]
    cell = links(client.get("/groups?by=config.lr"), r"/\?")[-2]  # the last is the mixed run's
    assert {each["run"] for each in episodes_at(client, cell)} == set(found.b.runs)


def test_a_run_restarted_with_another_value_speaks_for_neither(client, library, experiment):
    announce(library, "lr0.001-0", "g0.001", lr=0.01, seed=0)
    by_config = rollreel.compare(*SIDES.values())
    assert "lr0.001-0" not in by_config.a.runs + by_config.b.runs and len(by_config.b.runs) == 3
    assert "config.lr=0.01, as started with several values: lr0.001-0." in str(by_config)
    by_group = rollreel.compare("group=g0.001", "group=g0.01")
    assert "whose episodes count together: lr0.001-0 (lr)." in str(by_group)
    for page in "/", "/runs":
        for where, is_named in ("config.lr=0.01", True), ("config.lr<1,config.seed=1", False):
            text = client.get(page, params={"where": where}).text
            assert ("several values of that config key: lr0.001-0." in text) == is_named
    assert "mixed: 0.001, 0.01" in client.get("/runs").text
    assert client.get("/groups?by=config.lr").status_code == 200


def test_lists_and_summaries_name_a_restarted_run_that_they_leave_out(client, library, experiment):
    announce(library, "lr0.001-0", "g0.001", lr=0.01, seed=0)
    told = "several values of that config key: lr0.001-0."
    for address in "/api/episodes", "/api/summary":
        for where, is_named in [
            ("config.lr=0.01", True),
            ("config.lr=0.01 or return>3", True),
            ("return>config.lr*2", True),
            ("config.lr*2<1, config.seed=1", False),
            ("config.lr!=null", False),
            ("config.seed=0", False),
        ]:
            found = client.get(address, params={"where": where}).json()["mixed_runs"]
            assert found == ["lr0.001-0"] * is_named, where
    for command in "episodes", "summary":
        assert told in call(command, "--where", "config.lr=0.01").stderr
        assert "Left out" not in call(command, "--where", "config.seed=0").stderr
    for function in rollreel.find_episodes, rollreel.summarise:
        with pytest.warns(rollreel.RollreelWarning, match=told):
            function(where="config.lr=0.01")
    call("runs", "archive", "lr0.001-0")
    assert "Left out" not in call("episodes", "--where", "config.lr=0.01").stderr
    assert told in call("episodes", "--where", "run=lr0.001-0, config.lr=0.01").stderr


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ended": "error", "outcome": "unknown"}, "no outcome in odd"),
        ({"rule": "return>1"}, "different rules"),
    ],
)
def test_a_run_that_does_not_compare_blocks_the_verdict(library, fields, cause):
    for run in "a0", "a1", "a2", "b0", "b1", "b2":
        announce(library, run, run[0])
        stock(library, evaluation(run, 9, 9 if "b" in run else 1, rule="return>5"))
    announce(library, "odd", "b")
    stock(library, [episode(run="odd", checkpoint=9, **{"outcome": "success"} | fields)])
    found = rollreel.compare("group=a", "group=b")
    assert found.verdict == "cannot_tell"
    assert cause in found.cause


def test_a_wrong_group_gets_its_cause(client, experiment):
    for sides, status, cause in [
        (("group=g0.001", "group=g0.02"), 404, "Did you mean 'g0.0"),
        (("group=g0.001", "config.seed=0"), 400, "is in both"),
        (("group=g0.001", ""), 400, "second group"),
        (("config.lt=1", "config.lt=2"), 400, "Did you mean 'config.lr'"),
    ]:
        answer = client.get("/api/diff", params=dict(zip("ab", sides, strict=True)))
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), cause


@pytest.mark.slow
@pytest.mark.parametrize("has_a_run_for_each_task", [False, True])
def test_the_table_has_the_iqm_and_pools_no_returns(client, library, has_a_run_for_each_task):
    wins = np.random.default_rng(0).integers(0, 11, (2, 3, 4))
    for (group, seed, task), won in np.ndenumerate(wins):
        run = f"{group}-{seed}" + f"-{task}" * has_a_run_for_each_task
        announce(library, run, str(group))
        stock(library, evaluation(run, 5, won, env=f"Env{task}-v0"))
    table = rows_of(client.get("/api/groups/table.csv?by=group"))
    found = [float(row["success"]) for row in table]
    iqms = [stats.trim_mean(each / 10, 0.25, axis=None) for each in wins]
    assert found == pytest.approx([*(wins.mean(1).T.ravel() / 10), *iqms])
    assert len(rows_of(client.get("/api/groups/table.csv?by=group&measure=return"))) == 8
    assert "no common scale" in client.get("/groups?by=group&measure=return").text


def test_training_runs_without_checkpoints_are_drawn_by_episode(each_database, client, library):
    for run in "a0", "a1", "b0":
        announce(library, run, run[0])
        own = (episode(run=run, origin="loop", return_=float(at)) for at in range(30))
        stock(library, own)
    rows = rows_of(client.get("/api/groups/chart.csv?by=group"))
    own = [
        (row["episode"], row["value"]) for row in rows if (row["group"], row["run"]) == ("a", "")
    ]
    assert own == [("5.5", "4.5"), ("15.5", "14.5"), ("25.5", "24.5")]
    second = episodes_at(client, links(client.get("/groups?by=group"), r"/\?")[1])
    assert sorted(each["return"] for each in second) == sorted([*range(10, 20)] * 2)


@pytest.mark.slow
def test_users_text_stays_text_in_every_file(client, library):
    name = "=a_b & <i>50%</i> \\x|\x01λ"
    for run, group in ("a", name), ("b", "plain"):
        announce(library, run, group)
        stock(library, evaluation(run, 1, 2, task=name) + evaluation(run, 2, 7, task=name))
    page, run = client.get("/groups?by=group"), client.get("/runs?run=a")
    assert "<i>" not in page.text + client.get("/runs?by=group").text + run.text
    files = [*links(page, "/api/groups/"), *links(run, "/api/runs/\\w+/chart")]
    assert len(files) == 5 + 8
    for answer in (client.get(each) for each in files if ".svg" in each):
        assert ElementTree.fromstring(answer.text).tag == "{http://www.w3.org/2000/svg}svg"
    assert rows_of(client.get("/api/groups/chart.csv?by=group"))[0]["group"] == f"'{name}"
    latex = client.get("/api/groups/table.tex?by=group").text
    assert r"=a\_b \& \textless{}i\textgreater{}50\%" in latex
    assert (r"\textbar{} $\lambda$" in latex, latex.isascii()) == (True, True)
    assert r"& 70\% & 70\% \\" in latex
    for path in "/api/groups/table.md?by=group", "/api/diff/table.md?a=a&b=b":
        assert len({line.count("|") for line in client.get(path).text.splitlines()}) == 1
    rates = rows_of(client.get(f"/api{run.url.path}/chart.csv?title=Success+rate"))
    assert [row["value"] for row in rates] == ["0.2", "0.7"]
    assert rows_of(client.get(f"/api{run.url.path}/table.csv"))[0]["Episodes"] == "10"


@pytest.mark.slow
def test_a_report_keeps_the_comparison_as_it_was(client, library, experiment):
    text = "/groups?by=config.lr\n\n/diff?a=group%3Dg0.001&b=group%3Dg0.01"
    client.headers["Rollreel-Author"] = "first"
    id = client.post("/api/reports", json={"title": "t", "text": text}).json()["id"]
    for seed in range(3):
        stock(library, evaluation(f"lr0.01-{seed}", 2000, 9))
    assert "Regression" not in client.get("/groups?by=config.lr").text
    page = client.get(f"/reports/{id}").text
    assert page.count("Regression from") == 2
    assert (page.count("20% (0% to 45%)") >= 2, page.count('class="faint"')) == (True, 12)
    call("report", id, "-o", "folder")
    assert (
        "| Painted-v0 | 90% (65% to 100%) | 20% (0% to 45%) |"
        in Path("folder/README.md").read_text()
    )


def listed(client, **parameters):
    page = client.get("/runs", params=parameters)
    return re.findall(r'name="run" value="([^"]*)"', page.text)


@pytest.mark.slow
def test_the_list_searches_sorts_and_groups(each_database, client, library, experiment):
    assert listed(client, q="G0.01 -2") == ["lr0.01-2"]
    assert listed(client, q="config.lr>0.005", sort="name") == [f"lr0.01-{at}" for at in range(3)]
    by_success = [f"lr0.001-{at}" for at in (2, 0, 1)] + [f"lr0.01-{at}" for at in (1, 0, 2)]
    assert listed(client, sort="-success") == by_success
    best = call("runs", "--sort", "-success").stdout.splitlines()[2].split()
    assert (best[0], best[4:6]) == ("lr0.001-2", ["100%", "10.4"])
    assert listed(client, sort="success", by="config.lr") == by_success[2::-1] + by_success[:2:-1]
    assert client.get("/runs?q=config.lt%3D1").status_code == 400
    answer = client.get("/api/runs?sort=-success&limit=2&offset=1").json()
    assert ([run["name"] for run in answer["runs"]], answer["total"]) == (by_success[1:3], 6)
    path = f"/api/runs/{get_run_id(library, 'lr0.01-2')}"
    for sent, kept in ({"group": " x "}, "x"), ({"archived": False}, "x"), ({"group": None}, None):
        assert client.patch(path, json=sent).status_code == 204
        assert client.get(path).json()["group"] == kept
    gallery = client.get("/?group=config.lr&where=checkpoint>0").text
    assert re.findall(r'<section id="group-.*aria-label="(.*)"', gallery) == [
        "lr = 0.001",
        "lr = 0.01",
    ]


@pytest.mark.slow
def test_the_list_pages_and_takes_any_config(client, library):
    odd = [None, True, "x" * 50_000, [1, [2]], {"a": {"b": {}}}, 1e308, 2**70, "<b>", 0.5, ""]
    for at in range(55):
        wide = {f"key{n}": at % (n + 2) for n in range(40)} if at % 2 else {"k" * 9000: 1}
        announce(library, f"r{at:02}", odd=odd[at % len(odd)], **wide)
    stock(library, [episode(run=f"r{at:02}") for at in range(55)])
    assert listed(client, sort="name", page=2) == [f"r{at}" for at in range(50, 55)]
    for path in (
        "/runs?by=config.odd&sort=config.odd",
        "/groups?by=config.odd",
        "/?group=config.odd",
    ):
        page = client.get(path)
        assert (page.status_code, "x" * 300 in page.text) == (200, False), path
        assert len(page.text) < 300_000
        for link in links(page, r"/(?:runs)?\?[^\"]*where=")[:12]:
            assert client.get(link).status_code == 200, link


def test_a_runs_sign_is_its_own_pages_verdict_and_follows_new_episodes(client, library):
    stock(library, [e for at in range(3) for e in evaluation("a", at, 19, seeds=20)])
    address = f"/trends?id={get_run_id(library, 'a')}"
    assert "regressed" not in client.get(address).text
    stock(library, evaluation("a", 3, 2, seeds=20))
    assert "data-pending" in client.get("/runs").text
    assert "regressed" in client.get(address).text
    assert "regressed" in client.get("/runs").text
