"""The fixtures themselves: complete, small, and from no particular machine."""

import base64
import contextlib
import json
import sqlite3
import zipfile
import zlib
from pathlib import Path

from rollreel.core.bundle import read_bundle
from tests.released.answers import list_episodes, read_answers
from tests.released.contents import HOST, find_private, read_database, read_rows


def test_no_table_is_empty(release):
    Path("rollreel.db").write_bytes(read_database(release))
    with contextlib.closing(sqlite3.connect("rollreel.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        counts = {t: database.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for (t,) in tables}
    assert [table for table, count in counts.items() if not count] == []
    listed = {table: len(rows) for table, rows in read_rows(release).items()}
    assert counts == listed | {"rollreel_schema": 1}


def test_there_is_every_kind_of_episode_record_and_citation(release):
    answers = read_answers(release, "library")
    episodes = list_episodes(answers)
    assert {each["origin"] for each in episodes} == {"job", "loop", "import", "upload"}
    assert {each["ended"] for each in episodes} == {
        "terminated",
        "truncated",
        "interrupted",
        "error",
        None,
    }
    assert {each["video"]["state"] for each in episodes} == {
        "ready",
        "renderable",
        "rendering",
        "failed",
        "none",
    }
    assert [field for field in episodes[0] if not any(each[field] for each in episodes)] == []
    assert max(len(each["views"]) for each in episodes) > 1
    records = [record for path in release.glob("spool/*.bundle") for record in read_bundle(path)]
    assert {record.kind for record in records} == {"run", "episode", "footage"}
    cited = [row["citations"].values() for row in read_rows(release)["report_versions"]]
    kinds = {figure["kind"] for figures in cited for figure in figures}
    assert kinds == {"clip", "comparison", "selection", "run", "diff", "modes", "problem"}


def test_they_are_small_and_tell_of_no_machine(release):
    assert sum(path.stat().st_size for path in release.rglob("*") if path.is_file()) < 600_000
    assert find_private(release) == set()
    assert {worker["host"] for worker in read_rows(release)["workers"]} == {HOST}


def test_a_path_or_name_is_found_inside_a_compressed_trace(tmp_path):
    blob = base64.b64encode(zlib.compress(b"File /home/kim/train.py, run by kim"))
    with zipfile.ZipFile(tmp_path / "backup.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        tables = [{"name": "traces", "columns": {"data": "bytes"}}]
        archive.writestr("backup.json", json.dumps({"tables": tables}))
        archive.writestr("tables/traces.jsonl", json.dumps([blob.decode()]))
    assert find_private(tmp_path, ["kim", "lee"]) == {b"/home/kim/train.py", "kim"}
