"""A server without sign-in, and the other accounts of its machine."""

import dataclasses
import os
import socket
import stat

import gymnasium as gym
import httpx
import pytest

import rollreel
from rollreel.app import auth
from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.server import serving

NOBODY = 65534
STRANGER = NOBODY if os.geteuid() == 0 else os.geteuid()


@pytest.fixture(params=["sock_diag", "proc"])
def each_lookup(request, monkeypatch):
    if request.param == "proc":
        monkeypatch.setattr(auth, "_NETLINK_SOCK_DIAG", -1)


@pytest.fixture
def connect_as_stranger(monkeypatch):
    """Only root can give a socket away, so for others the server takes itself for another user."""

    def connect(address):
        url = httpx.URL(address)
        line = socket.create_connection((url.host, url.port))
        if os.geteuid() == 0:
            os.fchown(line.fileno(), NOBODY, -1)
        else:
            monkeypatch.setattr(os, "geteuid", lambda: STRANGER + 1)
        return line

    return connect


def ask(line, path, headers=""):
    with line:
        line.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n{headers}\r\n".encode())
        answer = line.makefile(encoding="utf-8").read()
    return int(answer.split()[1]), answer.partition("\n\n")[2]


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_only_its_own_user_gets_in(library, each_lookup, connect_as_stranger, host):
    with serving(library, host) as address, httpx.Client(trust_env=False) as own:
        forwarded = {"X-Forwarded-For": "192.0.2.1"}
        answer = own.get(f"{address}/api/runs", headers=forwarded)
        assert answer.json() == {"runs": [], "total": 0}
        port = answer.extensions["network_stream"].get_extra_info("client_addr")[1]

        status, page = ask(connect_as_stranger(address), "/runs")
        assert (status, page[:15]) == (403, "<!doctype html>")
        assert f"uid {STRANGER}" in page and "ROLLREEL_AUTH=on" in page
        as_owner = f"X-Forwarded-For: {host}:{port}\r\n"
        status, text = ask(connect_as_stranger(address), "/api/runs", as_owner)
        assert (status, text[:10]) == (403, '{"detail":')
        assert ask(connect_as_stranger(address), "/healthz") == (200, '{"status":"ok"}')


def test_auth_off_lets_everyone_in(library, connect_as_stranger):
    with Library(dataclasses.replace(library.settings, auth=False)) as open, serving(open) as url:
        assert ask(connect_as_stranger(url), "/api/runs") == (200, '{"runs":[],"total":0}')


def test_a_connection_of_unknown_owner_is_refused(library, monkeypatch):
    monkeypatch.setattr(auth, "find_uid", lambda client, server: None)
    with serving(library) as address:
        answer = httpx.get(f"{address}/api/runs", trust_env=False)
    assert answer.status_code == 403 and "does not tell whose" in answer.json()["detail"]


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_socket_has_an_owner_only_while_it_is_open(each_lookup, host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        line = socket.create_connection((host, server[1]))
        accepted, client = listener.accept()
        with accepted:
            line.shutdown(socket.SHUT_WR)  # as a tunnel does at the end of its input
            assert auth.find_uid(client, server) == os.geteuid()
            line.close()
            assert auth.find_uid(client, server) is None
        assert auth.find_uid(server, ("127.0.0.1", 1)) is None


@pytest.mark.slow
def test_a_new_home_is_closed_to_other_accounts(isolated, tmp_path):
    with rollreel.RecordEpisodes(gym.make("CartPole-v1"), run="a", film="none") as env:
        env.reset()
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o775)
    for home in tmp_path / "served", shared:
        Library(Settings(home)).close()
    homes = Settings.from_env().home, tmp_path / "served", shared
    assert [stat.S_IMODE(home.stat().st_mode) for home in homes] == [0o700, 0o700, 0o775]
