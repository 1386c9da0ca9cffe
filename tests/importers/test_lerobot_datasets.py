import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import rollreel
from rollreel import limits
from rollreel.backend import open_backend
from rollreel.importers.pipeline import ImportOptions, import_path
from rollreel.importers.watching import FolderWatcher
from rollreel.library.episodes import find_trace, get_trace
from tests.importers.lerobot.write import CAMERAS, LENGTHS, TASKS
from tests.support import datasets
from tests.support.datasets import (
    CLIP,
    DATA,
    LISTING,
    TOP,
    in_order,
    painted,
    real,
    steps,
    write_v3,
)
from tests.support.foreign import video

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 4750\n".format("0" * 64)


def unfilmed(kind="v3.0-video", root="cups"):
    """Quick to import."""
    shutil.rmtree((root := real(kind, root)) / "videos")
    return root


def edit_info(root, **changes):
    path = root / "meta/info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_listing(root, *changes):
    """Of v2.1. It keeps as many episodes as there are changes."""
    path = root / "meta/episodes.jsonl"
    rows = zip(map(json.loads, path.read_text().splitlines()), changes, strict=False)
    path.write_text("".join(json.dumps(row | change) + "\n" for row, change in rows))


def reasons(files):
    return {each.path.name: each.reason for each in files}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["v2.1-video", "v3.0-video", "v3.0-image"])
def test_what_lerobot_wrote_arrives_with_each_frame_on_its_step(library, kind):
    summary = import_path(real(kind))
    assert (summary.runs, summary.refused, summary.skipped) == ({"cups": 3}, [], [])
    found = in_order(library)
    assert [(e.length, e.return_, e.outcome, e.ended) for e in found] == [
        (7, 21, "success", None),
        (11, 55, "failure", None),
        (5, 10, "success", None),
    ]
    for number, (episode, length, task) in enumerate(zip(found, LENGTHS, TASKS, strict=True)):
        assert (episode.task, episode.instruction, episode.warnings) == (task, task, [])
        assert list(episode.views) == list(CAMERAS)
        for view, first in CAMERAS.items():
            assert painted(library, episode, view) == steps(first + number, length)
        assert {(v.fps, v.first_step, v.last_step) for v in episode.views.values()} == {
            (30, 0, length - 1)
        }
        trace = get_trace(library, episode.id).to_json()
        assert trace["observations"] == [*map(list, steps(number, length)), [None, None]]
        assert trace["actions"] == [[step + 0.5, -number] for step in range(length)]
        assert trace["rewards"] == list(range(length))
        assert trace["signals"] == {"next.success": [None, *[0] * (length - 1), number != 1]}
        assert trace["labels"] == {
            "observation": ["pan.pos", "lift.pos"],
            "action": ["pan", "lift"],
        }
    assert [e.metrics.get("first_success_step") for e in found] == [7, None, 5]


@pytest.mark.slow
@pytest.mark.parametrize("fps", [30, 29.97, 7])
def test_a_cut_is_exact_between_keyframes(library, fps):
    lengths = {0: 13, 1: 1, 2: 17, 3: 2}
    import_path(write_v3(lengths, fps=fps))
    assert [painted(library, e) for e in in_order(library)] == [steps(*e) for e in lengths.items()]


@pytest.mark.slow
def test_a_dataset_that_grows_or_is_rewritten_adds_only_what_is_new(library):
    import_path(write_v3({0: 4, 1: 5}))
    before = {each.id for each in in_order(library)}
    assert import_path(write_v3({0: 4, 1: 5, 2: 3})).imported == 1
    # Without its first episode, so that the others have new numbers, and in another codec.
    summary = import_path(write_v3({1: 5, 2: 3}, output="-c:v mpeg4"), task="other")
    assert (summary.imported, summary.completed, summary.known) == (0, 0, {"cups": 2})
    found = in_order(library)
    assert before < {each.id for each in found}
    assert painted(library, found[2]) == steps(2, 3)


def test_a_moved_or_converted_dataset_adds_nothing_but_other_pictures_do(library):
    import_path(unfilmed("v3.0-video"))
    assert import_path(unfilmed("v3.0-video", "moved")).known == {"cups": 3}
    root = unfilmed("v3.0-video", "at-night")
    darker = {f"stats/{TOP}/mean": [[[0.01]]] * 3}
    rows = [row | darker for row in datasets.read_parquet(root / LISTING)]
    datasets.write_parquet(root / LISTING, rows)
    assert import_path(root).runs == {"at-night": 3}


