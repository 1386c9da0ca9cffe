"""docker-compose.yml, as docker-compose reads it, with its services run as plain processes.

What a container would have to itself is replaced: ports, the volume, and Postgres's name. The app
listens on loopback with ROLLREEL_AUTH=on, which stands for the sign-in that 0.0.0.0 switches on.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from scripts.tools import ROOT, find_compose, find_postgres
from tests.support.commands import PAINTED, started, wait_for
from tests.support.painted import decode, read_paint
from tests.support.postgres import Postgres, free_port
from tests.support.programs import need
from tests.support.proxy import proxying

pytestmark = pytest.mark.slow
PASSWORD = "p@ss/word:with%marks"


def read_compose(folder, **settings):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}='{each}'\n" for name, each in settings.items()))
    command = [need("docker-compose", find_compose()), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)


def test_there_is_no_default_password_and_only_the_app_is_published(tmp_path):
    refused = read_compose(tmp_path)
    assert refused.returncode != 0
    assert "POSTGRES_PASSWORD" in refused.stderr

    services = json.loads(read_compose(tmp_path, POSTGRES_PASSWORD=PASSWORD).stdout)["services"]
    ports = [
        (name, port["host_ip"]) for name in services for port in services[name].get("ports", [])
    ]
    assert ports == [("app", "127.0.0.1")]
    assert "container_name" not in services["worker"]  # or it could not be scaled


class Service:
    def __init__(self, config, swaps, **more):
        def swapped(text):
            return swaps.get(text) or text.replace("127.0.0.1:8000", f"127.0.0.1:{swaps['8000']}")

        self.command = list(map(swapped, config["command"]))
        self.check = list(map(swapped, config["healthcheck"]["test"][1:]))
        given = {name: each for name, each in config["environment"].items() if each is not None}
        path = [str(Path(sys.executable).parent), str(find_postgres()), *os.get_exec_path()]
        self.env = os.environ | {"PATH": os.pathsep.join(path)} | more
        self.env |= {name: swapped(each) for name, each in given.items()}

    def up(self):
        return started(command=self.command, env=self.env)

    def is_healthy(self):
        return subprocess.run(self.check, env=self.env, capture_output=True).returncode == 0

    def exec(self, *arguments, input=None):
        command = ["rollreel", *arguments]
        return subprocess.check_output(command, env=self.env, input=input, text=True).strip()


def test_the_services_film_a_job_into_s3_and_serve_it_behind_a_proxy(s3, tmp_path):
    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(proxying("/reel", strips=True))
        settings = {
            "POSTGRES_PASSWORD": PASSWORD,
            "ROLLREEL_PUBLIC_URL": proxy.url,
            "WORKER_JOBS": 1,
        }
        services = json.loads(read_compose(tmp_path, **settings, **s3.new_media()).stdout)[
            "services"
        ]
        database = Postgres(password=services["postgres"]["environment"]["POSTGRES_PASSWORD"])
        database.start(*services["postgres"]["command"][1:])
        stack.callback(database.stop)
        url = services["app"]["environment"]["ROLLREEL_DATABASE_URL"]
        database.new_database(services["postgres"]["environment"]["POSTGRES_USER"])
        swaps = {"0.0.0.0": "127.0.0.1", "8000": str(free_port()), "5432": str(database.port)}
        swaps[url] = url.replace("postgres:5432", f"127.0.0.1:{database.port}")
        proxy.upstream = f"http://127.0.0.1:{swaps['8000']}"
        app = Service(services["app"], swaps, ROLLREEL_AUTH="on")
        worker = Service(services["worker"], swaps)

        assert Service(services["postgres"], swaps).is_healthy()
        assert not app.is_healthy()
        assert not worker.is_healthy()
        processes = [stack.enter_context(each.up()) for each in (app, worker, worker)]
        wait_for(app.is_healthy)
        wait_for(worker.is_healthy)

        app.exec("user", "add", "admin", "--role", "admin", "--password-stdin", input=PASSWORD)
        token = app.exec("token", "create", "tests", "--user", "admin")
        app.exec("record", PAINTED, "--run", "a", "--seeds", "0-3", "--detach")
        client = stack.enter_context(httpx.Client(base_url=proxy.url, trust_env=False, timeout=60))
        assert client.get("/api/episodes").status_code == 401
        client.headers["Authorization"] = f"Bearer {token}"

        def list_filmed():
            found = client.get("/api/episodes?where=video=ready&sort=seed").json()["episodes"]
            return len(found) == 4 and found

        video = f"/api/episodes/{wait_for(list_filmed)[3]['id']}/video.mp4"
        (tmp_path / "video.mp4").write_bytes(client.get(video).content)
        assert read_paint(decode(tmp_path / "video.mp4")[-1]) == (3, 8)
        assert httpx.get(proxy.url + video, trust_env=False).status_code == 401
        assert not (tmp_path / "home/media").exists()
    assert [each.returncode for each in processes] == [0, 0, 0]
