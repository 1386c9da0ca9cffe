"""The product works as people get it: installed anew, far from the checkout, beside their files."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from tests.support.painted import decode
from tests.support.postgres import free_port

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
# Nothing may lead back to the checkout or to another library.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("ROLLREEL_", "PYTHON", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX"))
}


def run(*command, cwd):
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    copy = tmp_path / "source"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=0"]
    for command in ("init", "add .", "commit --no-verify -m test"):
        run("git", *settings, *command.split(), cwd=copy)
    return copy


@pytest.fixture
def project(tmp_path):
    """A user's folder, with an empty virtual environment and modules named like ours."""
    folder = tmp_path / "project"
    folder.mkdir()
    for name in ("app.py", "worker.py"):
        (folder / name).write_text(f"raise SystemExit('the user\\'s {name} was imported')\n")
    run(find_uv_bin(), "venv", "--python", sys.executable, cwd=folder)
    yield folder
    shutil.rmtree(folder / ".venv")


def install(project, *arguments):
    run(find_uv_bin(), "pip", "install", "--python", ".venv", *arguments, cwd=project)


def test_the_wheel_with_the_oldest_dependencies(source, project):
    run(find_uv_bin(), "build", "--python", sys.executable, cwd=source)  # an sdist, then its wheel
    (wheel,) = source.glob("dist/*.whl")
    # A wheel's requirements count as indirect, so they are named once more.
    oldest = ["--resolution", "lowest-direct", "--only-binary", ":all:"]
    install(project, *oldest, "--requirements", source / "pyproject.toml", wheel)
    record_and_serve(project)


def test_a_git_url(source, project):
    install(project, "--constraint", source / "constraints.txt", f"git+{source.as_uri()}")
    record_and_serve(project)


def record_and_serve(project):
    rollreel = project / ".venv/bin/rollreel"
    run(rollreel, "record", "CartPole-v1", "--run", "a", "--seeds", "0-19", cwd=project)
    with serving(rollreel, project) as client:
        listing = client.get("/api/episodes").raise_for_status().json()
        assert listing["total"] == 20
        assert "20 episodes" in client.get("/").raise_for_status().text
        style = next((ROOT / "static").rglob("*.css"))
        assert client.get(f"/{style.relative_to(ROOT)}").content == style.read_bytes()
        episode = listing["episodes"][0]
        video = client.get(f"/api/episodes/{episode['id']}/video.mp4").raise_for_status()
    (project / "video.mp4").write_bytes(video.content)
    assert len(decode(project / "video.mp4")) == episode["length"] + 1


@contextmanager
def serving(rollreel, project):
    port = free_port()
    server = subprocess.Popen(
        [rollreel, "serve", "--port", str(port)], cwd=project, env=ENVIRONMENT
    )
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
        ) as client:
            wait_for(client, server)
            yield client
        server.terminate()
        server.wait(60)
    finally:
        server.kill()


def wait_for(client, server):
    for _ in range(1200):
        assert server.poll() is None, "the server stopped"
        with suppress(httpx.ConnectError):
            return client.get("/")
        time.sleep(0.1)
    pytest.fail("the server never answered")
