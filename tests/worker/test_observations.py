"""Observations by replay, for whole selections. A painted episode observes its seed and step."""

import dataclasses
import sys
import threading

import duckdb
import gymnasium as gym
import numpy as np
import pytest
import sqlalchemy as sa

import rollreel
from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Observations
from rollreel.library.episodes import find_all, get_trace
from rollreel.library.ingest import store_spool
from rollreel.library.jobs import get_recipe, list_alive, list_open
from rollreel.library.observations import count_replayable, request_observations
from rollreel.library.query import Query
from rollreel.library.tables import traces
from rollreel.rollout.replay import replay_observations
from rollreel.worker.service import Worker
from tests.app.conftest import client  # noqa: F401
from tests.recording.conftest import no_script, storing_in_this_process, sync_process  # noqa: F401
from tests.remote.conftest import server  # noqa: F401
from tests.support.commands import PAINTED, call, write
from tests.support.loops import play
from tests.support.odd_envs import HIDDEN, KEYED
from tests.support.stock import episode, stock
from tests.support.traced import store

pytestmark = pytest.mark.filterwarnings("ignore:.*not searched")

RECIPE = {"python": sys.executable, "folder": "."}


def train(env, seeds, run="a", **options):
    with rollreel.RecordEpisodes(gym.make(env, **options), run, "none") as recorded:
        play(recorded, seeds)


def seeds_of(found):
    return sorted(int(each.seed) for each in found)


def send(library, result, trace=None):
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        bundle.append(result, [trace.to_bytes()] if trace else [])
        bundle.close()
    store_spool(library)


@pytest.mark.slow
def test_a_search_gets_its_unsearched_episodes_and_says_why_not(library, each_database):
    train(HIDDEN, range(30), honest=28)
    train("Fragile-v0", range(100, 109), run="b")
    train(PAINTED, [0], run="other")
    rollreel.evaluate(PAINTED, lambda _: 0, "a", seeds=[41], film="none")
    where, flags = "ever(obs[1] > 10)", ["--observations", "--run", "a", "--run", "b"]
    before = rollreel.find_episodes(run=["a", "b"], where=where)
    assert (seeds_of(before), before.unsearched) == ([41], 39)

    done = call("render", *flags, "--where", where, "--jobs", 1, status=1)
    assert "observations of 36 episodes" in done.stdout
    assert "2 episodes left: The replay differs" in done.stderr
    assert "1 episode left: The process playing this episode exited with status 7" in done.stderr
    after = rollreel.find_episodes(run=["a", "b"], where=where)
    assert (seeds_of(after), after.unsearched) == ([6, 13, 20, 27, 41, 104], 3)
    assert {each.video.state for each in rollreel.find_episodes()} == {"renderable"}
    assert count_replayable(library, Query()) == 1

    again = call("render", *flags, status=1)
    assert "of 0 episodes" in again.stdout and "2 episodes left: The replay" in again.stderr


@pytest.mark.slow
def test_a_worker_replays_the_uploads_that_its_list_names(server, sync_process):  # noqa: F811
    for length in 4, 5:
        train(PAINTED, [length], length=length)
    write("recipes.yaml", f"- env: {PAINTED}\n  env_args: {{length: 4}}")
    assert "No worker is running" in call("render", "--observations", status=1).stderr
    worker = threading.Thread(target=Worker(server, 1, stop := threading.Event()).run)
    worker.start()
    try:
        done = call("render", "--observations", "--run", "a", status=1)
    finally:
        stop.set()
        worker.join()
    assert "of 1 episode." in done.stdout and "not on the worker's list" in done.stderr
    listed, unlisted = (get_trace(server, e.id) for e in find_all(server, Query(sort="seed")))
    assert listed.observations.tolist() == [[4, step] for step in range(5)]
    assert unlisted.observations is None


@pytest.mark.slow
def test_an_export_replays_only_its_own_episodes_and_films_none(server, sync_process):  # noqa: F811
    train(PAINTED, [1, 2, 3], length=4)
    write("recipes.yaml", f"- env: {PAINTED}\n  env_args: {{length: 4}}")
    flags = "export", "--sort", "seed", "--limit", 2, "-o", "steps.parquet"

    def read():
        return duckdb.sql('SELECT "obs[1]" FROM "steps.parquet"').fetchall()

    said = call(*flags).stderr
    assert "observations of 2 episodes" in said and "No worker is running" in said
    assert read() == [(0,), (None,), (None,), (None,), (4,)] * 2
    worker = threading.Thread(target=Worker(server, 1, stop := threading.Event()).run)
    worker.start()
    try:
        while not list_alive(server):
            stop.wait(0.05)
        assert "missing" not in call(*flags).stderr
    finally:
        stop.set()
        worker.join()
    assert read() == [(step,) for step in range(5)] * 2
    assert count_replayable(server, Query()) == 1
    assert {each.video.state for each in find_all(server, Query())} == {"renderable"}


