import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from starlette.testclient import TestClient

import rollreel
from rollreel import limits
from rollreel.app import create_app
from rollreel.app.routes import clips
from rollreel.library.episodes import get_episode
from tests.support.commands import PAINTED, wait_for
from tests.support.painted import decode, read_paint
from tests.support.stock import episode, stock


@pytest.fixture
def client(library):
    with TestClient(create_app(library), base_url="http://localhost") as client:
        yield client


def test_a_clip_downloads_under_a_plain_name(client, painted, tmp_path):
    id = painted(20, run='../a"; b=着', seed=4)
    response = client.get(f"/api/clips/clip.mp4?e={id}&steps=3-5&download=1")
    (path := tmp_path / "clip.mp4").write_bytes(response.content)
    assert [read_paint(frame) for frame in decode(path)] == [(4, 3), (4, 4), (4, 5)]
    name = f"attachment; filename*=utf-8''a-b-着-seed4-{id}-steps-3-5.mp4"
    assert unquote(response.headers["Content-Disposition"]) == name
    part = client.get(f"/api/clips/clip.mp4?e={id}:3-5", headers={"Range": "bytes=4-9"})
    assert (part.status_code, part.content) == (206, response.content[4:10])


def test_a_header_says_what_was_reduced(client, painted):
    response = client.get(f"/api/clips/clip.gif?e={painted(9, fps=100)}")
    assert response.headers["Content-Type"] == "image/gif"
    assert "frame rate from 100 to 50 fps" in unquote(response.headers["Rollreel-Reduced"])


def test_a_corrected_outcome_is_not_served_from_the_cache(client, painted):
    id = painted(3, outcome="success")
    address = f"/api/clips/clip.png?e={id}&overlay=1"
    before = client.get(address).content
    client.put("/api/author", json={"name": "reviewer"}).raise_for_status()
    client.post(f"/api/episodes/{id}/marks", json={"outcome": "failure"}).raise_for_status()
    assert client.get(address).content != before


def test_bad_input_gets_a_clear_message(client, library, painted):
    id = painted(20)
    [unfilmed] = stock(library, [episode(no_video_cause="It was imported.")])
    for query, status, message in [
        (f"mp4?e={id}:9-3", 400, "run backwards. Write 3-9"),
        (f"mp4?e={id}&steps=5-21", 400, "Choose within 0-20"),
        (f"png?e={id}&step=1&steps=1-2", 400, "either step or steps"),
        (f"mp4?e={id}&view=mian", 404, "Did you mean 'main'"),
        (f"gif?e={id}&max_mb=nan", 400, "budget is above 0"),
        (f"gif?e={id}&frames=6", 400, "A strip is a PNG"),
        (f"png?e={id}&frames=0", 400, "from 2 to 32 frames, not 0"),
        (f"png?e={id}&frames=33", 400, "from 2 to 32 frames, not 33"),
        (f"png?e={id}&frames=6&signal=reward", 400, "no charts"),
        (f"avi?e={id}", 400, "'mp4', 'gif' or 'png'"),
        ("mp4?" + f"e={id}&" * 17, 400, "at most 16 episodes"),
        ("mp4?e=nothing", 404, "no episode 'nothing'"),
        (f"mp4?e={unfilmed.id}", 404, "cannot be replayed. It was imported."),
    ]:
        response = client.get(f"/api/clips/clip.{query}")
        assert response.status_code == status
        assert message in response.json()["detail"]


@pytest.mark.slow
def test_an_unfilmed_episode_is_handed_to_a_worker(client, library, monkeypatch):
    monkeypatch.setattr(clips, "FILMING_SECONDS", 0)
    rollreel.evaluate(PAINTED, lambda _: 0, "a", seeds=1, film="none")
    [found] = rollreel.find_episodes()
    assert client.get(f"/api/clips/clip.gif?e={found.id}:0-99").status_code == 400
    assert get_episode(library, found.id).video.state == "renderable"
    response = client.get(f"/api/clips/clip.gif?e={found.id}")
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
    assert get_episode(library, found.id).video.state == "rendering"


@pytest.mark.slow
def test_pages_and_made_clips_are_served_while_exports_wait(client, painted, monkeypatch):
    id, go, make = painted(3), threading.Event(), clips.export_clip
    assert client.get(made := f"/api/clips/clip.png?e={id}:0").is_success
    monkeypatch.setattr(clips, "export_clip", lambda *given: go.wait(60) and make(*given))
    count = limits.MAX_RUNNING_EXPORTS + limits.MAX_WAITING_EXPORTS + 1
    with ThreadPoolExecutor(count) as threads:
        jobs = [threads.submit(client.get, f"/api/clips/clip.png?e={id}") for _ in range(count)]
        try:
            [refused] = wait_for(lambda: [job.result() for job in jobs if job.done()])
            assert "Too many exports" in refused.json()["detail"]
            assert client.get("/").is_success
            assert client.get(made).is_success
            assert sum(job.done() for job in jobs) == 1
        finally:
            go.set()
    assert sum(job.result().is_success for job in jobs) == count - 1
