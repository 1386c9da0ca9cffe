"""What leaves the library with a report, and what a request from elsewhere can do to it."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import rollreel
from rollreel.app.reports.editing import ReportEditor
from rollreel.app.routes import clips
from rollreel.library.access.shares import list_shares, share_report
from rollreel.library.episodes import get_episode
from rollreel.library.tables import episodes
from tests.support.commands import PAINTED
from tests.support.stock import episode, stock

KEY = "k" * 24


@pytest.fixture
def client(client):
    client.headers["Rollreel-Author"] = "first"
    return client


def publications(client, **fields):
    report = client.post("/api/reports", json={"title": "t"} | fields).json()["id"]
    folder = zipfile.ZipFile(io.BytesIO(client.get(f"/api/reports/{report}/report.zip").content))
    link = client.post("/api/shares", json={"report": report}).json()["url"]
    page = client.get(f"/api/reports/{report}/report.html").text
    return page, folder.read("t/README.md").decode(), client.get(link).text


@pytest.mark.slow
def test_only_what_the_author_cited_leaves(client, library):
    [one] = stock(library, [episode(run="public", outcome="failure")], film=True)
    [other] = stock(library, [episode(run="acme", outcome="success")], film=True)
    text = f"""
/runs?run=pubblic

/diff?a=public&b=old

http://localhost/e/{one.id}?run=acme&run=public&steps=1-3

See [words one](http://localhost/?run=acme "tip"), [words two](/e/{other.id}) and [words three][r].
Also http://127.0.0.1/?where=a[0]&run=acme, <http://gpu-box:8000/e/{other.id}> and
![words four](http://localhost/api/clips/clip.gif?e={other.id}), but https://example.com/runs/12.

[r]: </diff?a=acme&b=public>
[//]: # (ask acme first)
"""
    for published in publications(client, text=text, run="public"):
        assert [each for each in ("acme", other.id, "gpu-box") if each in published] == []
        for kept in "one", "two", "three", "four":
            assert f"words {kept}" in published
        assert "https://example.com/runs/12." in published
        assert "steps 1-3" in published and published.count("This link shows nothing.") == 2


@pytest.mark.slow
def test_a_range_past_the_last_frame_can_be_cited_shared_and_embedded(client, library):
    [one] = stock(library, [episode(length=5)], film=True)
    with library.database.write() as connection:
        connection.execute(episodes.update().values(length=8))
    page, _, _ = publications(client, text=f"/e/{one.id}?steps=3-8\n/e/{one.id}?step=8")
    assert page.count("<video") == 2
    link = client.post("/api/shares", json={"episode": one.id, "steps": "3-8"}).json()["url"]
    assert client.get(f"{link}/clip.png").status_code == 200
    assert 'data-steps="3-5"' in client.get(f"/embed/{one.id}?steps=3-8").text


def test_a_write_that_is_sent_twice_happens_once(client, library, each_database):
    def twice(method, path, **fields):
        first, second = (client.request(method, path, json=fields).json() for _ in range(2))
        assert first == second
        return first

    id = twice("POST", "/api/reports", id="a" * 12, title="t", text="one")["id"]
    assert twice("PUT", f"/api/reports/{id}", title="t", text="two", version=1)["version"] == 2
    cited = twice("POST", f"/api/reports/{id}/citations", link="/?seed=1", version=1)
    assert (cited["version"], cited["text"]) == (3, "two\n\n/?seed=1")
    assert client.post("/api/reports", json={"id": id, "title": "other"}).status_code == 409
    assert client.post("/api/reports", json={"id": "../a", "title": "t"}).status_code == 400
    assert len(client.get("/api/reports").json()["reports"]) == 1

    link = twice("POST", "/api/shares", report=id, key=KEY)
    client.delete(f"/api/shares/{link['id']}")
    again = twice("POST", "/api/shares", report=id, key=KEY)
    assert [client.get(each["url"]).status_code for each in (link, again)] == [404, 200]
    assert client.post("/api/shares", json={"report": id, "key": "short"}).status_code == 400


def test_share_links_asked_for_at_once_are_one(library, each_database):
    id = ReportEditor(library).create("t", "", "first").id
    with ThreadPoolExecutor(4) as pool:
        made = set(pool.map(lambda _: share_report(library, id, None, "first", key=KEY), range(4)))
    assert len(made) == len(list_shares(library)) == 1


@pytest.mark.slow
def test_only_programs_and_own_pages_have_a_clip_filmed(client, library, monkeypatch):
    monkeypatch.setattr(clips, "FILMING_SECONDS", 0)
    rollreel.evaluate(PAINTED, lambda _: 0, "a", seeds=3, film="none")
    ids = [each.id for each in rollreel.find_episodes()]
    browser = {"User-Agent": "Mozilla/5.0"}
    foreign = [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Referer": "http://wiki.example/"},
        {},  # plain http, from a page that withholds its address
    ]
    own = [
        {},
        browser | {"Sec-Fetch-Site": "same-origin"},
        browser | {"Referer": "http://localhost/"},
    ]
    for id, headers in zip(ids, own, strict=True):
        clip = f"/api/clips/clip.gif?e={id}"
        for each in foreign:
            assert "not filmed yet" in client.get(clip, headers=browser | each).json()["detail"]
        for path in f"/e/{id}", f"/embed/{id}", f"/e/{id}/footage", "/api/commands/gaps?run=a":
            client.get(path, headers=foreign[0])
        assert get_episode(library, id).video.state == "renderable"
        assert client.get(clip, headers=headers).status_code == 503
        assert get_episode(library, id).video.state == "rendering"
        assert client.get(clip, headers=foreign[0]).status_code == 503
