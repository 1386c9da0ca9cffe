from datetime import timedelta

import pytest

from rollreel.app.reports.editing import ReportEditor
from rollreel.core.units import parse_age, parse_size, size
from rollreel.errors import InputError
from rollreel.library import ingest
from rollreel.library.episodes import get_episode, get_trace
from rollreel.library.maintenance import files, pruning
from rollreel.library.maintenance.pruning import PruningRule, check_media, plan_pruning, prune
from rollreel.library.review.marks import Change, mark_episodes, set_pinned
from rollreel.library.review.notes import add_note
from rollreel.library.stats.run_lists import list_runs
from tests.support.commands import PAINTED, call, rollreel, stored
from tests.support.stock import episode, stock


def are_filmed(library, episodes):
    return [get_episode(library, each.id).video.state == "ready" for each in episodes]


def test_marked_and_cited_videos_stay_and_rows_and_traces_always_do(each_database, library, client):
    every = stock(library, [episode(seed=seed) for seed in range(5)], film=True)
    pinned, starred, noted, cited, plain = (each.id for each in every)
    ReportEditor(library).create("Findings", f"/e/{cited}", "reviewer")
    set_pinned(library, [cited], False)
    set_pinned(library, [pinned], True)
    mark_episodes(library, [starred], Change(starred=True), "reviewer")
    add_note(library, noted, "look", "reviewer", 0, 1)
    plan = plan_pruning(library, PruningRule(budget=0))
    assert all(are_filmed(library, every))
    assert prune(library, PruningRule(budget=0)) == plan
    assert (plan.spared, are_filmed(library, every)) == (4, [True] * 4 + [False])
    assert len(get_trace(library, plain).rewards) == 5
    assert "was pruned" in client.get(f"/e/{plain}").text
    on_disk = sum(each.size for each in library.media.list())
    assert list_runs(library)[0].media_bytes == plan.bytes_left == on_disk


def test_a_budget_takes_the_oldest_and_a_late_pin_wins(each_database, library, monkeypatch):
    every = stock(library, [episode(seed=1) for _ in range(5)], film=True)
    drop = pruning._drop

    def pin_first(*arguments):
        set_pinned(library, [every[0].id], True)
        return drop(*arguments)

    monkeypatch.setattr(pruning, "_drop", pin_first)
    monkeypatch.setattr(files, "BATCH_SIZE", 2)
    prune(library, PruningRule(budget=list_runs(library)[0].media_bytes * 3 // 5))
    assert are_filmed(library, every) == [True, False, False, True, True]
    assert check_media(library, timedelta(0)).is_clean


def test_filters_combine_and_nothing_goes_without_yes(library):
    old = {"created_at": 1e9, "outcome": "success"}
    kinds = old, old | {"outcome": "failure"}, old | {"run": "b"}, old | {"created_at": 4e9}
    every = stock(library, [episode(**each) for each in kinds], film=True)
    command = "prune", "--older-than", "30d", "--outcome", "success", "--run", "a"
    assert "Would drop 1 video" in call(*command).stdout
    assert all(are_filmed(library, every))
    assert "--older-than" in call("prune", "--yes", status=1).stderr
    call(*command, "--yes")
    assert are_filmed(library, every) == [False, True, True, True]


@pytest.mark.slow
def test_a_pruned_episode_is_filmed_again_as_it_was(library):
    rollreel("record", PAINTED, "--run", "a", "--seeds", "3", "--jobs", "1")
    before = {each.key for each in library.media.list()}
    assert prune(library, PruningRule(budget=0)).replays == {("a", "unproven"): 1}
    (pruned,) = stored()
    assert (pruned["video"]["state"], list(library.media.list())) == ("renderable", [])
    rollreel("render", pruned["id"])
    assert {each.key for each in library.media.list()} == before
    assert plan_pruning(library, PruningRule(budget=0)).replays == {("a", "proven"): 1}


@pytest.mark.slow
def test_only_a_video_that_a_replay_made_is_promised_back(library, client):
    record = "record", "--seeds", "0", "--jobs", "1", "--run"
    rollreel(*record, "replayed", PAINTED, "--film", "any=1")
    rollreel(*record, "live", "tests.support.odd_envs:Hidden-v0")
    stock(library, [episode(run="bare")], film=True)
    at_risk = stored("--where", "video=ready", "--where", "replayed=false")
    assert {each["run"] for each in at_risk} == {"live", "bare"}
    assert "again" not in call("prune", "--max-size", "0B", "--run", "live").stdout

    lines = call("prune", "--max-size", "0B", "--yes").stdout.splitlines()
    columns = {line.split()[0]: "".join(line.split()[-3:]) for line in lines[2:5]}
    assert columns == {"replayed": "100", "live": "010", "bare": "001"}
    left = {each["run"]: each for each in stored()}
    states = {run: each["video"]["state"] for run, each in left.items()}
    assert states == {"replayed": "renderable", "live": "renderable", "bare": "none"}
    assert left["replayed"]["video"]["cause"] is None
    assert "so one may fail" in client.get(f"/e/{left['live']['id']}").text
    rollreel("render", left["replayed"]["id"])
    rollreel("render", left["live"]["id"], status=1)


def test_amounts_are_read_as_people_write_them():
    assert [parse_size(text) for text in ("1.5 gb", "2KiB", "5G")] == [1.5e9, 2048, 5e9]
    assert parse_age("2 weeks") == parse_age("14d") == timedelta(days=14)
    assert [size(n) for n in (0, 999, 999_700, 1234567)] == ["0 B", "999 B", "1 MB", "1.23 MB"]
    for parse, text in (parse_size, "50"), (parse_size, "-1GB"), (parse_age, "3m"), (parse_age, ""):
        with pytest.raises(InputError, match="Write it as"):
            parse(text)


def test_footage_that_arrives_again_during_its_pruning_is_kept(each_database, library, monkeypatch):
    every = stock(library, [episode()], film=True)
    transaction = ingest.keeping_tally

    def prune_first(database):
        monkeypatch.setattr(ingest, "keeping_tally", transaction)
        assert prune(library, PruningRule(budget=0)).videos.total() == 1
        return transaction(database)

    monkeypatch.setattr(ingest, "keeping_tally", prune_first)
    stock(library, every, film=True)
    assert are_filmed(library, every) == [True]
    assert check_media(library, timedelta(0)).is_clean
