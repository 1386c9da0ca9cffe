"""A team's use of rollreel, through its commands, public names and HTTP. make.py runs it.

Arguments: the folder to write the fixtures to, an empty Postgres database, and a free port.
"""

import contextlib
import gzip
import html
import json
import os
import re
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import corridor  # noqa: F401 (it registers the environment)
import gymnasium as gym
import httpx
import numpy as np
import psutil
from pettingzoo.classic.rps import rps

import rollreel

OUT, POSTGRES, PORT = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
ADDRESS = f"http://127.0.0.1:{PORT}"
COMMAND = [sys.executable, "-m", "rollreel"]
PASSWORD = "an example password"
CORRIDOR = "corridor:Corridor-v0"
REPLAYED_RUNS = "seeded", "unseeded", "repeated", "blueprint", "stock-lake", "cited"
LEFT, DOWN, RIGHT, UP = range(4)


def main():
    with settings(HOME="library"):
        train()
        lake = walk_random_lake()
        record_jobs()
        import_files()
        for name, role in ("ada", "admin"), ("grace", "member"):
            command("user", "add", name, "--role", role, "--password-stdin", input=PASSWORD)
        token = command("token", "create", "laptop", "--user", "ada")
        uploader = command("token", "create", "cluster", "--user", "grace", "--upload-only")
        secrets = {"name": "ada", "password": PASSWORD, "token": token, "uploader": uploader}
        with settings(AUTH="on"), serving(token) as client:
            with settings(HOME="cluster", SERVER=ADDRESS, TOKEN=uploader):
                upload()
            review(client)
            report = write_report(client)
            secrets |= admit_people(client, report)
            save("library", ask_everything(client))
            page = client.get(f"/reports/{report}").text
        cells = [html.unescape(each) for each in re.findall(r'<td class="number">(.*?)<', page)]
        replayed = [each.id for each in rollreel.find_episodes(run=list(REPLAYED_RUNS))]
        wait_for_sync_processes()
        command("backup", OUT / "backup.zip")
        keep(Path("library"))
        # From here on the library is no longer the one that was kept.
        command("render", *replayed, "--jobs", 1)
        with serving() as client:
            save("replayed", ask_episodes(client, replayed))
    with settings(HOME="on-postgres", DATABASE_URL=POSTGRES):
        command("restore", OUT / "backup.zip")
    with settings(HOME="waiting"):
        spool_bundles()
    save("facts", {"secrets": secrets, "report": report, "report_cells": cells, "lake": lake})


class ActionRepeat(gym.Wrapper):
    def step(self, action):
        total = 0.0
        for _ in range(3):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def play(env, actions, seed=None):
    """Until the episode ends or the actions run out."""
    env.reset(seed=seed)
    for step, action in enumerate(actions):
        env.annotate(value=step / 4)
        if any(env.step(action)[2:4]):
            break


def unfilmed(env, run, **options):
    return rollreel.RecordEpisodes(env, run=run, film="none", size=48, **options)


def train():
    with unfilmed(gym.make("CartPole-v1"), "seeded") as env:
        play(env, [1] * 99, seed=7)
        play(env, [0, 0, 1] * 99, seed=2**100)
    with unfilmed(gym.make("CartPole-v1"), "unseeded") as env:
        play(env, [1] * 99)
        play(env, [0] * 99)
    with unfilmed(ActionRepeat(gym.make("CartPole-v1")), "repeated") as env:
        play(env, [0, 1, 1, 1] * 99, seed=3)
    with unfilmed(gym.make("FrozenLake-v1"), "stock-lake") as env:
        play(env, [DOWN, RIGHT] * 99, seed=1)
        play(env, [RIGHT, DOWN] * 99)
    with unfilmed(gym.make("CartPole-v1"), "cited") as env:
        play(env, [0] * 99, seed=4)

    env = gym.make("Corridor-v0", door=4, render_mode="rgb_array")
    options = {"config": {"lr": 3e-4, "net": [64, 64]}, "params": {"floor": "ice", "wind": 0.5}}
    with rollreel.RecordEpisodes(
        env, run="first-name", film="all", info_keys=["gap"], **options
    ) as env:
        env.checkpoint = 1000
        play(env, [1] * 9, seed=0)
        play(env, [1, 0] * 10, seed=1)  # truncated
        play(env, [1], seed=2)  # interrupted
    command("runs", "rename", "first-name", "loop")

    env = rollreel.RecordEpisodes(
        rps.parallel_env(max_cycles=3), run="agents", film="none", outcome="winner"
    )
    env.reset(seed=5)
    for move in 1, 0, 1:
        env.annotate("player_1", value=move)
        env.step({"player_0": 0, "player_1": move})
    env.close()

    envs = gym.make_vec("Corridor-v0", 2, vectorization_mode="sync")
    envs = rollreel.RecordVectorEpisodes(envs, run="vector", film="none")
    envs.reset(seed=0)
    for _ in range(3):
        envs.step(np.array([0, 1]))
    envs.close()
    command("runs", "archive", "vector")

    film_robot("robot")
    with rollreel.open_run("bad-camera") as run:
        # Filming fails for the first, and the second gets a warning.
        for first, last in ((3, 64, 3), (3, 64, 3)), ((8, 8, 3), (8, 12, 3)):
            with run.episode() as episode:
                episode.start(np.full(first, 99, np.uint8))
                episode.step(np.full(last, 99, np.uint8), action=0)
                episode.finish()


