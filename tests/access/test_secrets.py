"""Secrets in configs and parameters, and who a config is from."""

import argparse
import dataclasses
import json
import zipfile

import gymnasium as gym
import pytest
import sqlalchemy as sa
from gymnasium.envs.classic_control import CartPoleEnv

import rollreel
from rollreel.core.bundle import read_bundle
from rollreel.core.episode import Run
from rollreel.core.locks import FileLock
from rollreel.core.redaction import redact, redact_episode
from rollreel.library import tables
from rollreel.library.access.accounts import add_account
from rollreel.library.access.credentials import create_token
from rollreel.library.maintenance.backup import write_backup
from rollreel.library.runs import get_run_id
from tests.support.accounts import PASSWORD, bearing, signed_in
from tests.support.bundles import bundle, record, trace
from tests.support.server import queue_painted
from tests.support.stock import episode, stock

KEY = "hunter2hunter2"


def dump(library):
    with library.database.read() as connection:
        return str([connection.execute(sa.select(t)).all() for t in tables.metadata.sorted_tables])


@pytest.mark.parametrize(
    "shape",
    [
        *({name: "@@"} for name in ["wandb_api_key", "HF_TOKEN", "apiKey", "db_password", "token"]),
        {"aws_secret_access_key": "@@", "client-secret": "@@", "use_auth_token": "@@"},
        {"wandb": {"key": "@@", "project": "p"}, "loggers": [{"api_keys": ["@@"]}]},
        {"secrets": {"anything": "@@"}, "headers": {"Authorization": "@@"}},
        {"storage": "postgresql://me:@@@db/x", "data": "https://h/x?a=1&access_token=@@&b=2"},
        {"argv": ["train.py", "--api-key", "@@", "--hf_token=@@", "--lr", "3"]},
        {"command": "WANDB_API_KEY=@@ python train.py --password @@ logger.token=@@ --lr 3"},
        {"repr": "Log(obs_key='a', api_key='@@', n=1)", "json": '{"token": "@@"}'},
        {"argv": "['train.py', '--api-key', '@@', '--no-token', '--seed', '1']"},
        {"environ": {"KAGGLE_KEY": "@@", "MYSQL_PWD": "@@", "PWD": "/home/ada"}},
        {"wandb_api_key": {"value": "@@"}, "env": [{"name": "HF_TOKEN", "value": "@@"}]},
        {"yaml": "wandb:\n  api_key: @@\n  project: p"},
    ],
)
def test_only_the_secret_is_replaced(shape):
    given, hidden = (json.loads(json.dumps(shape).replace("@@", each)) for each in (KEY, "***"))
    assert redact(given) == hidden == redact(hidden)


def test_ordinary_settings_stay():
    config = {
        **{"max_tokens": 512, "num_tokens": 8, "pad_token_id": 0, "use_auth_token": True},
        **{"tokenizer": "gpt2-large", "eos_token": "</s>", "pad_token": "PADDING", "api_key": None},
        **{"obs_key": "pixels", "key": "reward", "rng_key": [0, 42], "sort_keys": ["length"]},
        **{"password_file": "/run/pw", "repo": "git@example.org:a/b", "task": "task-pick-the-key"},
        **{"url": "https://example.org:8080/a?seed=1", "argv": ["--no-token", "--seed", "1234"]},
    }
    assert redact(config) == config


@pytest.mark.parametrize(
    "params",
    [
        {"secret": "crane", "secrets": ["crane", "slate"], "mission": "say the secret=xyzzy"},
        {"master_key": "yellow", "OBS_KEY": "robot0_eye_in_hand", "url": "/door?key=yellow"},
        {"robot_token": "red_pawn", "answer_token": "Answer:", "scene_token": "cc8c0bf57f984915"},
        {"password": [1, 0, 1], "num_passwords": 3, "compass_words": ["north"]},
        {"api_key": "EMPTY", "hf_token": "${oc.env:HF_TOKEN}", "wandb": {"keys": ["loss"]}},
        {"task": "sk-pick-up-the-red-block-and-place-it", "image": "docker://a:22.04@sha256:ab"},
    ],
)
def test_a_game_keeps_its_words_and_its_recipe(params):
    played = episode(params=params, recipe={"env": "Painted-v0", "given": params})
    assert redact_episode(played) == played


