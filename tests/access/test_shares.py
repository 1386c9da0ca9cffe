import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rollreel.library.tables import shares
from tests.support.accounts import signed_in, visit
from tests.support.painted import decode, read_paint
from tests.support.stock import episode, stock


@pytest.fixture
def member(app):
    return signed_in(app, "member", "member")


@pytest.fixture
def one(library):
    return stock(library, [episode(run='<b>"a', seed=7, length=30)], film=True)[0]


def steps_in(response):
    Path("clip.mp4").write_bytes(response.content)
    return [read_paint(frame)[1] for frame in decode("clip.mp4")]


@pytest.mark.slow
def test_a_clip_s_link_gives_its_steps_and_nothing_else(each_database, app, member, one):
    member.post(f"/api/episodes/{one.id}/notes", json={"text": "a private note"})
    made = member.post("/api/shares", json={"episode": one.id, "steps": "10-14"}).json()
    guest, link = visit(app), made["url"]
    page = guest.get(link)
    assert "frame-ancestors" not in page.headers["content-security-policy"]
    for private in one.id, "a private note", '<b>"a':
        assert private not in page.text + made["embed"]
    tags = dict(re.findall(r'property="og:([\w:]+)" content="([^"]*)"', page.text))
    assert guest.get(tags["image"]).headers["content-type"] == "image/png"
    assert steps_in(guest.get(tags["video"])) == [10, 11, 12, 13, 14]
    assert steps_in(guest.get(f"{link}/clip.mp4?steps=0-30&e={one.id}")) == [10, 11, 12, 13, 14]
    assert guest.get(tags["video"], headers={"Range": "bytes=0-9"}).status_code == 206
    assert guest.get(f"{link}/clip.gif").content.startswith(b"GIF")
    assert member.get(f"/api/episodes/{one.id}").json()["pinned"]

    assert link.rpartition("/")[2] not in member.get("/shares").text
    member.delete(f"/api/shares/{made['id']}")
    assert {guest.get(each).status_code for each in (link, tags["video"], tags["image"])} == {404}


def test_a_link_expires(app, library, member, one):
    link = member.post("/api/shares", json={"episode": one.id, "days": 7}).json()["url"]
    [share] = member.get("/api/shares").json()
    expiry, start = (datetime.fromisoformat(share[key]) for key in ("expires_at", "created_at"))
    assert (expiry - start).days == 7
    with library.database.write() as connection:
        connection.execute(shares.update().values(expires_at=datetime.now(UTC)))
    assert visit(app).get(f"{link}/clip.mp4").status_code == 404


@pytest.mark.slow
def test_a_report_s_link_gives_that_version_and_its_videos(app, member, one):
    text = f"First words\n\n/e/{one.id}?steps=3-5"
    report = member.post("/api/reports", json={"title": "t", "text": text}).json()["id"]
    old = member.post("/api/shares", json={"report": report}).json()["url"]
    edit = {"title": "t", "text": f"Later words\n\n/e/{one.id}", "version": 1}
    assert member.put(f"/api/reports/{report}", json=edit).status_code == 200
    new = member.post("/api/shares", json={"report": report}).json()["url"]
    guest = visit(app)
    page = guest.get(old).text
    assert "First words" in page
    assert "Later words" not in page
    assert re.findall(r'<a [^>]*href="([^#][^"]*)', page) == []
    cut, whole = (re.search(r"/scenes/\w+/video", guest.get(link).text)[0] for link in (old, new))
    assert steps_in(guest.get(old + cut)) == [3, 4, 5]
    assert len(steps_in(guest.get(new + whole))) == 31
    assert guest.get(old + whole).status_code == 404
    assert guest.get(f"{old}/clip.mp4").status_code == 404
    member.delete(f"/api/reports/{report}?version=2")
    assert guest.get(new).status_code == 404


def test_what_cannot_be_shared_is_explained(library, member, one):
    [unfilmed] = stock(library, [episode()])
    for fields, cause in [
        ({}, "Give either"),
        ({"episode": unfilmed.id}, "no video"),
        ({"episode": one.id, "steps": "20-40"}, "within 0-30"),
        ({"episode": one.id, "days": 10**30}, "days"),
        ({"report": "\0"}, "no report"),
    ]:
        assert cause in member.post("/api/shares", json=fields).json()["detail"]
    assert member.get("/api/shares").json() == []


def test_a_link_tells_of_no_other_run_and_no_folder(app, library, member, one):
    stock(library, [episode(run="unannounced")])
    text = f"/runs?run=mistyped\n\n/e/{one.id}"
    report = member.post("/api/reports", json={"title": "t", "text": text}).json()["id"]
    link = member.post("/api/shares", json={"report": report}).json()["url"]
    assert "unannounced" in member.get(f"/reports/{report}").text
    guest = visit(app)
    page = guest.get(link).text
    assert "unannounced" not in page
    video = link + re.search(r"/scenes/\w+/video", page)[0]
    assert "content-encoding" not in guest.get(video).headers
    for each in list(library.media.list()):
        library.media.delete(each.key)
    assert guest.get(video).status_code == 404
    assert str(library.media) not in guest.get(video).text
