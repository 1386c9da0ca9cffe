"""Time and peak memory of whole commands at their usual size, and at ten times that."""

from collections.abc import Callable
from pathlib import Path

from measure import ROLLREEL, Cost, measure, scratch
from storing import write_manifest

from rollreel.library.episodes import find_all
from rollreel.library.library import Library
from rollreel.library.query import Query
from rollreel.library.stats.totals import count_outcomes
from rollreel.settings import Settings
from tests.support.commands import PAINTED
from tests.support.foreign import video

RECORD = [*ROLLREEL, "record", "--run", "a", "--policy", "random"]


def film_episode(folder: Path, steps: int) -> Cost:
    one = ["--seeds", 0, "--film", "all", "--max-steps", steps]
    return measure(*RECORD, PAINTED, "--env-arg", f"length={steps}", *one, folder=folder)


def export_clip(folder: Path, steps: int) -> Cost:
    with Library(Settings(folder / "rollreel-data")) as library:
        (episode,) = find_all(library, Query())
    assert episode.length == steps
    overlays = ["--overlay", "--signal", "reward"]
    return measure(*ROLLREEL, "clip", episode.id, *overlays, "-o", "clip.mp4", folder=folder)


def run_job(folder: Path, episodes: int) -> Cost:
    choice = ["--seeds", f"0-{episodes - 1}", "--film", "none"]
    return measure(*RECORD, "CartPole-v1", *choice, folder=folder)


def import_videos(folder: Path, videos: int) -> Cost:
    content = video(folder / "videos/0.mp4", frames=100).read_bytes()
    for index in range(1, videos):
        (folder / f"videos/{index}.mp4").write_bytes(content)
    return measure(*ROLLREEL, "import", "videos", folder=folder)


def import_rows(folder: Path, rows: int) -> Cost:
    return measure(*ROLLREEL, "import", write_manifest(folder, rows), folder=folder)


def export_rows(folder: Path, rows: int) -> Cost:
    with Library(Settings(folder / "rollreel-data")) as library:
        assert count_outcomes(library, Query()).total == rows
    return measure(*ROLLREEL, "episodes", "--format", "csv", folder=folder)


def compare(usual: int, works: dict[str, Callable[[Path, int], Cost]]) -> None:
    """Each work finds the library that the one before it left."""
    with scratch() as small, scratch() as large:
        for name, work in works.items():
            few, many = work(small, usual), work(large, 10 * usual)
            print(
                f"  {name.format(f'{usual:,}'):44}"
                f"{few.seconds:5.1f} to {many.seconds:5.1f} s "
                f"({many.seconds / few.seconds:4.1f} times), "
                f"{few.peak_megabytes:4.0f} to {many.peak_megabytes:4.0f} MB "
                f"({many.peak_megabytes / few.peak_megabytes:.2f} times)"
            )


def main(steps: int = 1000, episodes: int = 1000, videos: int = 30, rows: int = 10_000) -> None:
    compare(
        steps, {"film an episode of {} steps": film_episode, "export it with a chart": export_clip}
    )
    compare(episodes, {"run a job of {} episodes": run_job})
    compare(videos, {"import {} videos": import_videos})
    compare(rows, {"import a manifest of {} rows": import_rows, "export them as CSV": export_rows})
