import socket
import subprocess

import httpx
import pytest

from rollreel.cli.serve import listen
from tests.support.commands import PAINTED, call, started, wait_for


@pytest.mark.slow
def test_the_server_runs_a_detached_job_and_stops_cleanly():
    with started("serve", "--port", 0, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().strip()
        call("record", PAINTED, "--run", "a", "--seeds", "0-3", "--detach")
        wait_for(lambda: httpx.get(f"{address}/api/episodes").json()["total"] == 4)
        assert f"{address}/?run=b" in call("record", PAINTED, "--run", "b", "--seeds", 0).stdout
    assert server.returncode == 0


def test_small_answers_are_not_held_back():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_port_in_use_gets_one_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        [message] = call("serve", "--port", port, status=1).stderr.splitlines()
    assert f"{port} on 127.0.0.1 is in use" in message


@pytest.mark.slow
def test_the_doctor_passes_a_sound_machine():
    report = call("doctor").stdout
    assert "✕" not in report
    assert "drew CartPole, LunarLander, Hopper" in report


@pytest.mark.slow
def test_the_doctor_names_each_fault_and_hides_the_password(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"postgres://me:secret@127.0.0.1:{unused.getsockname()[1]}/db"
        monkeypatch.setenv("ROLLREEL_DATABASE_URL", url)
        monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "/nowhere/ffmpeg")
        report = call("doctor", status=1).stdout
    assert "✕ database: Cannot use the database postgresql://me:***@" in report
    assert "✕ ffmpeg" in report
    assert "secret" not in report


def test_listing_in_the_wrong_folder_says_so():
    assert "There is no library at" in call("episodes", status=1).stderr
