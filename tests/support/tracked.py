"""A trainer that uses the real W&B, MLflow and Trackio, and writes what their own APIs say.

All the cases share a process, as importing the three takes most of the time.
"""

import contextlib
import copy
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gymnasium as gym

import rollreel
from rollreel.recording import trackers
from tests.support.loops import play

SECRET = "hunter2"
said = {}


class Servers(BaseHTTPRequestHandler):
    """As little of the three servers as a run needs. As a proxy, it notes and refuses requests."""

    elsewhere = []

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = {}
        if not self.path.startswith("/"):
            self.do_CONNECT()
            return
        if "/mlflow/runs/" in self.path:
            info = {"run_id": "f00d", "run_name": "served", "experiment_id": "7"}
            answer = {"run": {"info": info | {"lifecycle_stage": "active"}}}
        elif b"upsertBucket" in body:
            id = json.loads(body)["variables"]["name"]
            project = {"name": "lander", "entity": {"name": "lab"}}
            bucket = {"id": id, "name": id, "displayName": "calm-sea-1", "project": project}
            answer = {"data": {"upsertBucket": {"bucket": bucket}}}
        elif b"createRunFiles" in body:
            answer = {"data": {"createRunFiles": {"runID": "", "uploadHeaders": [], "files": []}}}
        elif self.path == "/version":
            answer = {"api_version": 1}
        elif self.path == "/graphql":
            answer = {"data": {"viewer": {"id": "1", "entity": "lab"}}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def do_CONNECT(self):
        self.elsewhere.append(self.path)
        self.send_error(403)

    def log_message(self, *_):
        pass


def keep_to_loopback():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Servers)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    for name in list(os.environ):
        own = name.startswith(("WANDB_", "MLFLOW_", "TRACKIO_", "HF_", "DATABRICKS_", "OTEL_"))
        if own or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        HOME=str(Path.cwd()),
        http_proxy=address,
        https_proxy=address,
        no_proxy="127.0.0.1",
        DO_NOT_TRACK="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_OFFLINE="1",
        MLFLOW_ALLOW_FILE_STORE="true",
        MLFLOW_DISABLE_TELEMETRY="true",
        TRACKIO_DIR=str(Path("trackio-data").absolute()),
        WANDB_API_KEY="0" * 40,
        WANDB_BASE_URL=address,
        WANDB_ERROR_REPORTING="false",
    )
    return address


def wrapped(run):
    return rollreel.RecordEpisodes(gym.make("CartPole-v1"), run, film="none")


def record(run):
    with rollreel.open_run(run, film="none") as recorder, recorder.episode() as episode:
        episode.step(reward=1)


def in_thread(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def use_wandb():
    import wandb

    quiet = {"console": "off", "x_disable_stats": True, "x_disable_meta": True, "disable_git": True}
    settings = wandb.Settings(**quiet)
    env = wrapped("wandb")
    env.reset(seed=0)
    with wandb.init(mode="offline", project="lander", id="first", settings=settings) as run:
        said["wandb folder"] = str(Path(run.dir).parent)
        while not env.step(0)[2]:
            pass
        if not (child := os.fork()):
            os._exit([each["id"] for each in trackers.find_trackers()] != ["first"])
        assert os.waitpid(child, 0)[1] == 0
    play(env, [1])
    with wandb.init(mode="disabled"):
        play(env, [2])
    with wandb.init(project="lander", id="second", reinit="create_new", settings=settings) as run:
        said["wandb url"] = run.url
        play(env, [3, 4])
    env.close()


def use_mlflow(address):
    import mlflow

    mlflow.set_tracking_uri(Path("mlruns").absolute())
    forgotten = wrapped("forgotten")
    forgotten.reset()
    forgotten.step(0)
    with mlflow.start_run(run_name="filed") as run:
        said["mlflow id"], said["mlflow store"] = run.info.run_id, mlflow.get_tracking_uri()
        forgotten.close()
        in_thread(record, "mlflow")
        with ThreadPoolExecutor(1) as trial:
            trial.submit(mlflow.start_run, run_name="trial").result()
            trial.submit(record, "trial").result()
            in_thread(record, "unclear")
            trial.submit(mlflow.end_run).result()
    mlflow.set_tracking_uri(address.replace("//", f"//me:{SECRET}@"))
    with mlflow.start_run(experiment_id="7"):
        env = wrapped("mlflow")
        play(env, [0])
        mlflow.set_tracking_uri(f"{address}/registry")
        play(env, [1])
        env.close()


def use_trackio(address):
    import trackio

    options = {"project": "lunar lander", "auto_log_cpu": False, "auto_log_gpu": False}
    run = in_thread(lambda: trackio.init(name="local", **options))
    said["trackio id"] = run.id
    rollreel.evaluate("CartPole-v1", lambda _: 0, "trackio", seeds=1, film="none")
    run.finish()
    run = trackio.init(name="served", server_url=f"{address}/?write_token={SECRET}", **options)
    said["trackio served id"] = run.id
    record("trackio")
    run_in_space = copy.copy(run)  # a real Space would need the Hub
    run_in_space._space_id = "lab/board"
    trackio.context_vars.current_run.set(run_in_space)
    record("space")
    run.finish()
    record("finished")


def use_sb3():
    import mlflow
    import trackio
    from stable_baselines3 import A2C

    callback = rollreel.sb3.RollreelCallback("CartPole-v1", "sb3", every=5, seeds=1, film="none")
    mlflow.set_tracking_uri(said["mlflow store"])
    trackio.init("p", name="both", auto_log_cpu=False, auto_log_gpu=False)
    with mlflow.start_run(run_name="both"):
        A2C("MlpPolicy", "CartPole-v1").learn(10, callback=callback)
    trackio.finish()


if __name__ == "__main__":
    trackers._LOOK_SECONDS = 0
    said["address"] = address = keep_to_loopback()
    # While it is open, one sync process serves all the cases.
    with contextlib.closing(wrapped("untracked")) as untracked:
        play(untracked, [0])
        assert not {"wandb", "mlflow", "trackio"} & sys.modules.keys()
        use_wandb()
        use_mlflow(address)
        use_trackio(address)
        use_sb3()
    assert not Servers.elsewhere, Servers.elsewhere
    Path("said.json").write_text(json.dumps(said))
