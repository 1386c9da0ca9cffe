"""What each layout reads from files shaped as its tool writes them. No clip is opened here."""

import json
import math
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from rollreel import limits
from rollreel.importers.findings import Found, RefusedFile, Skipped, Tree
from rollreel.importers.pipeline import LAYOUTS


def put(name, content=None):
    path = Path("exp", name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content or name
    path.write_bytes(content.encode())
    os.utime(path, (1.6e9, 1.6e9))
    return path


def find(layout, kind=Found, root="exp"):
    root = Path(root).absolute()
    tree = Tree(root, sorted(path for path in root.rglob("*") if path.is_file()))
    return [finding for finding in LAYOUTS[layout](tree) if isinstance(finding, kind)]


def test_lerobot_before_0_4_matches_the_tails_of_lost_paths():
    rows = [
        {"episode_ix": 0, "sum_reward": 90.0, "max_reward": 0.9, "success": False, "seed": 1000},
        {"episode_ix": 1, "sum_reward": 20.0, "max_reward": 1.0, "success": True, "seed": 1001},
        {"episode_ix": 2, "sum_reward": math.nan, "seed": None},
    ]
    paths = [f"C:\\Users\\x\\outputs\\videos\\eval_episode_{n}.mp4" for n in (0, 1)]
    put("a/eval_info.json", {"per_episode": rows, "video_paths": paths})
    clip = put("a/videos/eval_episode_1.mp4")
    put("b/videos/eval_episode_0.mp4")

    found = find("lerobot")
    assert [(f.seed, f.return_, f.outcome, f.video) for f in found] == [
        (1000, 90, "failure", None),
        (1001, 20, "success", clip),
        (None, None, "unknown", None),
    ]
    assert found[0].warnings == ("eval_episode_0.mp4 was not in the folder.",)
    assert {(f.run, f.length) for f in found} == {("exp/a", None)}


def test_lerobot_since_0_4_gives_each_task_its_own_clips_once():
    def task(n):
        paths = [f"outputs/eval/videos/libero_{n}/eval_episode_0.mp4"]
        metrics = {"sum_rewards": [1, 0], "successes": [True, False], "video_paths": paths}
        return {"task_group": "libero", "task_id": n, "metrics": metrics}

    put("eval_info.json", {"per_task": [task(0), task(1)], "overall": task(0)["metrics"]})
    clips = [put(f"videos/libero_{n}/eval_episode_0.mp4") for n in (0, 1)]
    prediction = put("videos/libero_0/pred_episode_0.mp4")

    found = find("lerobot")
    assert [f.video for f in found] == [clips[0], None, clips[1], None]
    assert [f.outcome for f in found] == ["success", "failure"] * 2
    assert [f.params["task_id"] for f in found] == [0, 0, 1, 1]
    assert len({f.entry for f in found}) == 4
    assert {f.seed for f in found} == {None}
    assert [s.path for s in find("lerobot", Skipped)] == [prediction]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"per_episode": [{"episode_ix": 0, "sum', "still being written"),
        ('{"episode_ix": ' + "[" * 5000, "nested too deeply"),
        ('{"episode_ix": 0}' + " " * 2**20, "more than 1 MB"),
    ],
    ids=["cut", "deep", "large"],
)
def test_a_bad_json_is_refused_and_the_next_is_read(text, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SOURCE_BYTES", 2**20)
    put("a/eval_info.json", text)
    put("b/eval_info.json", {"per_episode": [{"episode_ix": 0, "sum_reward": 3}]})
    [refused] = find("lerobot", RefusedFile)
    assert cause in refused.reason
    assert [f.return_ for f in find("lerobot")] == [3]


def maniskill_folder(num_envs=1, clips=(0, 1)):
    rows = [
        {"episode_id": 0, "episode_seed": 7, "elapsed_steps": 2, "success": True},
        {"episode_id": 1, "episode_seed": 8, "elapsed_steps": 2, "fail": True},
    ]
    info = {"env_id": "PushCube-v1", "env_kwargs": {"num_envs": num_envs}}
    path = put("20240101.json", {"env_info": info, "episodes": rows}).with_suffix(".h5")
    with h5py.File(path, "w") as file:
        file["traj_0/rewards"], file["traj_1/rewards"] = [1, 2.5], [0, -1]
        file["traj_0/terminated"] = [False, True]
    return path, [put(f"{n}.mp4") for n in clips]


def test_maniskill_ties_clips_to_the_episodes_of_one_environment():
    _, clips = maniskill_folder()
    assert [(f.video, f.seed, f.return_, f.outcome, f.ended) for f in find("maniskill")] == [
        (clips[0], 7, 3.5, "success", "terminated"),
        (clips[1], 8, -1, "failure", None),
    ]


@pytest.mark.parametrize(
    ("env_kwargs", "seeds"), [({}, [7, None, None]), ({"enhanced_determinism": True}, [7, 7, 7])]
)
def test_maniskill_gives_a_seed_only_to_the_reset_that_used_it(env_kwargs, seeds):
    resets = [{"seed": 7, "options": None}, {"options": None}, {}]
    rows = [{"episode_id": n, "episode_seed": 7, "reset_kwargs": r} for n, r in enumerate(resets)]
    put("a.json", {"env_info": {"env_kwargs": env_kwargs}, "episodes": rows})
    assert [f.seed for f in find("maniskill")] == seeds


def test_maniskill_takes_no_episode_that_was_cut_short_for_a_failure():
    rows = [{"episode_id": n, "success": False} for n in (0, 1)]
    with h5py.File(put("a.json", {"env_info": {}, "episodes": rows}).with_suffix(".h5"), "w") as h5:
        h5["traj_0/terminated"], h5["traj_0/truncated"] = [False, False], [False, True]
        h5["traj_1/terminated"], h5["traj_1/truncated"] = [False], [False]
    assert [(f.outcome, f.ended) for f in find("maniskill")] == [
        ("failure", "truncated"),
        ("unknown", "interrupted"),
    ]


def test_rows_without_a_number_of_their_own_are_reported():
    put("a/a.json", {"env_info": {}, "episodes": [{"episode_id": 0}, {"episode_id": 0}, {}]})
    put("b/eval_info.json", {"per_episode": [{"episode_ix": 0}, {"sum_reward": 1}]})
    assert "left out: 2" in find("maniskill", RefusedFile)[0].reason
    assert "episode 2 has no episode_ix" in find("lerobot", RefusedFile)[0].reason


@pytest.mark.parametrize(("num_envs", "numbers"), [(2, (0, 1)), (1, (0,)), (1, (0, 1, 2))])
def test_maniskill_keeps_tiled_or_miscounted_clips_apart(num_envs, numbers):
    _, clips = maniskill_folder(num_envs, numbers)
    assert [(f.video, f.return_, f.is_window) for f in find("maniskill")] == [
        (None, 3.5, False),
        (None, -1, False),
        *((clip, None, num_envs > 1) for clip in clips),
    ]


def test_maniskill_reads_no_other_file_and_no_endless_dataset():
    path, _ = maniskill_folder()
    other = path.rename("other.h5").absolute()
    raw = put("raw", "12345678")
    with h5py.File(path, "w") as file:
        file["traj_0"] = h5py.ExternalLink(str(other), "traj_0")
        file.create_dataset("traj_1/rewards", (2,), "f4", external=[(str(raw), 0, 8)])
    assert [f.return_ for f in find("maniskill")] == [None, None]

    with h5py.File(path, "w") as file:
        file.create_dataset("traj_0/rewards", (10**12,), "f4", chunks=(10,))
    assert [r.path for r in find("maniskill", RefusedFile)] == [path]
    assert [f.seed for f in find("maniskill")] == [7, 8]


def test_maniskill_waits_for_its_recorder():
    path, clips = maniskill_folder()
    hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'a'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, path], **pipes) as recorder:
        recorder.stdout.readline()
        assert (len(find("maniskill")), len(find("maniskill", Skipped))) == (0, 3)
        recorder.communicate(b"\n")
    assert len(find("maniskill")) == 2

    clips[1].unlink()
    path.with_suffix(".json").touch()
    assert find("maniskill") == []


