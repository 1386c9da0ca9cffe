import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from rollreel.cli.serve import is_exposed
from rollreel.errors import InputError
from rollreel.settings import Settings
from tests.support.accounts import PASSWORD, secret_in, sign_in
from tests.support.commands import call, started


@pytest.mark.parametrize(
    ("host", "public_url", "auth", "expected"),
    [
        ("127.0.0.1", None, None, False),
        ("::1", "http://localhost:9000", None, False),
        ("0.0.0.0", None, None, True),
        ("192.0.2.1", None, False, True),
        ("127.0.0.1", "https://example.org", None, True),
        ("127.0.0.1", "https://example.org", False, False),
    ],
)
def test_whatever_others_can_reach_asks_for_sign_in(host, public_url, auth, expected):
    assert is_exposed(host, Settings(Path(), public_url=public_url, auth=auth)) == expected


def test_a_mistyped_switch_is_refused(monkeypatch):
    monkeypatch.setenv("ROLLREEL_AUTH", "onn")
    with pytest.raises(InputError, match="on or off"):
        Settings.from_env()


@pytest.mark.slow
def test_from_the_log_s_link_to_a_revoked_token(monkeypatch):
    monkeypatch.setenv("ROLLREEL_AUTH", "on")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        started("serve", "--port", 0, "--no-worker", **pipes) as server,
        httpx.Client(base_url=server.stdout.readline().strip()) as client,
    ):
        assert client.get("/api/runs").status_code == 401
        assert client.get("/healthz", headers={"Host": "app:8000"}).status_code == 200
        link = secret_in(server.stderr.readline() + server.stderr.readline())
        sign_in(client, "admin", path=f"/join/{link}")
        call("user", "add", "ci", "--role", "viewer", "--password-stdin", input=f"{PASSWORD}\n")
        assert "ci</td>" in client.get("/people").text
        assert sign_in(client, "ci").status_code == 303
        client.cookies.clear()
        [token] = call("token", "create", "nightly", "--user", "ci").stdout.split()
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.get("/api/runs").status_code == 200
        call("token", "revoke", call("token", "list").stdout.splitlines()[-1].split()[0])
        assert client.get("/api/runs").status_code == 401
    log = server.stderr.read()
    assert "rr_" not in log
    assert PASSWORD not in log


@pytest.mark.slow
def test_logs_hold_no_secrets(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hidden-key")
    script = """if True:
        import logging
        from rollreel.cli.output import start_logging
        start_logging()
        text = "/s/rr_hidden" + "a" * 26 + " postgresql://me:hidden@db/x?password=hidden hidden-key"
        log = logging.getLogger("another.library")
        log.addHandler(logging.StreamHandler())
        log.propagate = False
        try:
            raise ValueError(text)
        except ValueError:
            log.exception("Failed at %s", text)
    """
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert log.count("/s/*** postgresql://me:***@db/x?password=*** ***") == 2
    assert "hidden" not in log
