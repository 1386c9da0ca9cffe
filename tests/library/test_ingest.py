import csv
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rollreel.core.bundle import BundleWriter
from rollreel.core.episode import Footage
from rollreel.errors import StorageError
from rollreel.library.episodes import find_all, get_episode, get_trace, media_path
from rollreel.library.ingest import ingest, store_spool
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import as_csv_text
from rollreel.library.tables import metadata
from rollreel.migrations import VERSION_TABLE
from tests.support.painted import decode, read_paint
from tests.support.stock import episode, painted_footage, stock

pytestmark = pytest.mark.usefixtures("each_database")


def write_bundle(path, *records):
    path.parent.mkdir(exist_ok=True)
    writer = BundleWriter(path)
    for record in records:
        writer.append(*record if isinstance(record, tuple) else [record])
    writer.close()
    return path


def ids(library):
    return {each.id for each in find_all(library, Query())}


def media_files(library):
    return [path for path in library.media.folder.rglob("*") if path.is_file()]


def test_an_episode_comes_back_whole(library):
    [sent] = stock(
        library, [episode(seed=2**53 + 1, return_=-41.6, params={"goal": [1]})], film=True
    )
    fields = get_episode(library, sent.id).to_json()
    assert (fields["seed"], fields["return"]) == ("9007199254740993", -41.6)
    assert fields["params"] == {"goal": [1]}
    assert fields["created_at"].endswith("Z")
    assert (fields["video"]["state"], fields["video"]["frames"]) == ("ready", 6)
    assert get_trace(library, sent.id).to_json()["actions"] == [0, 1, 0, 1, 0]
    assert read_paint(decode(media_path(library, sent.id, "video"))[-1]) == (1, 5)
    assert list(library.spool.folder.iterdir()) == []


@pytest.mark.slow
def test_storing_a_bundle_many_times_at_once_adds_it_once(library, tmp_path):
    filmed, others = episode(seed=1), [episode(metrics={"x": n}) for n in range(700)]
    footage = painted_footage(filmed, tmp_path / "v.mp4")
    bundle = write_bundle(tmp_path / "b", filmed, footage, *others)
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(lambda _: ingest(library, bundle), range(4))) == 701
    assert len(ids(library)) == 701
    assert len(media_files(library)) == 2


def test_stored_footage_never_changes(library, tmp_path):
    [first] = stock(library, [episode(seed=1)], film=True)
    other = episode(id=first.id, seed=2)
    footage = painted_footage(other, tmp_path / "v.mp4")
    ingest(
        library,
        write_bundle(tmp_path / "b", other, footage, Footage(episode=first.id, failure="x")),
    )
    assert get_episode(library, first.id).seed == "1"
    assert read_paint(decode(media_path(library, first.id, "video"))[0]) == (1, 0)
    assert len(media_files(library)) == 2


def test_a_cut_off_bundle_gives_its_whole_records(library):
    whole, cut = episode(), episode()
    bundle = write_bundle(library.spool.folder / "1.bundle", whole, cut)
    os.truncate(bundle, bundle.stat().st_size - 9)
    store_spool(library)
    assert ids(library) == {whole.id}


def test_damaged_and_newer_bundles_are_kept_and_stop_nothing(library, caplog):
    before, hit, later = episode(), episode(reason="crashed"), episode()
    damaged = write_bundle(library.spool.folder / "1.bundle", before, hit)
    damaged.write_bytes(damaged.read_bytes().replace(b"crashed", b"cra5hed"))
    (library.spool.folder / "2.bundle").write_bytes(b"rollreel-bundle 99\n...")
    write_bundle(library.spool.folder / "3.bundle", episode(id="../../x"))
    write_bundle(library.spool.folder / "4.bundle", later)
    store_spool(library)
    assert ids(library) == {before.id, later.id}
    left = sorted(path.name for path in library.spool.folder.iterdir())
    assert left == ["1.damaged", "2.bundle", "3.damaged"]
    assert "checksum" in caplog.text
    assert "newer rollreel" in caplog.text


def test_a_live_writers_folder_is_left_alone(library):
    with library.spool.workspace() as workspace:
        write_bundle(workspace.new_bundle_path(), episode())
        assert store_spool(library) == 0
    assert store_spool(library) == 1


def test_names_and_seeds_survive_csv_and_formulas_stay_text(library):
    names = ["../x", "a/b", "<script>", "模型 1", 'a,"b"', "x" * 200, "=1+1"]
    stock(
        library,
        [episode(run=name, seed=2**127, return_=-1.5, metrics={"run": 2}) for name in names],
    )
    text = "".join(as_csv_text(find_all(library, Query(sort="date")), ["run"]))
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["run"] for row in rows] == [*names[:-1], "'=1+1"]
    assert {(r["seed"], r["return"], r["metrics.run"]) for r in rows} == {
        (str(2**127), "-1.5", "2.0")
    }


def test_migrations_arrive_at_the_declared_schema(library):
    with library.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


@pytest.mark.slow
def test_processes_that_start_at_once_share_one_migration():
    program = (
        "import sys, alembic.command; from rollreel.library.library import Library;"
        "print(flush=True); sys.stdin.read(); Library()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starters = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(4)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.close()
    assert [starter.wait(60) for starter in starters] == [0] * 4


def test_a_newer_library_is_refused_by_name(library):
    with library.database.write() as connection:
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
        connection.execute(sa.text("UPDATE about SET value = '7.1'"))
    with pytest.raises(StorageError, match=r"written by rollreel 7\.1 .* Upgrade rollreel"):
        Library()
