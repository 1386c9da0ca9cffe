"""Holding today's code to what a release answered."""

import json
from pathlib import Path

from starlette.testclient import TestClient

from rollreel.app import create_app
from tests.support.painted import decode

# Worded anew for each request, and stored nowhere.
_NOT_STORED = {"waiting_for"}
# Worked out from what is stored, and corrected since; CHANGELOG.md says how.
_CORRECTED = {"mean_return", "latest_diff", "rate", "interval"}


def read_answers(release, name):
    return json.loads((release / "answers" / f"{name}.json").read_text())


def list_episodes(answers):
    return [each for each in answers.values() if "video" in each]


def client_of(library):
    return TestClient(create_app(library), base_url="http://localhost")


def as_released(now, then):
    """Today's value without the fields that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        kept = {name: as_released(now[name], then[name]) for name in then if name in now}
        return kept | {name: then[name] for name in kept.keys() & _CORRECTED}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


def check_answers(client, answers):
    for path, then in answers.items():
        response = client.get(path)
        assert response.status_code == 200, (path, response.text)
        if isinstance(then, dict):
            then = {name: value for name, value in then.items() if name not in _NOT_STORED}
        assert as_released(response.json(), then) == then, path


def check_videos(client, episodes):
    views = [(each["id"], view) for each in episodes for view in each["views"].values()]
    assert views
    for id, view in views:
        asked = {"view": view["name"]}
        Path("video.mp4").write_bytes(
            client.get(f"/api/episodes/{id}/video.mp4", params=asked).content
        )
        assert len(decode("video.mp4")) == view["frames"]
        assert client.get(f"/api/episodes/{id}/poster", params=asked).content.startswith(
            b"\xff\xd8"
        )