def test_gym_monitor_joins_on_the_monitor_and_the_episode_number():
    stats = {"episode_rewards": [9, 8], "episode_lengths": [3, 4], "timestamps": [1.5e9, 1.6e9]}
    put("openaigym.episode_batch.0.11.stats.json", stats)
    put("openaigym.manifest.0.11.manifest.json", {"env_info": {"env_id": "Pong-v0"}})
    put("openaigym.video.0.11.video000001.meta.json", {"cmdline": ["/home/someone/x.mp4"]})
    tied, unfinished = (put(f"openaigym.video.0.11.video00000{n}.mp4") for n in (1, 2))
    other = put("openaigym.video.0.22.video000000.mp4")

    found = find("gym_monitor")
    assert [(f.video, f.return_, f.length, f.created_at, f.env, f.run) for f in found] == [
        (None, 9, 3, 1.5e9, "Pong-v0", "exp/0.11"),
        (tied, 8, 4, 1.6e9, "Pong-v0", "exp/0.11"),
        (unfinished, None, None, None, "Pong-v0", "exp/0.11"),
        (other, None, None, None, None, "exp/0.22"),
    ]
    assert "someone" not in repr(found)


@pytest.mark.parametrize("stats", [{"episode_rewards": [9], "episode_types": ["t"] * 3}, "{"])
def test_gym_monitor_keeps_a_clip_that_its_stats_cannot_describe(stats):
    put("openaigym.episode_batch.0.11.stats.json", stats)
    clip = put("openaigym.video.0.11.video000000.mp4")
    assert [(f.video, f.return_) for f in find("gym_monitor") if f.video] == [(clip, None)]