def film_robot(name):
    def views(step):
        return {
            "front": np.full((8, 12, 3), 60 + 40 * step, np.uint8),
            "wrist": np.full((8, 8, 3), 200 - 40 * step, np.uint8),
        }

    with (
        rollreel.open_run(name, env="Arm", config={"gripper": "soft"}) as run,
        run.episode(seed=3, fps=5) as episode,
    ):
        episode.start(views(0), observation=[0.0, 0.0])
        for step in 1, 2, 3:
            episode.annotate(phase="reach", probs=[0.25, 0.75])
            episode.step(
                views(step),
                action=[0.5],
                reward=step / 3,
                observation=[step, -step],
                torque=2.5 * step,
            )
        episode.finish("failure", reason="dropped", metrics={"distance": 0.4})


def walk_random_lake():
    """Episodes that would be observed alike on many other lakes. Gives the true lake."""
    lake = []
    while [row[:2] for row in lake[:2]] != ["SH", "FF"]:
        env = gym.make("FrozenLake-v1", map_name=None, is_slippery=False)
        lake = [row.tobytes().decode() for row in env.unwrapped.desc]
    with unfilmed(env, "random-lake") as env:
        play(env, [RIGHT], seed=0)
        play(env, [DOWN, UP, RIGHT], seed=1)
        play(env, [LEFT, UP, LEFT], seed=2)  # interrupted
        play(env, [UP] * 100, seed=3)  # truncated
        play(env, [LEFT, RIGHT])
    return lake


def record_jobs():
    def record(env, run, *flags, **options):
        return command("record", env, "--run", run, "--jobs", 1, *flags, **options)

    for checkpoint, policy in (100, "corridor:forwards"), (200, "corridor:backwards"):
        record(CORRIDOR, "job", "--seeds", "0-2", "--policy", policy, "--checkpoint", checkpoint)
    record(CORRIDOR, "raises", "--seeds", 0, "--policy", "corridor:broken", status=1)
    record(CORRIDOR, "pruned", "--seeds", 0, "--policy", "corridor:forwards")
    command("prune", "--run", "pruned", "--outcome", "success", "--yes")
    record(
        *("CartPole-v1", "blueprint", "--seeds", "0-1", "--film", "none", "--size", 48),
        *("--wrapper", "TimeLimit(max_episode_steps=12)", "--env-arg", "sutton_barto_reward=yes"),
        *("--reset-option", "low=-0.02", "--action-repeat", 2, "--success", "length>=5"),
    )
    command("jobs", "cancel", record("CartPole-v1", "waiting", "--detach"))
    record("CartPole-v1", "waiting", "--detach", "--sweep", "low=-0.1,-0.2", "--film", "failure=2")


def import_files():
    video = rollreel.find_episodes(run="robot")[0].video_path()
    for folder, name in ("listed", "a.mp4"), ("clips", "rl-video-step-0-to-step-3.mp4"):
        Path(folder).mkdir()
        shutil.copy(video, Path(folder, name))
    Path("listed/episodes.csv").write_text(
        "video,seed,return,success,length,terrain,fuel,tags\n"
        "a.mp4,0,212.5,true,3,ice,0.4,best\n"
        ",1,NaN,,95,mud,1e-300,\n"
    )
    command("import", "listed", "--run", "imported")
    command("import", "clips", "--run", "windows")


def upload():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    with rollreel.RecordEpisodes(env, run="uploaded", film=2, size=48, stride=4) as env:
        play(env, [1] * 99, seed=0)
        play(env, [0] * 99, seed=1)


def ids_of(client, run):
    return [
        each["id"] for each in client.get(f"/api/episodes?run={run}&sort=date").json()["episodes"]
    ]


def review(client):
    first, second, _ = (f"/api/episodes/{id}" for id in ids_of(client, "loop"))
    client.post(
        f"{first}/marks", json={"add_tags": ["風", "to review"], "starred": True, "reviewed": True}
    )
    client.post(f"{second}/marks", json={"outcome": "success", "reason": "close enough"})
    client.post(f"{second}/marks", json={"outcome": "failure", "reason": "dithers"})
    client.post(f"{first}/notes", json={"text": 'Two\nlines, "quoted" and Größe'})
    note = client.post(
        f"{second}/notes", json={"text": "Here", "first_step": 1, "last_step": 4}
    ).json()
    client.patch(f"/api/notes/{note['id']}", json={"text": "It turns here", "version": 1})
    client.put(f"/api/notes/{note['id']}/resolution", json={"resolved": True})
    client.post(
        "/api/views", json={"name": "Failures", "parameters": "run=job&outcome=failure&sort=return"}
    )


