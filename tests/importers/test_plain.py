import shutil
from pathlib import Path

import pytest

from rollreel.errors import InputError
from rollreel.importers.findings import Found
from rollreel.importers.patterns import Pattern
from rollreel.importers.pipeline import import_path
from tests.support.foreign import imported, video


def filled(pattern, name, **fields):
    return Pattern(pattern).fill(Found(source=Path(name), video=Path(name), **fields))


def test_folders_give_the_outcome_and_the_pattern_the_rest(library):
    video("ppo/videos/success/seed1_ret200.mp4", 1)
    video("ppo/videos/Failures/seed3_ret-12.5.MP4", 3, output="-f mp4")
    video("ppo/videos/success_rate_sweep/other.mp4", 4)
    video("ppo/videos/failed/rl-video-episode-0.mp4", 5)
    summary = import_path(Path("ppo/videos"), pattern="seed{seed}_ret{return}")
    facts = [(e.run, e.seed, e.return_, e.outcome) for e in imported(library)]
    assert facts[:2] == [("ppo", "1", 200, "success"), ("ppo", "3", -12.5, "failure")]
    assert sorted(outcome for *_, outcome in facts[2:]) == ["failure", "unknown"]
    assert summary.unmatched == 2


def test_a_pattern_reads_folders_parameters_and_flags():
    found = filled("{run}/*_wind{wind}_{success}.mp4", "/a/sac/ep_x_wind1.5_True.mp4")
    assert (found.run, found.params, found.outcome) == ("sac", {"wind": 1.5}, "success")


def test_a_pattern_leaves_what_the_source_says():
    found = filled("s{seed}_r{reward}", "s3_r1e3.gif", seed=0)
    assert (found.seed, found.return_) == (0, 1000)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "no field"),
        (r"seed(\d+)", "no field"),
        ("seed{seed", "brace"),
        ("{}", "not the name"),
        ("{seed}_{Seed}", "twice"),
        ("*a" * 7 + "{seed}", "at most"),
    ],
)
def test_a_bad_pattern_names_its_fault(pattern, cause):
    with pytest.raises(InputError, match=cause):
        Pattern(pattern)


def test_a_number_too_large_to_store_refuses_only_its_video(library):
    shutil.copy(video("old/1.mp4"), f"old/{10**30}.mp4")
    summary = import_path(Path("old"), pattern="{checkpoint}")
    assert [each.checkpoint for each in imported(library)] == [1]
    assert "The checkpoint must be" in summary.refused[0].reason
