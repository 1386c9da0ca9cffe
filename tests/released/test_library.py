"""A release's library opens whole, whether it is upgraded in place or restored from its backup."""

import html
import json
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from rollreel import find_episodes, find_runs
from rollreel.app import create_app
from rollreel.library import tables
from rollreel.library.ingest import store_spool
from rollreel.library.maintenance.backup import write_backup
from rollreel.library.maintenance.pruning import check_media
from tests.released.answers import (
    as_released,
    check_answers,
    check_videos,
    client_of,
    list_episodes,
    read_answers,
)
from tests.released.contents import read_rows
from tests.support.accounts import bearing, sign_in, visit
from tests.support.commands import call, rollreel

ADA = {"Rollreel-Author": "ada"}


def test_every_field_of_every_row_is_kept(release, old_library):
    def spell(rows):
        # An upgrade writes its own version there.
        kept = (row for row in rows if (name, row.get("name")) != ("about", "version"))
        return sorted(json.dumps(row, sort_keys=True, default=repr) for row in kept)

    with old_library.database.read() as connection:
        for name, rows in read_rows(release).items():
            if name == "tallies":  # a cache, which the fixture checks against a fresh count
                continue
            table = sa.Table(name, sa.MetaData(), autoload_with=connection, resolve_fks=False)
            now = connection.execute(sa.select(*table.c[tuple(rows[0])])).mappings()
            assert spell(map(dict, now)) == spell(rows), name


@pytest.mark.slow
def test_its_episodes_are_judged_again_and_its_corrections_stay(upgraded):
    def read():
        return [(e.id, e.outcome, e.reason, e.rule, e.metrics) for e in find_episodes()]

    recorded = read()
    corrected = {e.id: e.outcome for e in find_episodes(where="corrected=true")}
    call("judge", "--success", "length>0")
    assert "failure" in corrected.values()
    whole = find_episodes(where=["length>0", "ended!=error", "ended!=interrupted"])
    assert {e.id: e.outcome for e in whole} == {e.id: corrected.get(e.id, "success") for e in whole}
    call("judge", "--undo")
    assert read() == recorded


def test_its_configs_select_its_runs(old_library):
    [run] = find_runs(where="config.lr<0.001")
    assert run.config == {"lr": 0.0003, "net": "[64, 64]"}
    assert {each.run for each in find_episodes(where="config.lr=3e-4")} == {run.name}
    [job] = find_runs(where="config.policy=corridor:broken")
    assert job.name == "raises"
    [job] = find_runs(where='config.policy="mixed: corridor:backwards, corridor:forwards"')
    assert (job.name, job.config["checkpoint"]) == ("job", "mixed: 100, 200")


@pytest.mark.slow
def test_it_answers_as_the_release_did_and_takes_the_waiting_bundles(release, old_library):
    client = client_of(old_library)
    check_answers(client, read_answers(release, "library"))
    found = check_media(old_library, timedelta(0))
    assert found.is_clean
    assert found.used == len(list(release.glob("media/*/*")))

    spooled = read_answers(release, "spool")
    shutil.copytree(release / "spool", old_library.spool.folder, dirs_exist_ok=True)
    assert store_spool(old_library) == len(list_episodes(spooled))
    assert old_library.spool.waiting() == old_library.spool.damaged() == []
    check_answers(client, spooled)
    check_videos(client, list_episodes(spooled))


def test_a_server_takes_the_bundles_from_a_client_that_was_not_upgraded(release, library):
    client = client_of(library)
    for bundle in sorted(release.glob("spool/*.bundle")):
        assert client.post("/api/uploads", content=bundle.read_bytes()).json()["refused"] == []
    spooled = read_answers(release, "spool")
    for episode in list_episodes(spooled):
        episode["origin"] = "upload"
    check_answers(client, spooled)


@pytest.mark.slow
def test_videos_play_and_pages_open(release, upgraded):
    client, rows = client_of(upgraded), read_rows(release)
    check_videos(client, list_episodes(read_answers(release, "library")))
    pages = {"e": "episodes", "runs": "runs", "jobs": "jobs"}
    paths = [f"/{page}/{row['id']}" for page, table in pages.items() for row in rows[table]]
    for path in (
        "/",
        "/runs",
        "/jobs",
        "/reports",
        "/modes?run=job",
        "/diff?a=job@100&b=job@200",
        *paths,
    ):
        assert client.get(path).status_code == 200, path