def test_equal_episodes_of_one_dataset_are_all_kept_once(library):
    for count in 2, 3, 3:
        lengths = dict.fromkeys(range(count), 4)
        import_path(write_v3(lengths, columns={"action": lambda *_: [0.0]}, output=None))
    assert len(in_order(library)) == 3


def test_statistics_that_come_late_double_nothing(library):
    root = unfilmed("v2.1-video")
    (root / "meta/episodes_stats.jsonl").write_text('{"episode_index": 0, "sta')
    assert import_path(root).imported == 3
    assert import_path(unfilmed("v2.1-video")).known == {"cups": 3}


def test_nothing_is_invented_for_a_robot_without_rewards(library):
    import_path(write_v3({0: 3}, output=None))
    [episode] = in_order(library)
    assert (episode.length, episode.return_, episode.outcome) == (3, None, "unknown")
    assert episode.video.state == "none"
    trace = get_trace(library, episode.id).to_json()
    assert (trace["rewards"], trace["observations"], trace["labels"]) == ([None] * 3, None, {})


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ([["x", "y"]], ["x", "y"]),
        ({"left": ["x"], "right": ["y"]}, ["x", "y"]),
        ({"y": 1, "x": 0}, ["x", "y"]),
        (["actions"], None),
        (["x", "x"], None),
        ("xy", None),
    ],
)
def test_names_count_only_if_each_number_has_its_own(library, names, labels):
    import_path(write_v3({0: 2}, names={"action": names}, output=None))
    assert get_trace(library, in_order(library)[0].id).labels.get("action") == labels


def test_other_features_become_observations_and_signals(library):
    columns = {
        "observation.effort": lambda _, step: [[step], [2 * step]],
        "observation.state": lambda _, step: [step + 0.5] if step else None,
        "observation.cloud": lambda *_: [0.0] * (limits.MAX_OBSERVATION_SIZE + 1),
        'grip"; DROP': lambda _, step: step,
        "stage": lambda _, step: ["reach", "lift"][step],
    }
    root = write_v3({0: 2}, columns=columns, names={"observation.state": ["pan"]}, output=None)
    assert "observation.cloud" in import_path(root).skipped[0].reason
    trace = get_trace(library, in_order(library)[0].id).to_json()
    assert trace["labels"] == {"observation": ["pan", "effort[0]", "effort[1]"]}
    assert trace["observations"] == [[None, 0, 0], [1.5, 1, 2], [None] * 3]
    assert trace["signals"] == {'grip"; DROP': [0, 1, None], "stage": ["reach", "lift", None]}


def test_only_a_flag_gives_an_outcome(library):
    flags = [[0, 1, 0], [0, 0, 0], [0, 0.5, 1], [np.nan] * 3, [0, 0, np.nan]]
    columns = {"success": lambda number, step: float(flags[number][step])}
    import_path(write_v3(dict.fromkeys(range(5), 3), columns=columns, output=None))
    assert [each.outcome for each in in_order(library)] == ["success", "failure", *["unknown"] * 3]


def test_an_episodes_own_flag_goes_before_those_of_its_frames(library):
    edit_listing(root := unfilmed("v2.1-video"), {"success": False}, {"success": True}, {})
    import_path(root)
    assert [(e.outcome, e.metrics.get("first_success_step")) for e in in_order(library)] == [
        ("failure", None),
        ("success", None),
        ("success", 5),
    ]


def test_labels_that_are_added_later_join_their_episodes(library):
    columns = {"action": lambda *at: list(map(float, at))}
    import_path(write_v3({0: 2, 1: 3}, columns=columns, output=None))
    columns |= {"next.success": lambda _, step: step == 2, "next.reward": lambda *_: 1.0}
    import_path(write_v3({0: 2, 1: 3}, columns=columns, output=None))
    assert [(e.outcome, e.return_) for e in in_order(library)] == [("failure", 2), ("success", 3)]


def test_several_tasks_are_told_in_their_order(library):
    root = write_v3({0: 3}, columns={"task_index": lambda _, step: int(step < 2)}, output=None)
    tasks = [{"task_index": 0, "task": "close it"}, {"task_index": 1, "task": "open it"}]
    datasets.write_parquet(root / "meta/tasks.parquet", tasks)
    import_path(root)
    [episode] = in_order(library)
    assert episode.instruction == "open it; close it"
    assert get_trace(library, episode.id).signals["task"] == [*["open it"] * 2, "close it", None]


