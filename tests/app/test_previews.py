"""What looking asks of workers, what that may cost, and the plot that stands in for a poster."""

import dataclasses
import zipfile
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import pytest

from rollreel import limits
from rollreel.app.gallery.plots import choose_line
from rollreel.core.trace import Trace
from rollreel.library.jobs import beat, end_job, list_open
from rollreel.library.maintenance.backup import write_backup
from rollreel.library.maintenance.pruning import check_media
from rollreel.library.maintenance.runs import delete_run
from rollreel.library.previews import list_missing, list_preview_jobs, store_preview, trim_previews
from rollreel.library.tables import jobs, previews
from tests.support.stock import episode, film_later, stock

RECIPE = {"python": "python", "folder": "."}


@pytest.fixture
def unfilmed(each_database, library):
    beat(library, "w", 1, takes_jobs=True)
    return stock(library, [episode(recipe=RECIPE) for _ in range(6)])


@pytest.fixture
def ids(unfilmed):
    return [each.id for each in unfilmed]


def ask(client, **wanted):
    return client.post("/api/previews", json=wanted).json()["episodes"]


def queued(library):
    return [job.spec["previews"] for job in list_preview_jobs(library)]


def age(library, column, **span):
    with library.database.write() as connection:
        then = datetime.now(UTC) - timedelta(**span)
        connection.execute(column.table.update().values({column: then}))


def test_looking_queues_what_can_be_replayed_once_and_shows_nowhere(ids, client, library):
    long = episode(recipe=RECIPE, length=limits.MAX_PREVIEW_STEPS + 1)
    others = stock(library, [episode(), long, episode(recipe=RECIPE, origin="import")])
    others += stock(library, [episode(recipe=RECIPE)], film=True)
    assert ask(client, posters=[ids[1], "\0", ids[0], *(e.id for e in others)]) == ids[1::-1]
    assert ask(client, posters=ids[:3], video=ids[5]) == [*ids[:3], ids[5]]
    assert queued(library) == [[ids[5]], [ids[2]], ids[1::-1]]
    assert (client.get("/api/jobs").json()["total"], list_open(library)) == (0, [])
    assert "No jobs yet" in client.get("/jobs").text
    assert client.get(f"/api/episodes/{ids[5]}").json()["video"]["state"] == "renderable"
    assert client.post("/api/previews", json={"posters": ids * 40}).status_code == 400


def test_nothing_is_queued_without_a_worker_or_when_it_is_off(client, library):
    (stored,) = stock(library, [episode(recipe=RECIPE)])
    assert ask(client, posters=[stored.id], video=stored.id) == []
    beat(library, "w", 1, takes_jobs=True)
    library.settings = dataclasses.replace(library.settings, previews=False)
    assert ask(client, posters=[stored.id], video=stored.id) == queued(library) == []


