"""Previews, corrections, undoing, and all that must stay right around a judgement."""

import re
from pathlib import Path

import pytest

import rollreel
from rollreel import limits
from rollreel.errors import InputError, NotFoundError
from rollreel.library.judging import plans
from rollreel.library.judging.orders import Order, judge
from rollreel.library.library import Library
from rollreel.library.maintenance.backup import restore_backup, write_backup
from rollreel.library.maintenance.runs import delete_run, rename_run
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id
from rollreel.settings import Settings
from tests.support.commands import call, stored
from tests.support.judged import FIRST_RULE, stock_tilted
from tests.support.tallies import check_tallies

UPRIGHT = "always(abs(angle) < 0.25)"


def ask(client, status=200, selection="run=a", **fields):
    answer = client.post("/api/judgements", json={"selection": selection, **fields})
    assert answer.status_code == status, answer.text
    return answer.json()


def history(client, run="a"):
    return client.get("/api/judgements", params={"run": run}).json()


def successes(*arguments):
    return [int(each["seed"]) for each in stored("--outcome", "success", *arguments)]


def listed(client, parameters):
    return [int(e["seed"]) for e in client.get(f"/api/episodes?{parameters}").json()["episodes"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "measure", "values"),
    [
        ({"success": UPRIGHT}, "success", [3 / 14, 0]),
        ({"metric": "tilt=max(abs(angle))"}, "tilt", [7.5 / 14, 0.75]),
    ],
)
def test_a_preview_gives_the_summaries_that_follow(
    each_database, library, client, asked, measure, values
):
    stock_tilted(library, checkpoint=1)
    stock_tilted(library, range(6, 10), checkpoint=2)
    stock_tilted(library, [0], checkpoint=2, has_angle=False)
    stock_tilted(library, [0], checkpoint=2, ended="interrupted", outcome="unknown")
    stock_tilted(library, [0], checkpoint=2, is_extra=True)
    stock_tilted(library, [0, 1], checkpoint=2, origin="loop", phase="train")

    def summaries():
        parts = "", "&checkpoint=2"
        found = (client.get(f"/api/summary?run=a&measure={measure}{part}") for part in parts)
        return [each.json()["groups"][0] for each in found]

    episodes, before = stored(), measure == "success" and summaries()
    preview = ask(client, dry_run=True, **asked)
    assert (stored(), history(client)) == (episodes, [])
    assert [each["part"] for each in preview["rates"]] == ["all", "last evaluation (2)"]
    assert ask(client, **asked) == preview
    for foreseen, actual in zip(preview["rates"], summaries(), strict=True):
        assert foreseen["after"] == {name: pytest.approx(v) for name, v in actual.items()}
    assert not before or [each["before"] for each in preview["rates"]] == before
    assert summaries()[0]["value"] == pytest.approx(values[0])
    assert summaries()[1]["value"] == (None if before else pytest.approx(values[1]))
    for example in preview["examples"]:
        now = client.get(f"/api/episodes/{example['id']}").json()
        assert example["was"] != example["now"] == now["metrics"].get(measure, now["outcome"])
    ask(client, undo=True)
    assert stored() == episodes


@pytest.mark.slow
def test_the_command_shows_rates_and_links_and_undoes_the_latest_first(library, client):
    ids = stock_tilted(library)
    recorded = stored()
    said = call("judge", "--run", "a", "--success", UPRIGHT, "--dry-run").stdout
    assert "8 of 10 episodes would change: 5 from success to failure, 3 from failure to" in said
    assert re.search(r"a +all +10 +50% \(24% to 76%\) +30% \(11% to 60%\)", said)
    assert f"failure → success  a, seed 2  http://127.0.0.1:8000/e/{ids[2]}" in said
    assert stored() == recorded
    for _ in range(2):
        said = call("judge", "--run", "a", "--success", UPRIGHT).stdout
    assert "Nothing would change" in said
    upright = stored()
    said = call("judge", "--outcome", "failure", "--success", "return>2").stdout
    assert "would mix rules: another one stays on 3 episodes" in said
    assert successes() == list(range(10))
    assert "come from 2 rules" in client.get(f"/runs/{get_run_id(library, 'a')}").text
    assert [(e["rule"], e["selection"], e["changed"]) for e in history(client)] == [
        ("return>2", "outcome=failure", 7),
        (UPRIGHT, "", 8),
    ]
    assert "undone first" in call("judge", "--undo", "--where", "seed=0", status=1).stderr
    call("judge", "--undo", "--outcome", "failure")
    assert stored() == upright
    ask(client, 409, undo=history(client)[0]["id"])
    call("judge", "--undo", "--dry-run")
    assert stored() == upright
    call("judge", "--undo")
    assert stored() == recorded
    assert [each["state"] for each in history(client)] == ["undone", "undone"]


