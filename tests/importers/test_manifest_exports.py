import json

import pytest

from rollreel.importers.pipeline import import_path
from rollreel.library.episodes import find_all
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.records import as_csv_text, as_json_text
from rollreel.library.stats.totals import list_value_names
from rollreel.settings import Settings
from rollreel.video.writer import VideoWriter
from tests.support.painted import paint
from tests.support.stock import episode, stock

KEPT = (
    *("id", "run", "env", "seed", "checkpoint", "return", "length", "outcome", "reason"),
    *("rule", "ended", "tags", "metrics", "params", "is_window", "created_at"),
)
TEXTS = ["=1+1", "'=1+1", "'a", "-x", "None", "007", 'a, "b"; c', "Total", "e\u0301 模型", "[1]"]


def fill(library):
    odd = [
        episode(
            run=text,
            seed=2**128 - 1,
            checkpoint=1000,
            return_=-1.234,
            outcome="failure",
            reason=f"{text}\nagain",
            rule="return>=200",
            ended="truncated",
            tags=(text.strip(), "b"),
            metrics={text: 1.234, "run": 2, "Run": 3, "metrics.run": 4, "success": 1, "none": None},
            params={"gravity": -9.8, "name": text, "seed": 3, "goal": [1, {"x": None}], "on": True},
        )
        for text in TEXTS
    ]
    stock(library, [*odd, episode(), episode(), episode(is_window=True, length=None)])


def facts(library):
    records = (each.to_json() for each in find_all(library, Query()))
    return [{name: record[name] for name in KEPT} for record in records]


EXPORTS = {
    "e.csv": lambda records, names: "".join(as_csv_text(records, names)),
    "e.json": lambda records, _: "".join(as_json_text(records)),
    "page.json": lambda records, _: json.dumps(
        {"episodes": [each.to_json() for each in records], "total": 13, "next": None}
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_imports_elsewhere_and_adds_nothing_at_home(library, tmp_path, monkeypatch, name):
    fill(library)
    before = facts(library)
    (folder := tmp_path / "exports").mkdir()
    (folder / "readme.md").touch()
    text = EXPORTS[name](find_all(library, Query()), list_value_names(library, Query()))
    (folder / name).write_bytes(text.encode())

    at_home = import_path(folder)
    assert (at_home.imported, at_home.known.total(), at_home.refused) == (0, 13, [])
    assert facts(library) == before

    monkeypatch.setenv("ROLLREEL_HOME", str(tmp_path / "other"))
    assert [import_path(folder).imported for _ in range(2)] == [13, 0]
    with Library(Settings.from_env()) as other:
        assert facts(other) == before


def test_a_manifest_that_grows_and_is_saved_again_adds_only_its_new_rows(library, tmp_path):
    (folder := tmp_path / "eval").mkdir()
    film = VideoWriter(folder / "a.mp4", 30)
    for step in range(4):
        film.add(paint(1, step))
    film.finish()
    manifest = folder / "m.csv"
    manifest.write_text("video,seed,return\na.mp4,1,1.5\n,2,2.5\n,2,2.5\ngone.mp4,3,3\n")
    first = import_path(folder)
    assert (first.imported, first.filmed) == (4, 1)
    assert [each.path.name for each in first.refused] == ["gone.mp4"]

    again = "Video;Seed;Reward\n;4;0\n;2;2,5\n;2;2,5\ngone.mp4;3;3\n.\\a.mp4;1;1,5\n;2;2,5\n"
    manifest.write_text(again, "utf-16")
    assert import_path(folder).imported == 2
    assert sorted(each.seed for each in find_all(library, Query())) == list("122234")
