import os
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rollreel as api
from rollreel import limits
from rollreel.backend import open_backend
from rollreel.errors import InputError, NotFoundError
from rollreel.library.episodes import find_all, get_episode, get_trace, media_path
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id, list_configs
from rollreel.worker.allowed import read_allowed
from rollreel.worker.service import Worker
from tests.support import datasets
from tests.support.commands import PAINTED, call, rollreel, write
from tests.support.painted import decode
from tests.support.stock import announce, episode, painted_footage, stock


def run(*arguments):
    return call(*arguments).stdout


def held(library):
    return list(find_all(library, Query(sort="seed")))


@pytest.mark.slow
def test_reading_gives_what_the_library_itself_gives(server, monkeypatch):
    pairs = [
        episode(run=name, seed=seed, return_=seed / 3, outcome=outcome, metrics={"fuel": seed})
        for name, outcome in (("a", "success"), ("b", "failure"))
        for seed in range(2)
    ]
    first = stock(server, pairs, film=True)[0]
    for name in "ab":
        announce(server, name, name, lr=0.1)
    commands = [("episodes", "--format", kind, "--limit", "3") for kind in ("table", "json", "csv")]
    commands += [
        ("diff", "a", "b"),
        ("diff", "group=a", "group=b"),
        ("summary", "--by", "run"),
        ("clip", f"{first.id}:1-3", "-o", "a.mp4"),
        ("clip", first.id, "--frames", "3", "-o", "strip.png"),
    ]
    commands += [("report", "--run", "b", "-o", output) for output in ("r.html", "folder")]

    def read_all():
        found = api.find_episodes(run="a", where="fuel>0")
        with pytest.raises(NotFoundError, match="no run 'c'"):
            api.find_episodes(run="c")
        return (
            [run(*command) for command in commands],
            [(e.to_json(), e.trace.to_bytes(), e.video_path().read_bytes()) for e in found],
            api.find_runs(where="config.lr=0.1", sort="name"),
            Path("a.mp4").read_bytes(),
            Path("strip.png").read_bytes(),
            Path("r.html").read_text().count("data:video/mp4"),
            sorted(path.name for path in Path("folder").iterdir()),
        )

    remote = read_all()
    Path("folder").rename("remote folder")
    with monkeypatch.context() as patch:
        patch.delenv("ROLLREEL_SERVER")
        patch.setenv("ROLLREEL_HOME", str(server.settings.home))
        assert remote == read_all()
    assert remote[1] and remote[3]
    assert run("report", "--run", "b").startswith(f"{os.environ['ROLLREEL_SERVER']}/reports/")


@pytest.mark.slow
def test_record_films_by_replay_here_and_sends_it_all(server, spool):
    done = rollreel("record", PAINTED, "--run", "a", "--seeds", "0-3", "--film", "failure=1")
    assert "4 episodes, 1 filmed" in done.stdout and os.environ["ROLLREEL_SERVER"] in done.stdout
    assert [e.outcome for e in held(server) if e.video.state == "ready"] == ["failure"]
    assert len(held(server)) == 4 and not list(spool.folder.iterdir())
    assert list_configs(server, get_run_id(server, "a"))[0].config["seeds"] == "0-3"


@pytest.mark.slow
def test_jobs_are_not_queued_or_listed_over_http(server):
    for command in ("record", PAINTED, "--run", "a", "--detach"), ("jobs",):
        assert "ROLLREEL_SERVER" in call(*command, status=1).stderr


@pytest.mark.slow
def test_downloads_are_fetched_once_and_trimmed(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHED_MEDIA", 1)
    stock(server, [episode(seed=0), episode(seed=1)], film=True)
    first, second = api.find_episodes()
    path = first.video_path()
    assert path.stat().st_ino == first.video_path().stat().st_ino
    os.utime(path, (0, 0))
    assert [second.video_path()] == list(path.parent.iterdir())
    assert first.video_path().read_bytes() == media_path(server, first.id, "video").read_bytes()


@pytest.mark.slow
def test_an_import_is_sent_once(server, tmp_path):
    (tmp_path / "videos").mkdir()
    for seed in range(2):
        painted_footage(episode(seed=seed), tmp_path / "videos" / f"{seed}.mp4")
    assert "Imported 2 episodes" in run("import", "videos")
    assert "Skipped 2" in run("import", "videos")
    assert [each.video.state for each in held(server)] == ["ready", "ready"]


@pytest.mark.slow
def test_a_lerobot_dataset_is_sent_once_and_a_late_camera_follows(server):
    (datasets.real() / datasets.CLIP).unlink()
    assert "Would import 3 episodes" in run("import", "cups", "--dry-run")
    assert "Imported 3 episodes (3 with video)" in run("import", "cups")
    assert "facts to 3 episodes" in run("import", datasets.real())
    assert "Skipped 3" in run("import", "cups")
    second = datasets.in_order(server)[1]
    assert (second.file, second.return_, second.warnings) == (datasets.DATA, 55, [])
    assert datasets.painted(server, second, "top") == datasets.steps(51, 11)
    assert len(get_trace(server, second.id).actions) == 11


@pytest.mark.slow
def test_a_worker_replays_only_what_its_list_names(server):
    env = api.RecordEpisodes(gym.make(PAINTED, length=4), run="a", film="none")
    for seed, options in enumerate([None, {"level": 1}]):
        env.reset(seed=seed, options=options)
        while not env.step(0)[2]:
            pass
    env.close()
    api.evaluate(PAINTED, lambda _: 0, "a", seeds=[2], film="none")
    plain, with_options, unlisted = (each.id for each in held(server))
    write("recipes.yaml", f"- env: {PAINTED}\n  env_args: {{length: 4}}")

    with open_backend(server.settings) as on_the_server:
        on_the_server.film([with_options, unlisted], 1)
    assert "any_reset_options" in get_episode(server, with_options).video.cause
    assert "not on the worker's list" in get_episode(server, unlisted).video.cause
    assert "No worker is running" in call("render", plain, status=1).stderr

    worker = threading.Thread(target=Worker(server, 1, stop := threading.Event()).run)
    worker.start()
    try:
        assert len(decode(api.export_clip(plain).path)) == 5
        write("recipes.yaml", f"- env: {PAINTED}")
        fetched = run("render", unlisted).split()[1]
        assert np.array_equal(decode(fetched), decode(media_path(server, unlisted, "video")))
    finally:
        stop.set()
        worker.join()


@pytest.mark.parametrize(
    ("text", "message"),
    [("env: A", "not a list"), ("- env: A\n- envs: B", "entry 2, envs"), ("- [", "line 1")],
)
def test_a_mistake_in_the_list_is_placed(text, message):
    with pytest.raises(InputError, match=message):
        read_allowed(str(write("recipes.yaml", text)))