def test_a_correction_outranks_rules_before_and_after_it(each_database, library, client):
    ids = stock_tilted(library)

    def mark(seed, **change):
        marked = client.post(f"/api/episodes/{ids[seed]}/marks", json=change).json()
        return marked["outcome"], marked["overruled"] and marked["overruled"]["outcome"]

    mark(0, outcome="success")
    mark(1, outcome="success")
    mark(2, outcome="success")
    assert mark(2, outcome="failure") == ("failure", None)
    assert "correction stays on 2 episodes" in ask(client, success="return>=0")["notes"][0]
    assert mark(3, outcome="failure") == ("failure", "success")  # as it was recorded
    assert mark(9, outcome="failure") == ("failure", "success")
    ask(client, success="return=2")
    assert successes() == [0, 1, 2]
    assert {each["rule"] for each in stored()} == {"return=2"}
    assert mark(0, remove_correction=True) == ("failure", None)
    assert mark(9, remove_correction=True) == ("failure", None)
    ask(client, undo=True)
    assert successes() == [0, 1, 2, *range(4, 10)]
    assert mark(3, outcome="success") == ("success", None)
    ask(client, undo=True)
    assert successes() == [1, *range(5, 10)]
    assert mark(1, remove_correction=True) == ("failure", None)
    assert "undone by ada" in client.get(f"/e/{ids[1]}/review").text


def test_a_correction_between_the_preview_and_the_change_stays(library, client):
    [id] = stock_tilted(library, [0])

    def correct(_):
        client.post(f"/api/episodes/{id}/marks", json={"outcome": "unknown"})

    assert judge(library, Query(), Order(UPRIGHT), "bo", correct).changed == 0
    assert [(e["outcome"], e["overruled"]["outcome"]) for e in stored()] == [("unknown", "success")]


def test_a_diff_sees_by_which_rule_each_side_was_judged(library):
    stock_tilted(library, range(5, 25))
    stock_tilted(library, range(5, 25), run="b")
    call("judge", "--run", "b", "--success", UPRIGHT)
    assert "different rules" in str(rollreel.compare("a", "b"))
    call("judge", "--run", "a", "--success", UPRIGHT)
    assert rollreel.compare("a", "b").verdict == "no_change"


@pytest.mark.slow
@pytest.mark.parametrize("then", ["finish", "undo"])
def test_one_that_was_stopped_is_finished_or_undone(
    each_database, library, client, monkeypatch, then
):
    stock_tilted(library)
    recorded, write, calls = stored(), plans.write_patches, iter(range(99))

    def write_and_stop(*arguments):
        write(*arguments)
        if next(calls) in (2, 4 if then == "undo" else 2):
            raise KeyboardInterrupt

    monkeypatch.setattr(plans, "BATCH_SIZE", 2)
    monkeypatch.setattr(plans, "write_patches", write_and_stop)
    assert "Run it again" in call("judge", "--success", UPRIGHT, status=130).stderr
    check_tallies(library)
    assert [each["rule"] for each in stored()] == [UPRIGHT] * 4 + [FIRST_RULE] * 6
    assert "Not finished" in client.get(f"/runs/{get_run_id(library, 'a')}").text
    if then == "finish":
        call("judge", "--success", UPRIGHT)
        assert successes() == [0, 1, 2]
        assert [(each["state"], each["changed"]) for each in history(client)] == [("applied", 8)]
    else:
        call("judge", "--undo", status=130)
        assert history(client)[0]["state"] == "undoing"
    call("judge", "--undo")
    assert stored() == recorded


@pytest.mark.slow
def test_the_history_survives_a_restore_a_renaming_and_a_deletion(
    each_database, library, client, tmp_path
):
    with Library(Settings(tmp_path / "source")) as source:
        for run in "abc":
            stock_tilted(source, run=run)
        judge(source, Query(), Order(UPRIGHT), "bo")
        write_backup(source, Path("backup.zip"))
    restore_backup(library, Path("backup.zip"))
    rename_run(library, get_run_id(library, "a"), "z")
    delete_run(library, get_run_id(library, "c"))
    ask(client, selection="run=z", metric="tilt=max(angle)")
    ask(client, selection="run=z", undo=True)
    assert ask(client, selection="run=z", undo=True)["notes"] == ["It stays in 1 other run."]
    assert (successes("--run", "z"), successes("--run", "b")) == ([5, 6, 7, 8, 9], [0, 1, 2])
    ask(client, selection="", undo=True)
    assert successes("--run", "b") == [5, 6, 7, 8, 9]
    assert [(e["author"], e["undone_by"]) for e in history(client, "b")] == [("bo", "ada")]


