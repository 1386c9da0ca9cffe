"""A real worker's posters and filming ahead, beside the videos that somebody waits for."""

from pathlib import Path

import psutil
import pytest

import rollreel
from rollreel import limits
from rollreel.library.episodes import get_episode
from rollreel.library.job_reports import count_jobs
from rollreel.library.jobs import beat, get_job, list_alive, request_replays
from rollreel.library.previews import list_preview_jobs, request_previews, store_preview
from rollreel.worker.preview_job import run_preview
from tests.support.commands import started, wait_for, write
from tests.support.loops import frames
from tests.support.stock import episode, stock
from tests.worker.test_runner import run_job


def drawers(seed):
    return [int(path.name.rpartition("-")[2]) for path in Path().glob(f"drawing-{seed}-*")]


class Unhurried:
    """Plays nothing, and notes these seconds and this poster for each episode."""

    def __init__(self, library, seconds, poster):
        self.library, self.result, self.played = library, (seconds, poster), 0

    def play(self, job, batches, is_wanted):
        self.played += 1
        store_preview(self.library, batches[0].episode, "poster", *self.result)


@pytest.mark.parametrize(
    ("seconds", "poster", "played"),
    [(1, b"jpeg", 6), (limits.MAX_PREVIEW_SECONDS_AN_HOUR / 2, b"jpeg", 2), (1, None, 3)],
)
def test_a_request_ends_with_the_hours_time_or_after_three_slow_failures(
    library, seconds, poster, played
):
    beat(library, "w", 1, takes_jobs=True)
    stored = stock(library, [episode(recipe={"python": "python", "folder": "."}) for _ in range(6)])
    request_previews(library, [each.id for each in stored], "poster")
    executor = Unhurried(library, seconds, poster)
    run_preview(library, *list_preview_jobs(library), executor, lambda: True)
    assert (executor.played, list_preview_jobs(library)) == (played, [])


@pytest.mark.slow
def test_previews_survive_a_crash_give_way_and_hand_over(library):
    run_job(library, env="tests.support.odd_envs:Gated-v0", seeds="0-6", film="none")
    ids = [each.id for each in rollreel.find_episodes(sort="seed")]

    def video(seed):
        return get_episode(library, ids[seed]).video

    for name in "crash-0", "gate-2", "gate-3", "gate-4", "gate-5":
        write(name, "")
    with started("worker", "--jobs", 1):
        wait_for(lambda: any(each.takes_jobs for each in list_alive(library)))
        request_previews(library, ids[:3], "poster")
        wait_for(lambda: drawers(2))
        assert [(video(n).state, video(n).has_poster) for n in (0, 1)] == [
            ("renderable", False),
            ("renderable", True),
        ]

        # While somebody waits for a video, a poster that takes long is called off.
        request_replays(library, ids[3:4])
        (busy,) = drawers(2)
        wait_for(lambda: not psutil.pid_exists(busy))
        for name in "gate-2", "gate-3":
            Path(name).unlink()
        wait_for(lambda: video(2).has_poster and video(3).state == "ready")

        # A later request goes before the rest of an earlier one.
        request_previews(library, ids[5:], "poster")
        wait_for(lambda: drawers(5))
        request_previews(library, ids[4:5], "video")
        Path("gate-5").unlink()
        wait_for(lambda: drawers(4))
        assert not drawers(6)
        (job,) = request_replays(library, ids[4:5])
        Path("gate-4").unlink()
        wait_for(lambda: get_job(library, job.id).state == "done")
        wait_for(lambda: not list_preview_jobs(library))
    assert frames(rollreel.find_episodes(seed=4)[0]) == [(4, step) for step in range(10)]
    assert (len(drawers(0)), len(drawers(4)), count_jobs(library, "replay")) == (1, 1, 2)
    assert request_previews(library, ids, "poster") == []
