import csv
import io
import json
import os
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollreel import limits
from rollreel.importers.findings import Found, Tree
from rollreel.importers.manifest import find

CLEAN = """\
video,run,seed,return,success,length,checkpoint,speed,terrain
clips/a.mp4,café,3,-12.5,true,200,1000,1.25,ice
clips/b.mp4,café,4,1234.567,false,1500,20000,0.5,mud
"""
GERMAN = """\
Video;Run;Seed;Reward;Is Success?;Steps;Checkpoint;Speed;Terrain
clips\\a.mp4;café;3;-12,5;WAHR;200;1.000;1,25;ice
.\\clips\\b.mp4;café;4;1.234,567;FALSCH;1.500;20.000;0,5;mud
"""
FRAME = pd.read_csv(io.StringIO(CLEAN))
VARIANTS = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "german": "sep=;\n" + GERMAN,
    "title": 'Results, "week 3\nrun,café\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", ",\n\n,,,\n  \n"),
    "totals": CLEAN + "Total,,,1222.067,,1700,,,\n",
    "joined files": CLEAN.replace("ice\n", "ice\n" + CLEAN.splitlines()[0] + "\n"),
    "remarks": f"```csv\n{CLEAN}# the end\n```\n",
    "words": CLEAN.replace("true", "Yes").replace("false", "FAILED"),
    "numbers": CLEAN.replace("-12.5", "\u22121.25E+01").replace("20000", '"20,000"'),
    "short checkpoints": CLEAN.replace("20000", "20k"),
    "moved": CLEAN.replace("clips/", "C:\\Users\\me\\eval\\clips\\"),
    "json": FRAME.to_json(orient="records", indent=2),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json text": FRAME.astype(str).to_json(orient="records"),
    "json columns": FRAME.to_json(),
    "json lists": json.dumps(FRAME.to_dict("list")),
    "json wrapped": json.dumps(
        {"run": "café", "episodes": FRAME.drop(columns="run").to_dict("records")}
    ),
}


@pytest.fixture
def folder(tmp_path):
    clips = tmp_path / "eval" / "clips"
    clips.mkdir(parents=True)
    for name in "a.mp4", "b.mp4":
        (clips / name).touch()
    return clips.parent


@pytest.fixture
def read(folder):
    """The episodes and the messages from a file, given alone or as one of a folder's."""

    def read(content, name="m.csv", alone=True):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (1.7e9, 1.7e9))  # or one without a last line end is given time to grow
        findings = list(find(Tree(folder, [path] if alone else [folder / "clips/a.mp4", path])))
        messages = [each.reason for each in findings if not isinstance(each, Found)]
        return [each for each in findings if isinstance(each, Found)], messages

    return read


def test_a_clean_manifest(read, folder):
    (first, second), messages = read(CLEAN, alone=False)
    assert first == Found(
        source=folder / "m.csv",
        entry=first.entry,
        video=folder / "clips/a.mp4",
        run="café",
        seed=3,
        checkpoint=1000,
        return_=-12.5,
        length=200,
        outcome="success",
        rule="the manifest's success",
        metrics={"speed": 1.25},
        params={"terrain": "ice"},
    )
    assert (second.outcome, second.return_, messages) == ("failure", 1234.567, [])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_same_episodes(read, variant):
    clean, _ = read(CLEAN)
    found, messages = read(VARIANTS[variant], alone=False)
    assert messages == []
    assert [replace(each, rule=clean[0].rule) for each in found] == clean


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1;about 3;5;yes", "return 'about 3' is not a number"),
        ("1;1,234;5;yes", "return '1,234' could be 1.234 or 1234"),
        ("1;1.234;5;yes", "could be 1.234 or 1234"),
        ("-1;2;5;yes", "seed '-1' is not a whole number"),
        (f"{2**128};2;5;yes", "from 0 to 2^128 - 1"),
        ("1.70141E+38;2;5;yes", "lost digits"),
        ("1;2;1e999;yes", "length '1e999'"),
        ("1;2;5;maybe", "success 'maybe' is not"),
        ("1;2;5;yes;more", "5 cells, and the header has 4"),
        ('1;"2;5;yes', "a quote is not closed"),
        ("-;-;-;-", "no other field"),
    ],
)
def test_a_bad_row_is_refused_alone(read, row, words):
    found, (message,) = read(f"Title\nseed;return;length;success\n\n7;1;1;no\n{row}\n8;1;1;no\n")
    assert [each.seed for each in found] == [7, 8]
    assert message.startswith("Line 5: ")
    assert words in message