@pytest.mark.slow
def test_a_metric_is_a_measure_like_any_other_until_it_is_undone(each_database, library, client):
    ids = stock_tilted(library) + stock_tilted(library, run="b")
    recorded, csv = stored(), client.get("/api/episodes.csv").text
    scores = {id: place % 10 - 5 * (place > 9) for place, id in enumerate(ids)}
    assert rollreel.add_metric("score", scores | {ids[0]: float("nan")}) == 19
    assert listed(client, "run=a&where=score>6&sort=-score") == [9, 8, 7]
    assert listed(client, "run=a&where=score*score<5&sort=seed") == [1, 2]
    assert [g.value for g in rollreel.summarise(by="run", measure="score")] == [5, -0.5]
    assert rollreel.compare("a", "b", measure="score").verdict == "regression"
    assert client.get("/api/episodes.csv").text.splitlines()[0].endswith(",score")
    call("judge", "--run", "a", "--success", "score>7")
    assert successes("--run", "a") == [8, 9]
    call("judge", "--run", "a", "--metric", "score=return-9")
    assert listed(client, "run=a&where=score*score<5&sort=seed") == [7, 8, 9]
    call("judge", "--undo")
    assert listed(client, "run=a&where=score*score<5&sort=seed") == [1, 2]
    call("judge", "--undo")
    call("judge", "--undo")
    assert (stored(), client.get("/api/episodes.csv").text) == (recorded, csv)
    assert client.get("/api/episodes?sort=score").status_code == 400


def test_values_that_cannot_all_be_stored_store_none(library, monkeypatch):
    [id] = stock_tilted(library, [1])
    for name, values, error in [
        ("score", {id: 1, "a" * 12: 2}, NotFoundError),
        ("score", {id: "high"}, InputError),
        ("score", [1], InputError),
        ("my score", {id: 1}, InputError),
        ("outcome", {id: 1}, InputError),
    ]:
        with pytest.raises(error):
            rollreel.add_metric(name, values)
    monkeypatch.setattr(limits, "MAX_JUDGED_EPISODES", 0)
    assert "over 0 episodes" in call("judge", "--metric", "x=return", status=1).stderr
    assert stored()[0]["metrics"] == {}


def test_lists_and_reports_keep_their_time_and_caches_follow(each_database, library, client):
    stock_tilted(library)
    ask(client, metric="tilt=max(abs(angle))")
    first = client.get("/api/episodes?limit=1").json()["next"].partition(".")[2]
    report = client.post("/api/reports", json={"title": "T", "text": "/?run=a"}).json()
    assert client.get("/api/runs").json()["runs"][0]["result"]["rate"] == 0.5
    ask(client, success=UPRIGHT)
    ask(client, metric="tilt=first(angle < -0.65) - return")
    assert listed(client, f"outcome=success&sort=seed&as_of={first}") == [5, 6, 7, 8, 9]
    assert listed(client, f"where=tilt>0.55&sort=-tilt&as_of={first}") == [9, 8, 7, 6]
    assert listed(client, "where=tilt<0&sort=-tilt") == [7, 8, 9]
    assert client.get("/api/runs").json()["runs"][0]["result"]["rate"] == 0.3
    assert report["citations"]
    assert client.get(f"/api/reports/{report['id']}").json() == report


def test_a_server_runs_no_function_and_wants_a_name(library, client):
    stock_tilted(library)
    Path("rules.py").write_text("open('ran', 'w')")
    for fields in {"success": "rules.py:judge"}, {"metric": "x=rules:judge"}:
        assert "expressions only" in ask(client, 400, **fields)["detail"]
    assert not Path("ran").exists()
    ask(client, 400, selection="ppo-1", success=UPRIGHT)
    ask(client, 400)
    del client.headers["Rollreel-Author"]
    ask(client, success=UPRIGHT, dry_run=True)
    ask(client, 400, success=UPRIGHT)
    assert history(client) == []