def test_sb3_monitor_gives_its_whole_rows():
    head = '#{"t_start": 1600000000.5, "env_id": "None"}\nr,l,t,is_success,speed,map\r\n'
    rows = "1.5,3,2.0,True,4,a\r\nnan,4,3.0,0.0,5,b\n\nx,y\n7,5,4.0,,6,c\r\n9,5,4"
    put("0.monitor.csv", head + rows)
    found = find("sb3_monitor")
    assert [(f.return_, f.length, f.outcome) for f in found] == [
        (1.5, 3, "success"),
        (None, 4, "failure"),
        (7, 5, "unknown"),
    ]
    assert (found[0].env, found[0].created_at) == (None, 1600000002.5)
    assert (found[0].metrics, found[0].params) == ({"speed": 4}, {"map": "a"})
    assert (
        find("sb3_monitor", RefusedFile)[0].reason
        == "Line 6: it lacks r, l or t. Rows left out: 2."
    )

    put("0.monitor.csv", head + rows + ".5,False,1,d\r\n")
    assert find("sb3_monitor")[:-1] == found


def test_sb3_monitor_leaves_a_row_that_is_being_written_for_later(monkeypatch):
    path = put("monitor.csv", '#{"t_start": 1600000000}\nr,l,t,speed\r\n1,2,3,40\r\n5,6,7,8')
    path.touch()

    def finish_the_row(_):
        with path.open("ab") as file:
            file.write(b"0\r\n")

    monkeypatch.setattr(time, "time", lambda: path.stat().st_mtime)
    monkeypatch.setattr(time, "sleep", finish_the_row)
    assert [f.metrics["speed"] for f in find("sb3_monitor")] == [40]
    assert [f.metrics["speed"] for f in find("sb3_monitor")] == [40, 80]