@pytest.mark.slow
@pytest.mark.usefixtures("each_database")
def test_a_camera_that_cannot_be_read_is_named_once_and_joins_later(library):
    (real() / CLIP).write_text(POINTER)
    summary = import_path(Path("cups"))
    assert (summary.filmed, ["Git LFS" in each.reason for each in summary.refused]) == (3, [True])
    episode = in_order(library)[1]
    assert list(episode.views) == ["wrist"]
    assert episode.warnings[0].startswith("The camera top is left out. It is a Git LFS pointer")
    assert [import_path(real()).completed for _ in range(2)] == [3, 0]
    episode = in_order(library)[1]
    assert (list(episode.views), episode.warnings) == (["wrist", "top"], [])
    assert painted(library, episode, "top") == steps(CAMERAS["top"] + 1, 11)


@pytest.mark.slow
def test_an_episode_that_is_not_encoded_yet_gets_its_video_later(library):
    root = write_v3({0: 2, 1: 3})
    first, second = datasets.read_parquet(root / LISTING)
    unplaced = {key: value for key, value in second.items() if not key.startswith("videos/")}
    datasets.write_parquet(root / LISTING, [first, unplaced])
    summary = import_path(root)
    assert (summary.imported, summary.filmed) == (2, 1)
    assert "does not say yet" in summary.refused[0].reason
    datasets.write_parquet(root / LISTING, [first, second])
    assert import_path(root).completed == 1
    assert painted(library, in_order(library)[1]) == steps(1, 3)


def test_a_video_that_is_too_short_shows_no_episode_that_it_lacks(library):
    root = write_v3({0: 4, 1: 5, 2: 3})
    video(root / CLIP, frames=7)
    refused = [each.reason[:36] for each in import_path(root).refused]
    assert refused == [
        "The video has 3 frames and not 5, so",
        "The video has 0 frames and not 3, so",
    ]
    assert [each.video.state for each in in_order(library)] == ["ready", "none", "none"]


@pytest.mark.slow
def test_frames_after_the_last_step_are_left_out_unless_the_rate_differs(library):
    root = unfilmed("v2.1-video")
    video(root / f"videos/chunk-000/{TOP}/episode_000000.mp4", frames=9)
    video(root / f"videos/chunk-000/{TOP}/episode_000002.mp4", frames=10, fps=60)
    import_path(root)
    longer, _, faster = in_order(library)
    assert painted(library, longer) == steps(0, 7)
    assert any("9 frames for 7 steps" in each for each in longer.warnings)
    assert "10 frames and not 5" in faster.video.cause


def test_rows_that_were_trimmed_keep_the_frames_of_their_timestamps(library):
    root = real("v2.1-video")
    shutil.rmtree(root / "videos/chunk-000/observation.images.wrist")
    kept = [[2, 3, 4, 5], [0, 1, 5, 6]]
    for path, frames in zip(sorted(root.glob("data/*/*")), kept, strict=False):
        rows = datasets.read_parquet(path)
        datasets.write_parquet(path, [rows[k] | {"frame_index": n} for n, k in enumerate(frames)])
    edit_listing(root, {"length": 4}, {"length": 4})
    import_path(root)
    trimmed, thinned = in_order(library)
    assert painted(library, trimmed) == [(CAMERAS["top"], step) for step in kept[0]]
    assert "11 frames and not 4" in thinned.video.cause


@pytest.mark.slow
def test_bad_data_files_are_listed_and_their_episodes_come_later(library):
    root = real("v2.1-video")
    shutil.rmtree(root / "videos/chunk-000/observation.images.wrist")
    first, second, third = sorted(root.glob("data/*/*"))
    whole = {path: path.read_bytes() for path in (first, second, third)}
    first.write_bytes(whole[first][:2000])
    second.write_text(POINTER)
    third.unlink()
    causes = reasons(import_path(root).refused)
    assert "still being written or was cut off" in causes[first.name]
    assert "Git LFS" in causes[second.name]
    assert causes[third.name] == "It is missing. Its episodes are kept without their steps."
    [episode] = in_order(library)
    assert (episode.length, episode.task, find_trace(library, episode.id)) == (5, TASKS[2], None)
    for path, content in whole.items():
        path.write_bytes(content)
    summary = import_path(root)
    assert (summary.imported, summary.completed, in_order(library)[2].return_) == (2, 1, 10)


