"""Takeovers from the command line and over HTTP, and what becomes of their branches."""

import json

import pytest
from starlette.testclient import TestClient

from rollreel.app import create_app
from rollreel.core.episode import to_stored
from rollreel.errors import InputError
from rollreel.library.episodes import get_episodes
from rollreel.library.jobs import get_job
from rollreel.library.library import Library
from rollreel.library.maintenance.backup import restore_backup, write_backup
from rollreel.library.maintenance.runs import delete_run
from rollreel.library.runs import get_run_id, list_run_names
from rollreel.library.tables import episodes, recipes
from rollreel.library.takeovers import list_rescues
from rollreel.settings import Settings
from rollreel.uploads import check_episode
from rollreel.worker.runner import JobRunner
from tests.support.commands import call, stored, write
from tests.support.stock import episode, stock

LOADER = "rollreel.demo.policies:load_cartpole"


@pytest.fixture
def client(library):
    return TestClient(
        create_app(library), base_url="http://localhost", headers={"Rollreel-Author": "ann"}
    )


def record_two_checkpoints():
    """The second overlooks the spin. Returns its episode."""
    write("weights/step_100.json", "[0, 0, 1, 0.5, 0]")
    write("weights/step_200.json", "[0, 0, 1, 0, 0]")
    folder = "--checkpoints", "weights", "--load", LOADER
    rule = "--max-steps", 60, "--success", "length>=60", "--size", 120
    call("record", "CartPole-v1", "--run", "a", "--seeds", 0, "--film", "none", *folder, *rule)
    return stored("--outcome", "failure")[0]["id"]


def counted(client):
    run = client.get("/api/runs").json()
    pages = "/api/summary?by=checkpoint", "/api/diff?a=a@100&b=a@200", "/api/modes"
    listed = (f"/api/episodes.json?{each}" for each in ("", "run=a", "where=replaced=true"))
    runs = [{**each, "media_bytes": 0} for each in run["runs"]]
    return [runs, *(client.get(page).json() for page in (*pages, *listed))]


@pytest.mark.slow
def test_branches_count_in_nothing_are_backed_up_and_go_with_their_parent(
    library, client, each_database, tmp_path
):
    parent = record_two_checkpoints()
    before = counted(client)
    found = json.loads(call("rescue", parent, "--with", "a@100", "--format", "json").stdout)
    assert found["last_rescue"] == max(found["rescued"]) == found["first_loss"] - 1
    assert not list(library.media.list())
    id = call("branch", f"{parent}:5", "--policy", "weights/step_100.json").stdout.strip()
    branch = client.get(f"/api/episodes/{id}").json()
    assert branch["parent"] == {"id": parent, "step": 5} and not branch["is_replaced"]
    assert (branch["outcome"], branch["length"], branch["video"]["frames"]) == ("success", 60, 61)
    assert counted(client) == before
    assert {each["id"] for each in stored("--where", f"parent={parent}")} == {
        id,
        *found["branches"],
    }
    for where in f"parent={parent}", f"id={id}", "left_out=branch":
        groups = client.get("/api/summary", params={"where": where}).json()["groups"]
        assert [each["value"] for each in groups] in ([], [None])
    assert "weights/step_100.json took over" in client.get(f"/e/{id}").text
    cited = "\n\n".join([f"/compare?e={'&e='.join(found['branches'])}", "/diff?a=a@100&b=a@200"])
    report = client.post("/api/reports", json={"title": "Why", "text": cited})
    assert report.is_success, report.text
    assert client.get(f"/reports/{report.json()['id']}").text.count(found["summary"]) >= 2

    write_backup(library, tmp_path / "backup.zip")
    with Library(Settings(tmp_path / "restored")) as restored:
        restore_backup(restored, tmp_path / "backup.zip")
        assert get_episodes(restored, [id]) == get_episodes(library, [id])
        assert list_rescues(restored, parent) == list_rescues(library, parent) != []
    call("judge", "--success", "length>=1000", "--run", "a")
    assert list_rescues(library, parent) == []
    delete_run(library, get_run_id(library, "a"))
    assert not get_episodes(library, [id]) and not list(library.media.list())


