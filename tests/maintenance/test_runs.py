import threading
from datetime import timedelta
from pathlib import Path

import pytest

from rollreel.app.reports.editing import ReportEditor
from rollreel.importers.pipeline import import_path
from rollreel.library.job_reports import count_jobs
from rollreel.library.maintenance import files
from rollreel.library.maintenance.files import lock_media
from rollreel.library.maintenance.pruning import check_media
from rollreel.library.maintenance.runs import rename_run
from rollreel.library.review.notes import add_note
from rollreel.library.runs import get_run_id
from rollreel.library.stats.run_lists import list_runs
from tests.support.commands import PAINTED, call, started, stored, wait_for
from tests.support.foreign import video
from tests.support.stock import episode, stock


def names(client, **parameters):
    return sorted(run["name"] for run in client.get("/api/runs", params=parameters).json()["runs"])


@pytest.mark.slow
def test_a_former_name_keeps_its_links_and_its_writers(each_database, library, client):
    scored = [episode(seed=1, checkpoint=at, outcome="success") for at in (1, 2)]
    stock(library, [*scored, episode(run="other")])
    run, other = (f"/api/runs/{get_run_id(library, name)}" for name in ("a", "other"))
    for name in "b", "a", "b", "<c> & d":
        assert client.patch(run, json={"name": name}).status_code == 204
    stock(library, [episode(run="a"), episode(run="b")])
    assert names(client) == ["<c> & d", "other"]
    for selection in "run=a", "run=b", "where=run=a":
        assert client.get(f"/api/episodes?{selection}").json()["total"] == 4
    pages = (
        "/runs?run=b",
        "/diff?a=a@1&b=b",
        "/diff?a=a@all&b=other",
        "/reports/new?run=a",
    )
    for page in *pages, f"{other[4:]}?overlay=a", f"{run[4:]}/manage":
        answer = client.get(page)
        assert (answer.status_code, "&lt;c&gt; &amp; d" in answer.text) == (200, True), page
    assert scored[0].id in client.get("/?run=a").text
    for taken in "a", "<c> & d":
        refusal = client.patch(other, json={"name": taken, "archived": True})
        assert (refusal.status_code, "is in use" in refusal.text) == (409, True)
    assert client.patch(other, json={"name": "x\0"}).status_code == 400
    assert names(client) == ["<c> & d", "other"]


@pytest.mark.parametrize("options", [{}, {"run": "a"}])
def test_an_import_knows_its_episodes_after_a_renaming(library, options):
    video("a/0.mp4", 0)
    import_path(Path("a"), **options)
    rename_run(library, get_run_id(library, "a"), "b")
    stock(library, [episode(run="b")])
    video("a/1.mp4", 1)
    assert import_path(Path("a"), **options).imported == 1
    assert [(run.name, run.counts.total) for run in list_runs(library)] == [("b", 3)]


def test_a_writer_that_races_renamings_stays_in_one_run(each_database, library):
    stock(library, [episode(run="0")])
    run_id = get_run_id(library, "0")
    for turn in range(15):
        writer = threading.Thread(target=stock, args=(library, [episode(run=str(turn))]))
        writer.start()
        rename_run(library, run_id, str(turn + 1))
        writer.join()
    assert [(run.name, run.counts.total) for run in list_runs(library)] == [("15", 16)]


def test_an_archived_run_is_reached_only_by_link(each_database, library, client):
    own, _ = stock(library, [episode(), episode(run="b")])
    run = f"/runs/{get_run_id(library, 'a')}"
    client.patch(f"/api{run}", json={"archived": True})
    assert (names(client), names(client, archived=True)) == (["b"], ["a"])
    assert run not in client.get("/runs").text
    assert run in client.get("/runs?archived=1").text
    assert own.id not in client.get("/").text
    for page in "/?run=a", f"/api/episodes?where=id={own.id}", f"/e/{own.id}":
        assert own.id in client.get(page).text
    assert "is archived" in client.get(run).text
    client.patch(f"/api{run}", json={"archived": False})
    assert own.id in client.get("/").text


@pytest.mark.slow
def test_deleting_says_what_goes_and_takes_only_that(each_database, library, client, monkeypatch):
    cited, kept = stock(library, [episode(), episode(run="b")], film=True)
    stock(library, [episode() for _ in range(4)])
    add_note(library, cited.id, "look", "reviewer", 0, 1)
    ReportEditor(library).create("Findings", f"/e/{cited.id}", "reviewer")
    (report,) = client.get("/api/reports").json()["reports"]
    run = f"/api/runs/{get_run_id(library, 'a')}"
    loss = client.get(f"{run}/loss").json()
    assert [loss[n] for n in ("episodes", "pinned", "notes", "reports")] == [5, 1, 1, ["Findings"]]
    assert client.delete(f"{run}?confirm=b").status_code == 400
    with lock_media(library):
        assert client.delete(f"{run}?confirm=a").status_code == 409
    monkeypatch.setattr(files, "BATCH_SIZE", 2)
    assert client.delete(f"{run}?confirm=a").status_code == 204
    assert [each["id"] for each in client.get("/api/episodes").json()["episodes"]] == [kept.id]
    found = check_media(library, timedelta(0))
    assert (found.used, found.is_clean, names(client)) == (2, True, ["b"])
    assert client.get(f"/reports/{report['id']}").status_code == 200


@pytest.mark.slow
def test_a_job_follows_a_renaming_and_ends_with_its_run(library):
    def count():
        return {run.name: run.counts.total for run in list_runs(library)}

    with started("record", PAINTED, "--run", "a", "--seeds", "0-9999", "--jobs", 1) as job:
        wait_for(lambda: count().get("a"))
        call("runs", "rename", "a", "b")
        renamed_at = count()["b"]
        wait_for(lambda: count()["b"] > renamed_at)
        assert list(count()) == ["b"]
        assert "1 unfinished job" in call("runs", "delete", "b", status=1, input="").stderr
        call("runs", "delete", "b", "--yes")
        job.wait(60)
    assert (stored(), count(), count_jobs(library, None)) == ([], {}, 0)


@pytest.mark.parametrize("command", ["check", "user add ci", "token list"])
def test_commands_say_that_they_run_on_the_server(monkeypatch, command):
    monkeypatch.setenv("ROLLREEL_SERVER", "http://127.0.0.1:1")
    assert "runs on the server's machine" in call(*command.split(), status=1).stderr
