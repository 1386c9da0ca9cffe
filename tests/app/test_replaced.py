"""Episodes whose policy file was evaluated again, as they reach a library and as it shows them."""

import pytest

from rollreel.core.bundle import read_bundle
from rollreel.library.ingest import ingest_records
from rollreel.library.jobs import Runtime
from rollreel.library.maintenance.pruning import PruningRule, prune
from rollreel.library.policy_files import note_reading
from rollreel.library.review.notes import add_note
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from tests.support.bundles import bundle, record
from tests.support.stock import episode, stock


def played(digest, outcome, count=2, name="policy:file", **fields):
    facts = {"checkpoint": 2, "outcome": outcome, "return_": 10.0 * (outcome == "success")}
    return [episode(policy=f"{name}={digest}", seed=s, **facts | fields) for s in range(count)]


def evaluate(library, digest, outcome, count=2, film=False):
    job = queue_job(library, JobSpec(run="a", env="Painted-v0"), Runtime("", ""))
    note_reading(library, job.id, 2, {"policy:file": digest}, [])
    return stock(library, played(digest, outcome, count, job=job.id), film=film)


def counts(client, query="run=a"):
    found = client.get(f"/api/episodes?{query}").json()["counts"]
    return found["success"], found["failure"]


@pytest.mark.slow
def test_replaced_episodes_count_nowhere_and_stay_viewable(each_database, library, client):
    stock(library, played("first", "success", 8, checkpoint=1))
    old = evaluate(library, "old", "success", 9)
    add_note(library, old[0].id, "look at this", "reviewer", 0, 1)
    new = evaluate(library, "new", "failure", 8)

    assert counts(client) == counts(client, "") == counts(client, "where=return>=0") == (8, 8)
    assert counts(client, "where=replaced=true") == (9, 0)
    (run,) = client.get("/api/runs").json()["runs"]
    assert client.get("/api/summary?measure=return").json()["groups"][0]["value"] == 5
    assert len(client.get("/api/diff?a=a@1&b=a@2").json()["broke"]) == 8
    assert old[1].id not in client.get(f"/runs/{run['id']}").text
    nearest = client.get(f"/e/{new[0].id}/nearest-success", follow_redirects=False)
    assert old[0].id not in nearest.headers["location"]

    told = [client.get(f"/api/episodes/{each[0].id}").json() for each in (old, new)]
    assert [(each["policy"], each["is_replaced"]) for each in told] == [
        ("old", True),
        ("new", False),
    ]
    assert told[0]["note_count"] == 1
    assert ["Replaced:" in client.get(f"/e/{e[0].id}").text for e in (old, new)] == [True, False]
    assert "9 replaced episodes" in client.get(f"/jobs/{old[0].job}").text


def test_a_job_that_still_plays_the_old_file_does_not_bring_it_back(each_database, library, client):
    evaluate(library, "old", "success")
    evaluate(library, "new", "failure")
    stock(library, played("old", "success"))
    assert counts(client) == (0, 2)


def test_replaced_videos_take_space_until_they_are_pruned(each_database, library, client):
    evaluate(library, "old", "success", 1, film=True)
    evaluate(library, "new", "failure")
    (run,) = client.get("/api/runs").json()["runs"]
    assert run["media_bytes"] == sum(each.size for each in library.media.list()) > 0
    assert prune(library, PruningRule(budget=0)).videos.total() == 1


def test_of_uploads_the_last_played_counts_and_only_against_its_own(
    each_database, library, client, tmp_path
):
    def upload(uploader, episodes):
        (path := tmp_path / "upload").write_bytes(bundle(*map(record, episodes)))
        ingest_records(library, read_bundle(path), uploader)

    old, delayed = played("old", "success"), played("old", "success")
    upload("ann", old)
    upload("bob", played("new", "failure"))
    upload("ann", played("new", "failure", name="policy:another"))
    assert counts(client) == (2, 4)
    upload("ann", played("new", "failure"))
    upload("ann", delayed)
    assert counts(client) == (0, 6)