def test_a_trainer_writes_no_secret_to_the_spool(library, monkeypatch):
    @dataclasses.dataclass
    class Logger:
        password: str = KEY

    spec = gym.envs.registration.EnvSpec("Keyed-v0", f"{CartPoleEnv.__module__}:CartPoleEnv")
    spec.kwargs = {"sutton_barto_reward": f"https://me:{KEY}@example.org"}
    config = argparse.Namespace(wandb_api_key=KEY, logger=Logger(), max_tokens=5)
    monkeypatch.setattr("rollreel.recording.writer._STALL_SECONDS", 0)
    with FileLock(library.spool.lock_path("keeper")) as turn:
        assert turn.acquire()  # so that the bundles stay
        options = {"run": "a", "film": "none", "config": config, "params": {"hf_token": KEY}}
        with (
            pytest.warns(match="wait in"),
            rollreel.RecordEpisodes(gym.make(spec), **options) as env,
        ):
            env.reset(seed=0)
            env.step(0)
        run, played = (each.body for path in library.spool.peek() for each in read_bundle(path))
    assert KEY not in str([run, played])
    assert (run["config"]["wandb_api_key"], run["config"]["max_tokens"]) == ("***", 5)
    assert played["params"]["hf_token"] == "***" and "hold a secret" in played["no_video_cause"]


@pytest.mark.slow
def test_an_old_bundle_is_stored_without_its_secrets_and_as_its_uploaders(app, library):
    stock(library, [episode(run="adas")])
    bob = add_account(library, "bob", "member", PASSWORD)
    run = Run("adas", {"api_key": KEY, "uploaded_by": "ada", "lr": 1}, {"uploaded_by": "ada"})
    recipe = {"env": "Painted-v0", "given": {"token": KEY}, "lens": {"fps": 30}}
    sent = bundle(record(run), record(episode(params={"token": KEY}, recipe=recipe), trace()))
    node = bearing(app, create_token(library, bob, "node", upload_only=True))
    assert node.post("/api/uploads", content=sent).json() == {"stored": 1, "refused": []}
    assert KEY not in dump(library)
    ada, id = signed_in(app, "ada", "member"), get_run_id(library, "adas")
    [shown] = ada.get(f"/api/runs/{id}").json()["configs"]
    assert shown["config"] == {"api_key": "***", "lr": 1}
    assert shown["provenance"] == {"uploaded_by": "bob"}
    assert "bob" in ada.get(f"/runs/{id}").text


def test_secrets_that_are_stored_already_are_hidden(app, library, tmp_path, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr("rollreel.library.runs.redact_run", lambda run: run)
        as_released.setattr("rollreel.library.ingest.redact_episode", lambda episode: episode)
        sent = bundle(record(Run("a", {"api_key": KEY})), record(episode(params={"token": KEY})))
        client = signed_in(app, "ada", "member")
        client.post("/api/uploads", content=sent)
    assert dump(library).count(KEY) == 3
    id = get_run_id(library, "a")
    [one] = client.get("/api/episodes.json").json()
    of_episodes = f"/e/{one['id']}", "/api/episodes", "/api/episodes.csv", "/api/summary?by=token"
    for path in f"/runs/{id}", f"/api/runs/{id}", *of_episodes:
        assert "***" in (text := client.get(path).text) and KEY not in text, path
    write_backup(library, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        assert not any(KEY.encode() in backup.read(name) for name in backup.namelist())


def test_a_jobs_secrets_are_not_shown(app, library):
    job = queue_painted(library, env_args={"api_key": KEY})
    client = signed_in(app, "ada", "member")
    for path in f"/jobs/{job.id}", f"/api/jobs/{job.id}", "/api/jobs":
        assert "***" in (text := client.get(path).text) and KEY not in text, path