def write_report(client):
    first, second, _ = ids_of(client, "loop")
    links = [
        f"[It dithers](/e/{second}?steps=1-4)",
        f"{ADDRESS}/e/{first}?step=2",
        f"/e/{ids_of(client, 'cited')[0]}",  # not filmed, so a replay job is left in the queue
        f"/compare?e={first}&e={second}",
        "/?run=job&outcome=failure",
        "/runs?run=job&overlay=loop",
        "/diff?a=job@100&b=job@200",
        "/modes?run=job",
        "/e/aaaaaaaaaaaa",
    ]
    id = client.post("/api/reports", json={"title": "Draft", "text": links[0]}).json()["id"]
    text = "\n\n".join(["The *last* checkpoint walks backwards.", *links])
    client.put(f"/api/reports/{id}", json={"title": "Findings", "text": text, "version": 1})
    return id


def admit_people(client, report):
    clip = {"episode": ids_of(client, "loop")[1], "steps": "1-4"}
    shares = [
        client.post("/api/shares", json=each).json()["url"] for each in (clip, {"report": report})
    ]
    with httpx.Client(base_url=ADDRESS, trust_env=False) as browser:
        browser.post("/sign-in", data={"name": "grace", "password": "a wrong password"})
        browser.post("/sign-in", data={"name": "ada", "password": PASSWORD})
        invited = browser.post(
            "/people/invitations", data={"role": "viewer"}, follow_redirects=True
        ).text
    return {
        "invitation": re.search(r"/join/rr_\w+", invited)[0],
        "shares": [url.removeprefix(ADDRESS) for url in shares],
    }


def spool_bundles():
    """While a folder is in the database's place, nothing can be stored."""
    obstacle = Path("waiting/rollreel.db")
    obstacle.mkdir(parents=True)
    film_robot("spooled-robot")
    with unfilmed(
        ActionRepeat(gym.make("CartPole-v1")), "spooled-pole", config={"lr": 0.01}
    ) as env:
        play(env, [1] * 99, seed=5)
        play(env, [0] * 99)
    wait_for_sync_processes()
    shutil.copytree("waiting/spool", OUT / "spool")
    obstacle.rmdir()
    command("sync")
    with serving() as client:
        save("spool", ask_episodes(client, [each.id for each in rollreel.find_episodes()]))


def ask_everything(client):
    runs = (
        client.get("/api/runs").json()["runs"] + client.get("/api/runs?archived=1").json()["runs"]
    )
    ids = [id for run in runs for id in ids_of(client, run["name"])]
    paths = ["/api/runs", "/api/runs?archived=1", "/api/views", "/api/shares", "/api/reports"]
    paths += [f"/api/jobs/{job['id']}" for job in client.get("/api/jobs").json()["jobs"]]
    paths += [f"/api/episodes/{id}/notes" for id in ids_of(client, "loop")]
    for report in client.get("/api/reports").json()["reports"]:
        paths += [f"/api/reports/{report['id']}?version={n + 1}" for n in range(report["version"])]
    selections = "run=first-name", "tag=風", "where=wind>0.1", "where=max(torque)>7", "seed=7"
    paths += [f"/api/episodes?{each}&limit=0" for each in selections]
    return ask_episodes(client, ids) | {path: client.get(path).json() for path in paths}


def ask_episodes(client, ids):
    episodes = {path: client.get(path).json() for path in (f"/api/episodes/{id}" for id in ids)}
    traces = [f"{path}/trace" for path, each in episodes.items() if each["origin"] != "import"]
    return episodes | {path: client.get(path).json() for path in traces}


def save(name, values):
    """A line for each entry."""
    lines = (
        f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}"
        for key, value in values.items()
    )
    (OUT / "answers").mkdir(exist_ok=True)
    (OUT / "answers" / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def keep(home):
    assert not (home / "rollreel.db-wal").exists(), "something still has the database open"
    shutil.copytree(home / "media", OUT / "media")
    (OUT / "rollreel.db.gz").write_bytes(gzip.compress((home / "rollreel.db").read_bytes()))


def command(*arguments, status=0, input=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=input, capture_output=True, text=True
    )
    assert done.returncode == status, f"{arguments}: {done.stderr}"
    return done.stdout.strip()


@contextlib.contextmanager
def settings(**values):
    before = dict(os.environ)
    os.environ.update({f"ROLLREEL_{name}": value for name, value in values.items()})
    yield
    os.environ.clear()
    os.environ.update(before)


@contextlib.contextmanager
def serving(token=None):
    def check(response):
        assert response.status_code < 400, f"{response.url}: {response.read()}"

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    client = httpx.Client(
        base_url=ADDRESS,
        headers=headers,
        timeout=60,
        trust_env=False,
        event_hooks={"response": [check]},
    )
    with client, subprocess.Popen([*COMMAND, "serve", "--port", PORT, "--no-worker"]) as server:
        try:
            while not is_up(client):
                assert server.poll() is None, "the server did not start"
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()


def is_up(client):
    with contextlib.suppress(httpx.ConnectError):
        return client.get("/healthz")


def wait_for_sync_processes():
    psutil.wait_procs(psutil.Process().children())


if __name__ == "__main__":
    warnings.simplefilter("ignore", rollreel.RollreelWarning)  # the faults are meant
    main()