@pytest.mark.parametrize("shape", ["{}\n{}\n{}", "[\n  {},\n  {},\n  {}\n]"])
@pytest.mark.parametrize(
    ("row", "words"),
    [
        ('{"seed": 1,', "not valid JSON"),
        ("3", "not an object"),
        ('{"seed": 1e30}', "lost digits"),
        ('{"seed": true}', "not a whole number"),
        ('{"seed": ' + "9" * 5000 + "}", "too many digits"),
        ('{"a":' * 33 + "1" + "}" * 33, "32 levels"),
        ('{"a":' * 100_000, "32 levels"),
    ],
    ids=range(7),
)
def test_a_bad_object_is_refused_alone(read, shape, row, words):
    found, (message,) = read(shape.format('{"seed": 7}', row, '{"seed": 8}'), "m.json")
    assert [each.seed for each in found] == [7, 8]
    assert message.startswith("Line 3: " if shape.startswith("[") else "Line 2: ")
    assert words in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("video,seed\n", "no rows"),
        ("a.mp4,3\n", "No column is named video"),
        ("seed,seed\n1,2\n", "2 columns are named 'seed'"),
        ("seed,return,length\n1,-1", "cut off"),
        ("run,seed\nопыт,1\n".encode("cp1251"), "Line 2 is in an encoding"),
        ("run,seed\ncafé,1\n".encode() + "café,2\n".encode("cp1252"), "Line 3 is in an encoding"),
        (b"PK\x03\x04", "Save it as CSV"),
        ("seed\n" + "1\n" * 4, "at most 3 rows"),
        ("seed\n" + "1,1\n" * 3, "Over 2 rows are broken. Line 2"),
        ("seed\n" + " " * 100, "at most 0 MB"),
    ],
)
def test_an_unreadable_file_is_explained(read, monkeypatch, content, words):
    for name, limit in {"ROWS": 3, "BROKEN_ROWS": 2, "BYTES": 100}.items():
        monkeypatch.setattr(limits, f"MAX_MANIFEST_{name}", limit)
    found, (message,) = read(content)
    assert found == []
    assert words in message


@pytest.mark.parametrize("address", ["s3://bucket/a.mp4", "\\\\nas\\a.mp4"])
def test_an_episode_counts_without_a_video_that_is_an_address(read, address):
    (found,), (message,) = read(f"video,return\n{address},2\n")
    assert (found.video, found.return_) == (None, 2)
    assert message.startswith(f"Line 2: {found.warnings[0]}")
    assert "nothing is fetched" in message


def test_other_columns_become_metrics_and_parameters(read):
    row = {"return": 1, "reward": "n/a", "info": {"fuel": "50%"}, "Map ID": "007", "wet": "TRUE"}
    row |= {"goal": [1, 2], "params": {"g": 9.8}, "checkpoint": "best.zip", "date": "3/4/2026"}
    (found,), _ = read(json.dumps(row), "m.json")
    assert found.metrics == {"reward": None, "info.fuel": 0.5}
    assert found.params == {
        **{"map_id": "007", "wet": True, "goal": [1, 2], "g": 9.8},
        **{"checkpoint_name": "best.zip", "date": "3/4/2026"},
    }
    assert (found.outcome, found.created_at) == ("unknown", None)
    assert "'3/4/2026'" in found.warnings[0]


@pytest.mark.parametrize(
    ("name", "content", "alone"),
    [
        ("0.monitor.csv", '#{"t_start": 1}\nr,l,t,is_success\n1,2,3,True\n', True),
        ("eval_info.json", '{"per_episode": [{"seed": 1}], "video_paths": ["a.mp4"]}', True),
        ("t.json", '{"env_info": {}, "episodes": [{"episode_seed": 1, "success": true}]}', True),
        ("openaigym.manifest.0.1.manifest.json", '{"videos": [["a.mp4", "a.json"]]}', True),
        ("info.json", '{"fps": 30, "video_path": "videos/{index}.mp4"}', False),
        ("files.csv", "path,size\na.mp4,1\nb.mp4,2\n", False),
        ("progress.csv", "seed,return,video_seconds\n1,2,3\n", False),
        ("config.json", '{"seed": 1, "video": true, "out": "a.mp4"}', False),
        ("notes.txt", 'The video is "good', False),
    ],
)
def test_other_files_are_left_alone(read, name, content, alone):
    assert read(content, name, alone) == ([], [])


def test_a_broken_manifest_in_a_folder_is_reported(read):
    _, (message,) = read('[{"video": "a.mp4", "seed": 1,}]', "m.json", alone=False)
    assert "Line 1: it is not valid JSON" in message


ROWS = st.fixed_dictionaries(
    {
        "run": st.sampled_from(["a", "a→b", "None", 'b, "c"; d', "模型"]),
        "seed": st.sampled_from([0, 1]) | st.integers(0, limits.MAX_SEED),
        "return": st.sampled_from([1.5]) | st.floats(allow_nan=False, allow_infinity=False),
        "success": st.booleans(),
    }
)


def save(rows, separator):
    if separator is None:
        return "\n".join(map(json.dumps, rows))
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator)
    writer.writeheader()
    mark = "," if separator == ";" else "."
    writer.writerows(row | {"return": repr(row["return"]).replace(".", mark)} for row in rows)
    return text.getvalue()


@pytest.mark.slow
@given(
    st.lists(ROWS, min_size=1, max_size=5),
    st.sampled_from([",", ";", "\t", None]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_rows_keep_their_values_and_entries_however_they_are_saved(read, rows, separator, encoding):
    before, _ = read(json.dumps(rows))
    grown = [*rows, *rows, rows[0] | {"return": 0.5}]
    after, messages = read(save(grown, separator).encode(encoding))
    assert messages == []
    assert [(e.run, e.seed, e.return_, e.outcome == "success") for e in after] == [
        (row["run"], row["seed"], row["return"], row["success"]) for row in grown
    ]
    assert after[: len(rows)] == before
    assert len({each.entry for each in after}) == len(grown)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.sampled_from([CLEAN, GERMAN, VARIANTS["json"]]), st.integers(0, 200), st.text(max_size=8))
def test_a_damaged_file_gives_episodes_or_messages(read, text, at, damage):
    assert read(text[:at] + damage + text[at + 3 :]) != ([], [])