@pytest.mark.slow
def test_a_request_picks_an_evaluated_policy_whose_file_is_unchanged(library, client):
    parent = record_two_checkpoints()
    api = f"/api/episodes/{parent}"
    assert client.get(f"{api}/takeovers").json()["policies"] == ["a@100", "a@200"]
    for body in {"with": "random"}, {"with": "a@300"}, {"with": "a", "policy": "os:system"}:
        assert client.post(f"{api}/rescue", json=body).is_client_error
    assert "0 to 41" in client.post(f"{api}/branch", json={"with": "a", "step": 42}).text

    def run(job):
        with JobRunner(library, 1) as runner:
            return runner.finish([get_job(library, job)], [])[0]

    job, again = (client.post(f"{api}/rescue", json={"with": "a@100"}).json()["job"] for _ in "12")
    assert job == again and "No worker is running" in client.get(f"/e/{parent}").text
    assert run(job).state == "done"
    write("weights/step_100.json", "[0, 0, 1, 0.6, 0]")
    job = client.post(f"{api}/branch", json={"with": "a@100", "step": 3}).json()["job"]
    assert "step_100.json has changed since a@100 was evaluated" in run(job).error
    assert "has changed since" in client.get(f"/jobs/{job}").text
    assert "a@100 from step 3" in client.get("/jobs?kind=takeover").text
    retry = client.post(f"/api/jobs/{job}/retry").json()["id"]
    write("weights/step_100.json", "[0, 0, 1, 0.5, 0]")
    assert run(retry).state == "done"
    assert len(client.get(f"{api}/takeovers").json()["branches"]) == 3

    with library.database.write() as connection:
        setup = {"setup": {"env": "CartPole-v1"}, "lens": {"fps": 50}}
        connection.execute(recipes.update().values(recipe=setup))
        own = episodes.update().where(episodes.c.id == parent)
        connection.execute(own.values(origin="upload", job_id=None))
    job = client.post(f"{api}/branch", json={"with": "a@100", "step": 4}).json()["job"]
    assert "not on the worker's list" in run(job).error
    object.__setattr__(library.settings, "recipes", str(write("ok.yaml", "- env: CartPole-v1")))
    assert run(client.post(f"/api/jobs/{job}/retry").json()["id"]).state == "done"
    branches = client.get(f"{api}/takeovers").json()["branches"]
    assert [each["length"] for each in branches if each["parent"]["step"] == 4] == [60]

    write("weights/step_100.json", "[0, 0, 1, 0.6, 0]")
    folder = "--checkpoints", "weights/*100*", "--load", LOADER
    call("record", "CartPole-v1", "--run", "a", "--seeds", 0, "--film", "none", *folder)
    assert list_rescues(library, parent)[0].summary.startswith("An earlier a@100")


def record_with_a_rule_file():
    write("rules.py", "def lasts(episode): return episode.length >= 60")
    policy = "--policy", "tests.support.successors:topple", "--max-steps", 70
    rule = "--success", "rules.py:lasts"
    call("record", "CartPole-v1", "--run", "a", "--seeds", 0, "--film", "none", *policy, *rule)
    return stored()[0]["id"]


@pytest.mark.slow
def test_a_policy_that_reads_other_weights_makes_another_branch(library):
    parent = record_with_a_rule_file()
    write("agent.py", "def act(o): return int(o[2] + float(open('gain').read()) * o[3] > 0)")
    found = []
    for gain in "0.5", "0", "0.5":
        write("gain", gain)
        found += [call("branch", f"{parent}:0", "--policy", "agent.py:act").stdout.strip()]
    assert [get_episodes(library, [id])[0].length for id in found] == [70, 41, 70]
    assert found[0] == found[2]


@pytest.mark.slow
def test_no_branch_goes_by_another_rule_than_its_parent_without_saying_so(library, client):
    parent = record_with_a_rule_file()
    rescue = "rescue", parent, "--policy", "tests.support.successors:balance"
    saved = json.loads(call(*rescue, "--format", "json").stdout)["branches"][0]
    page = f"/compare?e={parent}&e={saved}"
    assert "its parent" not in (get_episodes(library, [saved])[0].reason or "")

    write("rules.py", "def lasts(episode): return episode.length >= 9")
    assert "“rules.py:lasts” or of the environment has changed" in call(*rescue, status=1).stderr
    for rule in "rules.py:lasts", "length>=10":
        call("judge", "--success", rule, "--run", "a")
        assert list_rescues(library, parent) == []
        assert "by rules.py:lasts, no longer its parent" in client.get(page).text

    assert client.post(f"/api/episodes/{parent}/marks", json={"outcome": "failure"}).is_success
    assert "a person overruled it" in call(*rescue, status=1).stderr
    id = call("branch", f"{parent}:41", "--policy", "random").stdout.strip()
    assert "overruled for its parent" in get_episodes(library, [id])[0].reason


def test_the_page_says_why_nobody_can_take_over(library, client):
    recipe = {"python": "python", "folder": "."}
    imported, replayable = episode(origin="import"), episode(origin="loop", recipe=recipe, length=5)
    stock(library, [imported, replayable])
    page = client.get(f"/e/{imported.id}").text
    assert "It was imported, so it cannot be replayed" in page and f"/?like={imported.id}" in page
    assert "No policy is at hand" in client.get(f"/e/{replayable.id}?with=nobody").text
    for arguments, cause in [
        ([f"{imported.id}:0", "--policy", "random"], "It was imported"),
        ([replayable.id, "--policy", "random"], "Give an episode and a step"),
        ([f"{replayable.id}:6", "--policy", "random"], "0 to 5"),
        ([f"{replayable.id}:1"], "Give either --with"),
        ([f"{replayable.id}:1", "--with", replayable.run], "No job has evaluated"),
    ]:
        assert cause in call("branch", *arguments, status=1).stderr


def test_a_branch_needs_its_parent_and_cannot_be_uploaded(library):
    orphan = episode(parent=("a" * 12, 1, "b"))
    stock(library, [orphan])
    assert not list_run_names(library)
    with pytest.raises(InputError, match="own workers"):
        check_episode(json.loads(json.dumps(to_stored(orphan))))