class Tripwire:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_sb3_evaluations_are_never_unpickled_or_trusted_for_their_size():
    tables = {"timesteps": [10], "results": [[1.0, 2.0]], "ep_lengths": [[3, 4]]}
    pickled = np.array([[Tripwire(), Tripwire()]])
    np.savez(put("a/evaluations.npz"), **{**tables, "results": pickled})
    put("b/evaluations.npz", "PK")
    with zipfile.ZipFile(put("c/evaluations.npz"), "w") as archive:
        for name in tables:
            with archive.open(f"{name}.npy", "w") as file:
                header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
                np.lib.format.write_array_header_1_0(file, header)
    np.savez(put("d/evaluations.npz"), **tables, successes=pickled)
    np.savez(put("e/renamed.npz"), **tables, successes=[[True]])
    np.savez(put("f/weights.npz"), results=[1])

    causes = ["nothing is unpickled", "damaged", "1,000,000 episodes"]
    assert all(c in r.reason for c, r in zip(causes, find("sb3", RefusedFile), strict=True))
    assert [(f.checkpoint, f.return_, f.length, f.outcome) for f in find("sb3")] == [
        (10, 1, 3, "unknown"),
        (10, 2, 4, "unknown"),
    ] * 2
    assert not Path("unpickled").exists()


def test_wandb_skips_its_copies_and_takes_no_step_for_a_checkpoint():
    media = "wandb/run-20240101_120000-abc/files/media/videos"
    put("videos/rl-video-episode-0.mp4", "same")
    copy = put(f"{media}/videos_0_0123456789abcdef0123.mp4", "same")
    own = put(f"{media}/eval/my_clip_12_0123456789abcdef0123.gif")

    assert [s.path for s in find("wandb", Skipped)] == [copy]
    [found] = find("wandb")
    assert (found.video, found.checkpoint) == (own, None)
    assert found.run == "exp/run-20240101_120000-abc"
    assert (found.metrics, found.params) == ({"wandb_step": 12}, {"wandb_key": "eval/my_clip"})
    for root in ("exp/wandb", f"exp/{media}"):
        assert [f.run.split("/")[-1] for f in find("wandb", root=root)] == [found.run[4:]] * 2


def test_cleanrl_names_the_environment_but_no_episodes_seed():
    name = "Pong-v5__ppo_atari__1__1700000000"
    put(f"videos/ALE/{name}/rl-video-episode-0.mp4")
    put(f"videos/ALE/{name}-eval/rl-video-episode-0.mp4")
    put("videos/CartPole-v1__dqn__2__1700000000/rl-video-episode-8.mp4")
    found = find("record_video")
    assert [(f.env, f.seed, f.params["run_seed"]) for f in found] == [
        ("ALE/Pong-v5", None, 1),
        ("ALE/Pong-v5", None, 1),
        ("CartPole-v1", None, 2),
    ]
    assert len({f.run for f in found}) == 3


def test_a_run_is_named_for_its_experiment_and_never_for_a_home(monkeypatch):
    put("videos/rl-video-episode-0.mp4")
    put("videos/eval-episode-0.mp4")
    assert [f.run for f in find("record_video")] == ["exp/eval", "exp"]
    assert [f.run for f in find("record_video", root="exp/videos")] == ["exp/eval", "exp"]
    monkeypatch.setenv("HOME", str(Path("exp").absolute()))
    assert [f.run for f in find("record_video", root="exp/videos")] == ["videos/eval", "videos"]


def test_clips_sorted_by_outcome_stay_one_run():
    put("success/rl-video-episode-0.mp4")
    put("failures/rl-video-episode-1.mp4")
    assert [f.run for f in find("record_video")] == ["exp", "exp"]


def test_a_results_file_imported_by_itself_brings_its_clips():
    h5, clips = maniskill_folder()
    found = LAYOUTS["maniskill"](Tree(h5.parent, [h5.with_suffix(".json")]))
    assert [(f.video, f.return_) for f in found] == [(clips[0], 3.5), (clips[1], -1)]

    listed = "videos/eval_episode_0.mp4"
    info = put("eval_info.json", {"per_episode": [{"episode_ix": 0}], "video_paths": [listed]})
    clip = put(listed)
    assert [f.video for f in LAYOUTS["lerobot"](Tree(info.parent, [info]))] == [clip]