def test_steps_that_come_late_join_an_episode_that_has_no_other_news(library):
    root = write_v3({0: 3})
    (root / DATA).rename("aside")
    import_path(root)
    Path("aside").rename(root / DATA)
    assert [import_path(root).completed for _ in range(2)] == [1, 0]
    [episode] = in_order(library)
    assert len(get_trace(library, episode.id).actions) == 3


def test_an_episode_that_lacks_a_row_is_refused_alone(library):
    root = write_v3({0: 3, 1: 3}, output=None)
    datasets.write_parquet(root / DATA, datasets.read_parquet(root / DATA)[:0:-1])
    assert "the 3 frames of episode 0" in import_path(root).refused[0].reason
    [episode] = in_order(library)
    assert get_trace(library, episode.id).actions.tolist() == [[1, 0], [1, 1], [1, 2]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"codebase_version": "v4.0"}, "version v4.0"),
        ({"fps": None}, "fps"),
        ({"data_path": "../{episode_index}.parquet"}, "leads out of its folder"),
        ({"data_path": "{nothing}"}, "has no nothing"),
    ],
)
def test_a_bad_info_is_refused_and_its_videos_are_no_episodes(library, changes, cause):
    edit_info(root := real(), **changes)
    summary = import_path(root)
    assert (summary.imported, len(summary.skipped)) == (0, 2)
    assert cause in reasons(summary.refused)["info.json"]


def test_a_data_file_past_the_limit_is_refused(library, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DATA_FILE_VALUES", 100)
    assert "more than 100 numbers" in import_path(real()).refused[0].reason


def test_a_part_of_a_dataset_is_not_taken_for_plain_videos(library):
    root = real()
    summary = import_path(root / "videos")
    assert (summary.imported, summary.skipped[0].reason.endswith(f"{root}.")) == (0, True)
    assert import_path(root / "meta/info.json", dry_run=True).runs == {"cups": 3}


def test_a_folders_name_is_no_pattern_and_no_column(library):
    real("v3.0-image", "all/lr1/it's/action=3")
    shutil.move(write_v3({0: 2}, output=None), "all/lr1/it's/action=3?")
    shutil.move(write_v3({1: 3}, output=None), Path("all/lr[1]/it's/action=3").absolute())
    assert import_path(Path("all/lr1/it's/action=3?")).refused == []
    assert import_path(Path("all/lr[1]")).refused == []
    actions = sorted(get_trace(library, e.id).actions[-1].tolist() for e in in_order(library))
    assert actions == [[0, 1], [1, 2]]


def test_a_dry_run_counts_and_stores_nothing(library):
    summary = import_path(real(), dry_run=True)
    assert (summary.imported, summary.filmed, rollreel.find_episodes()) == (3, 3, [])


@pytest.mark.slow
def test_a_watched_recording_arrives_when_lerobot_has_finished_its_files(library):
    root = write_v3({0: 3, 1: 4})
    whole = {name: (root / name).read_bytes() for name in (DATA, LISTING)}
    for name in whole:
        (root / name).write_bytes(b"PAR1")
    video(root / "tmpk3_x9a0b/top_002.mp4")
    watcher = FolderWatcher(root, open_backend(keeps_connections=False), ImportOptions())
    watcher.look(0)
    summary = watcher.look(6)
    assert (summary.imported, [each.path for each in summary.refused]) == (0, [root / LISTING])
    (root / LISTING).write_bytes(whole[LISTING])
    watcher.look(7)
    (root / DATA).write_bytes(whole[DATA])
    assert [watcher.look(second).imported for second in (13, 19)] == [0, 2]
    assert [painted(library, each) for each in in_order(library)] == [steps(0, 3), steps(1, 4)]


@pytest.mark.slow
def test_a_damaged_frame_costs_its_own_episode_and_shifts_no_other(library):
    root = write_v3({0: 6, 1: 6, 2: 6}, output="-c:v mjpeg -f mov")
    content = (root / CLIP).read_bytes()
    start, end = [each.start() for each in re.finditer(b"\xff\xd8\xff", content)][8:10]
    (root / CLIP).write_bytes(content[:start] + bytes(end - start) + content[end:])
    assert "frames are damaged" in import_path(root).refused[0].reason
    first, second, third = in_order(library)
    assert (painted(library, first), second.views) == (steps(0, 6), {})
    assert painted(library, third) == steps(2, 6)
