"""Pages of the API that fit together, lists that say what is missing, and retried jobs."""

import rollreel
from rollreel.library.jobs import Runtime, end_job
from rollreel.library.maintenance.runs import delete_run
from rollreel.library.review.marks import Change, mark_episodes
from rollreel.library.runs import get_run_id
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from tests.support.commands import PAINTED
from tests.support.stock import episode, film_later, stock


def queue(library):
    spec = JobSpec.parse({"run": "a", "env": PAINTED, "seeds": "0-3"})
    return queue_job(library, spec, Runtime("python", "."))


def test_a_cursor_skips_and_repeats_nothing(client, library):
    stored = stock(library, [episode() for _ in range(6)])
    query, seen, cursor = {"sort": "-filmed_date", "where": "reviewed=false", "limit": 2}, [], ""
    while cursor is not None:
        page = client.get("/api/episodes", params=query | {"cursor": cursor}).json()
        seen += [each["id"] for each in page["episodes"]]
        assert page["total"] == 6
        film_later(library, [each for each in stored if each.id == seen[-1]])
        mark_episodes(library, [seen[-1], stored[0].id], Change(reviewed=True), "Ann")
        stock(library, [episode()])
        cursor = page["next"]
    assert seen == [each.id for each in reversed(stored)]
    assert "no value for as_of" in client.get("/api/episodes?as_of=noon").json()["detail"]


def test_archived_and_deleted_runs_are_named(client, library):
    stock(library, [episode(run="kept"), episode(run="kept")])
    page = client.get("/runs?run=kept&overlay=gone")
    for each in page, *map(client.get, ["/?run=gone", "/?run=gone&run=kept", "/modes?run=gone"]):
        assert (each.status_code, "There is no run “gone”" in each.text) == (200, True)
    assert client.patch(f"/api{page.url.path}", json={"archived": True}).is_success
    assert "Every run with episodes is archived" in client.get("/").text
    assert "Only archived runs match" in client.get("/?where=length=5").text
    assert "No episode matches" in client.get("/?where=length=6").text


def test_a_retry_is_linked_and_replaces_the_errors_that_it_played(each_database, client, library):
    first = queue(library)
    raised = [episode(job=first.id, seed=seed, ended="error") for seed in (1, 1, 2, 3)]
    stock(library, [episode(job=first.id, seed=0, outcome="success"), *raised])
    end_job(library, first.id, "done")
    retry = client.post(f"/api/jobs/{first.id}/retry").json()["id"]
    again = [
        episode(job=retry, seed=1, outcome="success"),
        episode(job=retry, seed=2, ended="error"),
    ]
    stock(library, again)
    end_job(library, retry, "cancelled")
    counted = sorted((each.seed, each.job == retry) for each in rollreel.find_episodes())
    assert counted == [("0", False), ("1", False), ("1", True), ("2", True), ("3", False)]
    status = client.get(f"/api/jobs/{first.id}").json()
    assert (status["errors"], status["retry"]) == (2, retry)
    page = client.get(f"/jobs/{first.id}").text
    assert f'href="/jobs/{retry}"' in page
    assert "2 replaced errors" in page
    assert "files have changed" not in page


def test_a_replay_names_its_retry(client, library):
    (stored,) = stock(library, [episode(recipe={"python": "python", "folder": "."})])
    (first,) = client.post("/api/render", json={"episodes": [stored.id]}).json()["jobs"]
    end_job(library, first, "failed", "No display")
    retry = client.post(f"/api/jobs/{first}/retry").json()
    assert retry["retry_of"] == [first]
    assert client.get(f"/api/jobs/{first}").json()["retry"] == retry["id"]


def test_what_is_sent_twice_happens_once(client, library):
    client.headers["Rollreel-Author"] = "Ann"
    rerun = f"/api/jobs/{queue(library).id}/rerun"
    for path, body in [
        ("/api/views", {"name": "mine", "parameters": "outcome=failure"}),
        (rerun, {"seeds": "5", "request_id": "one"}),
    ]:
        assert (
            client.post(path, json=body).json()["id"] == client.post(path, json=body).json()["id"]
        )
    stock(library, [episode()])
    bulk = {"selection": "as_of=1-0&where=reviewed=false", "reviewed": True}
    client.post("/api/marks", json=bulk)
    (late,) = stock(library, [episode()])
    assert client.post("/api/marks", json=bulk).json() == {"episodes": 1}
    assert [each.id for each in rollreel.find_episodes(where="reviewed=false")] == [late.id]


def test_a_run_that_is_deleted_and_recorded_again_has_its_own_modes(client, library):
    for _ in range(2):
        stored = stock(library, [episode(outcome="failure") for _ in range(12)])
        (mode,) = client.get("/api/modes").json()["modes"]
        assert set(mode["episodes"]) == {each.id for each in stored}
        delete_run(library, get_run_id(library, "a"))