def test_only_a_search_for_observations_offers_a_replay(library, each_database):
    train(KEYED, [0, 1], run="dicts")
    with rollreel.RecordEpisodes(gym.make("Team-v0"), "team", "none") as env:
        env.reset(seed=0)
        while not env.step({"a": 0, "b": 1})[2]["__all__"]:
            pass
    train("CartPole-v1", [0, 1, 2, 3], run="poles")
    with rollreel.open_run("other", film="none") as run, run.episode() as each:
        each.step(action=0, reward=1, value=1)
    for name, count in {"value": 0, "angle": 4, "goal[0]": 2, "a/obs[0]": 1, "obs[3]": 6}.items():
        assert count_replayable(library, Query.of(where=f"max({name}) > 0")) == count, name
    assert [each.run for each in rollreel.find_episodes(where="last(b/obs[1]) = -5")] == ["team"]


@pytest.mark.slow
def test_a_request_queues_each_episode_once(each_database, client, library):  # noqa: F811
    stored = stock(library, [episode(recipe=RECIPE, seed=seed) for seed in range(4)])
    stock(library, [episode(), episode(run="b", recipe=RECIPE)])
    assert count_replayable(library, Query.of(run="a")) == 4
    first, second = (client.post("/api/observations?run=a").json() for _ in range(2))
    assert (first["queued"], second) == (4, {"queued": 0, "jobs": []})
    [job] = first["jobs"]
    trace = dataclasses.replace(get_trace(library, stored[0].id), observations=np.ones((6, 1)))
    send(library, Observations(episode=stored[0].id, job=job), trace)
    send(library, Observations(episode=stored[1].id, job=job, failure="No <b> here"))
    status = client.post(f"/api/jobs/{job}/cancel").json()
    assert [status[key] for key in ("kind", "done", "errors", "total")] == ["observations", 2, 1, 4]
    assert "No &lt;b&gt; here" in client.get(f"/jobs/{job}").text
    assert job in client.get("/jobs").text
    assert "No <b> here" in call("jobs", "show", job).stdout
    assert count_replayable(library, Query.of(run="a", where="ever(obs[0] > 0)")) == 2

    retry = client.post(f"/api/jobs/{job}/retry").json()
    assert (retry["total"], retry["errors"], count_replayable(library, Query())) == (3, 0, 1)


def test_bad_requests_queue_nothing(client, library, monkeypatch):  # noqa: F811
    [one, _] = stock(library, [episode(recipe=RECIPE) for _ in range(2)])
    monkeypatch.setattr("rollreel.limits.MAX_REPLAYED_EPISODES", 1)
    assert "At most 1 episodes" in client.post("/api/observations").json()["detail"]
    assert client.post("/api/observations?where=ever(").status_code == 400
    for arguments in [], [one.id, "--observations"], ["--run", "a"]:
        assert "Give the ids" in call("render", *arguments, status=1).stderr
    assert "no run" in call("render", "--observations", "--run", "b", status=1).stderr
    assert list_open(library) == []

    bundle = BundleWriter(path := write("folder/other", "").with_name("sent"))
    bundle.append(Observations(episode=one.id, job="x"), [get_trace(library, one.id).to_bytes()])
    bundle.close()
    [refusal, *_] = client.post("/api/uploads", content=path.read_bytes()).json()["refused"]
    assert "Only the server's own replays" in refusal


@pytest.mark.slow
def test_what_an_earlier_version_kept_under_a_wrapper_is_put_right(library, each_database):
    train(PAINTED, [1])
    [recorded] = rollreel.find_episodes()
    recipe, own = get_recipe(library, recorded.id), np.array([[1, k] for k in range(7)], "f4")
    noisy = own + np.random.default_rng(0).random(own.shape, "f4")
    earlier = dataclasses.replace(recorded.trace, first_observation=None)
    earlier.labels = {"observation": ["seed", "steps"]}
    bare, wrapped = (episode(run="old", recipe=recipe, seed=seed) for seed in (0, 1))
    store(
        library,
        [
            (bare, dataclasses.replace(earlier, observations=own)),
            (wrapped, dataclasses.replace(earlier, observations=np.tile(noisy, 50))),
        ],
    )
    query = Query.of(run="old", where="max(obs[1]) >= 6")
    found = rollreel.find_episodes(run="old", where="max(obs[1]) >= 6")
    assert (seeds_of(found), found.unsearched) == ([0], 1)

    def measure():
        with library.database.read() as connection:
            return connection.scalar(sa.select(sa.func.sum(sa.func.length(traces.c.data))))

    before, [job] = measure(), request_observations(library, query).jobs
    fuller = replay_observations(recipe, get_trace(library, wrapped.id))
    send(library, Observations(episode=wrapped.id, job=job), fuller)
    assert seeds_of(rollreel.find_episodes(run="old", where="max(steps) = 6")) == [0, 1]
    assert measure() > before