def test_only_the_latest_requests_are_kept(ids, client, library, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PREVIEW_JOBS", 2)
    for id in ids:
        ask(client, posters=[id])
    assert queued(library) == [[ids[5]], [ids[4]]]
    age(library, jobs.c.created_at, minutes=3)
    assert queued(library) == []
    ask(client, posters=[ids[5]])
    with library.database.read() as connection:
        assert len(connection.execute(jobs.select()).all()) == 1


def test_opening_an_episode_takes_over_the_job_that_films_it_ahead(ids, client, library):
    ask(client, video=ids[0], posters=ids[:1])
    ahead, _ = list_preview_jobs(library)
    assert client.post(f"/api/episodes/{ids[0]}/render").json() == {"jobs": [ahead.id]}
    assert [(job.kind, job.run, job.episodes) for job in list_open(library)] == [
        ("replay", "a", ids[:1])
    ]
    assert client.get(f"/api/episodes/{ids[0]}").json()["video"]["state"] == "rendering"


def test_an_hours_time_and_a_days_bytes_end_previews(unfilmed, ids, client, library, monkeypatch):
    ask(client, posters=ids[4:5])
    store_preview(library, ids[0], "poster", limits.MAX_PREVIEW_SECONDS_AN_HOUR, b"jpeg")
    assert ask(client, posters=ids[:2], video=ids[1]) == []
    assert list_missing(library, *list_preview_jobs(library)) == []
    age(library, previews.c.made_at, hours=2)
    monkeypatch.setattr(limits, "MAX_FILMED_AHEAD_BYTES_A_DAY", 100)
    assert ask(client, video=ids[1]) == [ids[1]]
    film_later(library, unfilmed[1:2])
    store_preview(library, ids[1], "video", 1)
    assert ask(client, posters=[ids[0], ids[2]], video=ids[3]) == [ids[2]]
    age(library, previews.c.made_at, days=2)
    assert ask(client, posters=ids[:1], video=ids[3]) == [ids[3]]


def test_what_failed_rests_for_a_day_with_the_rest_of_its_environment(ids, client, library):
    (other,) = stock(library, [episode(recipe=RECIPE, env="Other-v0")])
    ask(client, posters=[*ids, other.id])
    (job,) = list_preview_jobs(library)
    for at in range(3):
        assert list_missing(library, job) == [*ids[at:], other.id]
        store_preview(library, ids[at], "poster", 1)
    assert list_missing(library, job) == [other.id]
    age(library, jobs.c.created_at, minutes=3)
    assert ask(client, posters=ids, video=ids[5]) == []
    age(library, previews.c.made_at, days=2)
    assert ask(client, posters=ids) == ids


@pytest.mark.parametrize(("limit", "most"), [("POSTERS", 2), ("POSTER_BYTES", 9)])
def test_the_oldest_posters_make_room(ids, client, library, monkeypatch, limit, most):
    monkeypatch.setattr(limits, f"MAX_PREVIEW_{limit}", most)
    for id in ids:
        store_preview(library, id, "poster", 0, b"jpeg")
    trim_previews(library)
    statuses = [client.get(f"/api/episodes/{id}/poster").status_code for id in ids]
    assert statuses == [404] * 4 + [200] * 2


def test_a_poster_shows_until_filming_succeeds_or_fails(unfilmed, ids, client, library):
    for id in ids[:2]:
        assert f"/pictures/{id}/plot.svg" in client.get("/").text
        store_preview(library, id, "poster", 0, b"early")
        for page in "/", "/?layout=table", f"/pictures?id={id}":
            assert f"/{id}/poster" in client.get(page).text
        assert client.get(f"/api/episodes/{id}/poster").content == b"early"
    film_later(library, unfilmed[:1])
    assert client.get(f"/api/episodes/{ids[0]}/poster").content.startswith(b"\xff\xd8")
    (job,) = client.post(f"/api/episodes/{ids[1]}/render").json()["jobs"]
    end_job(library, job, "failed", "It differs.")
    assert client.get(f"/api/episodes/{ids[1]}/poster").status_code == 404
    assert f"/pictures/{ids[1]}/plot.svg" in client.get("/").text


def test_posters_are_no_media_stay_out_of_backups_and_go_with_their_run(
    ids, client, library, tmp_path
):
    store_preview(library, ids[0], "poster", 0, b"early")
    ask(client, video=ids[1])
    assert check_media(library, timedelta(0)).is_clean
    write_backup(library, tmp_path / "all.zip")
    assert "tables/previews.jsonl" not in zipfile.ZipFile(tmp_path / "all.zip").namelist()
    delete_run(library, client.get("/api/runs").json()["runs"][0]["id"])
    store_preview(library, ids[2], "poster", 0, b"late")
    with library.database.read() as connection:
        assert connection.execute(previews.select()).all() == queued(library) == []


def test_a_plot_is_of_the_first_series_with_a_shape():
    steady, actions = np.ones(4), np.zeros(4)
    line = choose_line(Trace(rewards=np.array([1, 3, -4, 2.0]), actions=actions))
    assert (line.name, line.low, line.high) == ("return so far", 0, 4)
    assert line.pieces == [[(0, 100), (25, 75), (50, 0), (75, 100), (100, 50)]]
    signals = {"mode": ["a"] * 5, "flat": np.ones(5), "tilt": np.array([0, 2, np.nan, 1, np.inf])}
    line = choose_line(Trace(rewards=steady, actions=actions, signals=signals))
    assert (line.name, line.pieces) == ("tilt", [[(0, 100), (25, 0)], [(75, 50)]])
    assert choose_line(Trace(rewards=steady, actions=actions)).name == "return so far"
    assert choose_line(Trace(rewards=steady * np.nan, actions=[])) is None


def test_a_long_plot_is_small_and_keeps_its_spike():
    spike = {"force": (np.arange(100_001) == 31_415) * 1.0}
    (piece,) = choose_line(Trace(rewards=np.zeros(100_000), actions=[], signals=spike)).pieces
    assert len(piece) <= 200 and (31.415, 0) in piece


def test_a_plot_keeps_names_as_text_and_reads_no_large_trace(client, library, monkeypatch):
    def read_texts():
        picture = ElementTree.fromstring(client.get(f"/pictures/{stored.id}/plot.svg").text)
        return [each.text for each in picture.findall("{*}text")]

    (stored,) = stock(library, [episode()])
    assert read_texts() == ["action", "0 to 1"]
    with monkeypatch.context() as patch:
        odd = Trace(rewards=np.ones(1), actions=[], signals={"<b>&\x01": np.arange(2)})
        patch.setattr("rollreel.app.routes.gallery.find_trace", lambda *_: odd)
        assert read_texts()[0] == "<b>&"
    monkeypatch.setattr(limits, "MAX_PLOTTED_TRACE_BYTES", 10)
    assert read_texts() == ["No plot of its steps"]
    assert client.get("/pictures/nothing/plot.svg").status_code == 404
