import contextlib
import http.server
import socket
import threading

import gymnasium as gym
import pytest

import rollreel as api
from rollreel import limits
from rollreel.core.bundle import BundleWriter
from rollreel.core.spool import Spool
from rollreel.library.episodes import find_all, media_path
from rollreel.library.query import Query
from rollreel.remote import sync
from rollreel.remote.client import Client, ServerError
from rollreel.remote.sync import send_spool
from rollreel.settings import Settings
from tests.support.bundles import trace
from tests.support.commands import PAINTED, call
from tests.support.painted import decode
from tests.support.stock import episode, painted_footage


def held(library):
    return list(find_all(library, Query(sort="seed")))


def train(episodes=3):
    env = api.RecordEpisodes(gym.make(PAINTED, render_mode="rgb_array"), run="a", film=2)
    with contextlib.closing(env):
        for seed in range(episodes):
            env.reset(seed=seed)
            while not env.step(0)[2]:
                pass


def put(spool, episodes, film=False):
    with spool.workspace() as workspace:
        writer = BundleWriter(workspace.new_bundle_path())
        for each in episodes:
            if film:
                writer.append(*painted_footage(each, workspace.new_path(".mp4")))
            writer.append(each, [trace(each.length)])
        writer.close()


def send(spool):
    with Client(Settings.from_env()) as client:
        return send_spool(client, spool)


@contextlib.contextmanager
def answering(*answers):
    """A stand-in that gives these answers in turn, and the last from then on."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            status, body = answers[min(len(asked), len(answers)) - 1]
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{stand_in.server_port}", asked
        finally:
            stand_in.shutdown()


@pytest.mark.slow
def test_a_trainers_episodes_are_on_the_server_after_close(server, spool, tmp_path):
    train()
    assert [each.video.state for each in held(server)] == ["ready", "renderable", "ready"]
    assert len(decode(media_path(server, held(server)[2].id, "video"))) == 8
    assert not spool.waiting() and not (tmp_path / "home" / "rollreel.db").exists()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["Cannot reach", "refuses ROLLREEL_TOKEN"])
def test_what_cannot_be_sent_waits_for_sync(server, spool, monkeypatch, fault):
    with monkeypatch.context() as patch, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("ROLLREEL_TOKEN", "wrong-secret")
        if fault == "Cannot reach":
            patch.setenv("ROLLREEL_SERVER", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.warns(api.RollreelWarning, match=f"{fault}.*rollreel sync") as warned:
            train()
        told = call("sync", status=1).stderr
    assert fault in told and "wrong-secret" not in told + str(warned[0].message)
    assert not held(server)
    assert "Sent 3 new episodes" in call("sync").stdout
    assert [each.video.state for each in held(server)] == ["ready", "renderable", "ready"]


@pytest.mark.slow
def test_a_bundle_larger_than_an_upload_goes_in_parts(server, spool, monkeypatch):
    put(spool, [episode(seed=seed) for seed in range(4)], film=True)
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", spool.peek()[0].stat().st_size // 3)
    monkeypatch.setattr(sync, "PART_BYTES", 100)
    assert send(spool) == 4
    assert {each.video.state for each in held(server)} == {"ready"}
    assert not list(spool.folder.iterdir())


@pytest.mark.slow
def test_a_refused_bundle_is_kept_with_its_reasons(server, spool, monkeypatch):
    put(spool, [episode(seed=1), episode(seed=2, length=5000), wrong := episode(seed=-1)])
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_UPLOAD_BYTES", 10_000)
        patch.setattr(sync, "PART_BYTES", 10_000)
        assert send(spool) == 1
    (reason,) = spool.refusals().values()
    assert "an upload holds at most" in reason and not spool.waiting()
    assert wrong.id in call("sync", status=1).stderr
    assert [each.seed for each in held(server)] == ["1", "2"]


def test_a_failed_upload_is_repeated_whole(spool, monkeypatch):
    put(spool, [episode()])
    sent = spool.peek()[0].read_bytes()
    with answering((502, ""), (200, '{"stored": 1, "refused": []}')) as (address, asked):
        monkeypatch.setenv("ROLLREEL_SERVER", f"{address}/lab")
        assert send(spool) == 1
    assert asked == [("/lab/api/uploads", sent)] * 2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((307, ""), "does not follow"),
        ((200, "<h1>Sign in to the network</h1>"), "does not answer as"),
        ((404, '{"detail": "Not found"}'), "takes no uploads"),
        ((401, '{"detail": "Who is the-secret?"}'), r"Who is \*\*\*"),
    ],
)
def test_only_a_receipt_releases_a_bundle(spool, monkeypatch, answer, message):
    put(spool, [episode()])
    monkeypatch.setenv("ROLLREEL_TOKEN", "the-secret")
    with answering(answer) as (address, asked), pytest.raises(ServerError, match=message):
        monkeypatch.setenv("ROLLREEL_SERVER", address)
        send(spool)
    assert len(asked) == len(spool.waiting()) == 1


@pytest.mark.parametrize(
    ("server", "token"),
    [
        ("localhost:1", None),
        ("http://me:secret@localhost", None),
        ("http://localhost", "secret\n1"),
    ],
)
def test_malformed_settings_are_named_and_not_quoted(tmp_path, server, token):
    with pytest.raises(ServerError, match="ROLLREEL_") as raised:
        Client(Settings(tmp_path, server=server, token=token))
    assert "secret" not in str(raised.value)


@pytest.mark.slow
def test_the_bundles_of_a_killed_jobs_scratch_library_are_rescued(server, spool):
    put(Spool(spool.folder / "killed" / "library"), [episode()])
    (spool.folder / "killed.lock").touch()
    assert send(spool) == 1 and not list(spool.folder.iterdir())
