"""Jobs and filming through the API. No worker runs, so everything stays queued."""

import sys
import threading

import pytest

from rollreel.library.job_reports import NO_WORKER
from rollreel.library.jobs import beat, claim_job, end_job, list_open, sign_off
from tests.support.server import queue_painted
from tests.support.stock import episode, stock

RECIPE = {"python": sys.executable, "folder": "."}


def video_state(client, stored):
    return client.get(f"/api/episodes/{stored.id}").json()["video"]["state"]


def test_only_a_post_asks_for_a_video_and_only_once(each_database, client, library):
    (stored,) = stock(library, [episode(recipe=RECIPE)])
    for path in f"/e/{stored.id}", f"/e/{stored.id}/footage", f"/api/episodes/{stored.id}/render":
        client.get(path)
    assert video_state(client, stored) == "renderable"
    first, second = (client.post(f"/api/episodes/{stored.id}/render").json() for _ in range(2))
    assert (len(first["jobs"]), second["jobs"], video_state(client, stored)) == (1, [], "rendering")
    for path in f"/e/{stored.id}", f"/pictures?id={stored.id}", "/jobs":
        assert "No worker is running" in client.get(path).text
    client.post(f"/api/jobs/{first['jobs'][0]}/cancel")
    assert video_state(client, stored) == "renderable"


def test_an_episode_asked_for_alone_does_not_wait_among_many(each_database, client, library):
    ids = [each.id for each in stock(library, [episode(recipe=RECIPE) for _ in range(3)])]
    for asked in ids, ids[1:], ids[2:], ids[2:]:
        client.post("/api/render", json={"episodes": asked})
    many, own = list_open(library)
    assert (many.spec["episodes"], own.spec["episodes"]) == (ids, ids[2:])
    assert f"/jobs/{own.id}" in client.get(f"/e/{ids[2]}").text


def test_a_waiting_page_is_answered_when_the_filming_ends(client, library, monkeypatch):
    monkeypatch.setattr("rollreel.app.routes.player._HOLD_SECONDS", 600)
    (stored,) = stock(library, [episode(recipe=RECIPE)])
    (job,) = client.post(f"/api/episodes/{stored.id}/render").json()["jobs"]
    threading.Timer(0.3, end_job, [library, job, "failed", "No camera."]).start()
    assert "No camera." in client.get(f"/e/{stored.id}/footage?wait=true").text


def test_one_episode_that_cannot_be_replayed_refuses_the_request(client, library):
    good, bad = stock(library, [episode(recipe=RECIPE), episode(no_video_cause="It is a robot.")])
    alone = client.post(f"/api/episodes/{bad.id}/render")
    together = client.post("/api/render", json={"episodes": [good.id, bad.id]})
    for response in alone, together:
        assert (response.status_code, "It is a robot." in response.text) == (400, True)
    assert client.post("/api/render", json={"episodes": ["\0"]}).status_code == 404
    assert client.post("/api/render", json={"episodes": [good.id] * 1001}).status_code == 400
    assert list_open(library) == []


def test_a_failed_replay_shows_its_cause_as_text(client, library):
    (stored,) = stock(library, [episode(recipe=RECIPE)])
    (job,) = client.post("/api/render", json={"episodes": [stored.id]}).json()["jobs"]
    end_job(library, job, "failed", "No `<b>` here")
    for path in f"/e/{stored.id}", f"/jobs/{job}", "/jobs":
        assert "&lt;b&gt;" in client.get(path).text
    assert "Try again" in client.get(f"/e/{stored.id}").text
    assert client.get(f"/api/jobs/{job}").json()["errors"] == 1
    assert client.post(f"/api/jobs/{job}/retry").json()["kind"] == "replay"


def test_cancel_retry_and_rerun(each_database, client, library):
    api = f"/api/jobs/{queue_painted(library).id}"
    assert client.post(f"{api}/retry").status_code == 400
    assert client.post(f"{api}/cancel").json()["state"] == "cancelled"
    assert client.post(f"{api}/cancel").status_code == 400
    assert client.post(f"{api}/retry").json()["id"] == client.post(f"{api}/retry").json()["id"]
    again = client.post(f"{api}/rerun", json={"seeds": "10-14"}).json()
    assert again["spec"] == client.get(api).json()["spec"] | {"seeds": "10-14"}
    listed = client.get("/api/jobs").json()
    assert [job["state"] for job in listed["jobs"]] == ["queued", "queued", "cancelled"]
    assert client.get("/api/jobs/nothing").status_code == 404


@pytest.mark.parametrize("seeds", ["", "9-1", "one", "seeds.py:make", "0-99999999", 5, None])
def test_bad_seeds_are_refused(client, library, seeds):
    response = client.post(f"/api/jobs/{queue_painted(library).id}/rerun", json={"seeds": seeds})
    assert (response.status_code, "seed" in response.json()["detail"]) == (400, True)


def test_no_request_can_name_code_or_arguments(client, library):
    job, (stored,) = queue_painted(library), stock(library, [episode(recipe=RECIPE)])
    bodies = {
        "/api/episodes/{id}/render": {},
        "/api/render": {"episodes": [stored.id]},
        "/api/previews": {"posters": [stored.id]},
        "/api/observations": {},
        "/api/episodes/{id}/branch": {"with": "a", "step": 0},
        "/api/episodes/{id}/rescue": {"with": "a"},
        "/api/jobs/{id}/cancel": {},
        "/api/jobs/{id}/retry": {},
        "/api/jobs/{id}/rerun": {"seeds": "1"},
    }
    paths = client.get("/openapi.json").json()["paths"]
    posts = {path: routes["post"] for path, routes in paths.items() if "post" in routes}
    starting_jobs = {path for path, post in posts.items() if "jobs" in post["tags"]}
    assert starting_jobs == set(bodies)
    for path, body in bodies.items():
        for field in "env", "policy", "env_args", "folder":
            address = path.format(id=job.id if "jobs" in path else stored.id)
            response = client.post(address, json=body | {field: "x"})
            assert (response.status_code, field in response.json()["detail"]) == (400, True)
    assert list_open(library) == [job]
    again = client.post(f"/api/jobs/{job.id}/rerun?env=x&policy=x.py:f", json={"seeds": "1"}).json()
    assert again["spec"] == job.spec | {"seeds": "1"}


def test_time_left_is_told_only_while_a_worker_is_on_it(client, library):
    job = queue_painted(library)
    beat(library, "w", 1, takes_jobs=True)
    claim_job(library, job.id, "w")
    stock(library, [episode(job=job.id)])
    assert client.get(f"/api/jobs/{job.id}").json()["seconds_left"] > 0
    assert " left" in client.get("/jobs").text
    sign_off(library, "w")
    status = client.get(f"/api/jobs/{job.id}").json()
    assert (status["done"], status["seconds_left"], status["waiting_for"]) == (1, None, NO_WORKER)


def test_replays_do_not_drown_recordings(client, library):
    assert "rollreel record" in client.get("/jobs").text
    job = queue_painted(library)
    beat(library, "w", 2, takes_jobs=True)
    for stored in stock(library, [episode(recipe=RECIPE) for _ in range(21)]):
        client.post(f"/api/episodes/{stored.id}/render")
    assert job.id in client.get("/jobs").text
    assert client.get("/jobs?kind=replay&page=2").text.count("<li ") == 1
    listed = client.get("/api/jobs?kind=record").json()
    assert (listed["total"], listed["jobs"][0]["id"], len(listed["workers"])) == (1, job.id, 1)