@pytest.mark.slow
def test_the_report_shows_its_citations_and_saving_it_keeps_them(release, upgraded):
    client, facts = client_of(upgraded), read_answers(release, "facts")
    path = f"/reports/{facts['report']}"
    report = read_answers(release, "library")[f"/api{path}?version=2"]
    page = html.unescape(client.get(path).text)
    for figure in report["citations"].values():
        captions = [each["caption"] for video in figure["scenes"] for each in video["members"]]
        for text in figure["title"], *figure["findings"], *captions:
            assert text in page
    assert facts["report_cells"]
    assert [cell for cell in facts["report_cells"] if f">{cell}<" not in page] == []
    videos = set(re.findall(r'<video[^>]* src="([^"#]+)', page))
    assert {video.split("/")[2] for video in videos} == {"episodes", "clips"}
    for video in videos:
        assert client.get(video).headers["content-type"] == "video/mp4"

    edit = {"title": "Again", "text": report["text"], "version": 2}
    saved = client.put(f"/api{path}", json=edit, headers=ADA).json()["citations"]
    # A link that was wrong is tried again at each save.
    frozen = {link: each for link, each in report["citations"].items() if each["kind"] != "problem"}
    for figure in frozen.values():  # a score no longer repeats the checkpoint that its name gives
        runs = (figure["course"] or {"runs": {}})["runs"].values()
        for score in [s for _, s in figure["scores"]] + [p["score"] for run in runs for p in run]:
            del score["checkpoint"]
    assert as_released(saved, frozen) == frozen


@pytest.mark.slow
def test_passwords_tokens_and_links_still_work(release, upgraded):
    app, secrets = create_app(upgraded, exposed=True), read_answers(release, "facts")["secrets"]
    assert visit(app).get("/api/runs").status_code == 401
    assert sign_in(visit(app), secrets["name"], secrets["password"]).status_code == 303
    assert bearing(app, secrets["token"]).get("/api/runs").status_code == 200
    assert bearing(app, secrets["uploader"]).get("/api/uploads").status_code == 200
    assert bearing(app, secrets["uploader"]).get("/api/runs").status_code == 403
    for share in secrets["shares"]:
        assert visit(app).get(share).status_code == 200
    with upgraded.database.write() as connection:  # it was good for a week
        tomorrow = datetime.now(UTC) + timedelta(days=1)
        connection.execute(tables.invitations.update().values(expires_at=tomorrow))
    joining = {"name": "lin", "password": secrets["password"]}
    assert visit(app).post(secrets["invitation"], data=joining).status_code == 303


def test_a_jobs_spec_can_be_queued_again(release, upgraded):
    client = client_of(upgraded)
    for job in read_rows(release)["jobs"]:
        if job["kind"] == "record":
            again = client.post(f"/api/jobs/{job['id']}/rerun", json={"seeds": "50-51"}).json()
            assert again["spec"] == job["spec"] | {"seeds": "50-51"}


def test_a_new_backup_has_the_released_manifests_fields(release, upgraded):
    def read_manifest(path):
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("backup.json"))
        return manifest | {"tables": {table["name"]: table for table in manifest["tables"]}}

    write_backup(upgraded, Path("new.zip"))
    now, then = read_manifest("new.zip"), read_manifest(release / "backup.zip")
    then |= {name: now[name] for name in ("format", "rollreel", "schema", "created_at")}
    then["rows"]["tallies"] = now["rows"]["tallies"]
    assert as_released(now, then) == then


@pytest.mark.slow
def test_unfilmed_episodes_replay_as_they_did_in_the_release(release, upgraded):
    shutil.copytree(release / "spool", upgraded.spool.folder)
    store_spool(upgraded)
    replayed = read_answers(release, "replayed")
    episodes = list_episodes(replayed)
    assert all(each["video"]["state"] == "ready" for each in episodes)
    spooled = [each for each in list_episodes(read_answers(release, "spool")) if not each["views"]]
    rollreel("render", *(each["id"] for each in episodes + spooled), "--jobs", 1)
    client = client_of(upgraded)
    check_answers(client, replayed)
    check_videos(client, episodes)


@pytest.mark.slow
def test_episodes_without_a_fingerprint_are_not_shown_on_another_map(upgraded):
    rollreel("render", *(each.id for each in find_episodes(run="random-lake")), status=1)
    causes = [each.video.cause for each in find_episodes(run="random-lake")]
    assert ["desc cannot be restored" in cause for cause in causes] == [True] * 5


@pytest.mark.slow
def test_replays_bring_observations_back(upgraded):
    filmed = [each.trace for each in find_episodes(run=["job", "loop"])]
    assert all(each.observations.size and not each.has_disproved_observations for each in filmed)
    runs = "seeded", "unseeded", "repeated", "blueprint", "stock-lake"
    before = [(each.video, each.trace) for each in find_episodes(run=runs)]
    assert all(trace.observations is None for _, trace in before)
    rollreel("render", "--observations", *(f"--run={run}" for run in runs), "--jobs", 1)
    for each, (video, trace) in zip(find_episodes(run=runs), before, strict=True):
        assert (each.video, len(each.trace.observations)) == (video, each.length + 1)
        assert each.trace.observations[-1].tolist() == trace.last_observation.tolist()
