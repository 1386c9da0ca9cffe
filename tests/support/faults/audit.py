"""What must hold of a lab's library after any faults."""

from collections import Counter

from rollreel.library.episodes import find_all, get_trace, media_path
from rollreel.library.jobs import Job, get_job
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from tests.support.commands import rollreel
from tests.support.faults.lab import Lab
from tests.support.faults.players import FILM_EVERY
from tests.support.painted import decode, read_paint
from tests.support.tallies import check_tallies


def audit(lab: Lab, jobs: list[Job], children_killed: int) -> Counter:
    episodes = list(find_all(lab.library, Query()))
    counts = {job.run: job.total for job in jobs}
    for trainer in lab.trainers:
        counts[trainer.name] = int((lab.folder / f"{trainer.name}.count").read_text())
    for job in (get_job(lab.library, each.id) for each in jobs):
        assert job.state == "done", f"{job.run} is {job.state}: {job.error}"

    found = Counter((each.run, int(each.seed)) for each in episodes)
    played = Counter((run, seed) for run, count in counts.items() for seed in range(count))
    assert found == played, f"lost: {played - found}; too many: {found - played}"

    # A killed child costs the episode or the replay that it was in, and the row says so.
    casualties = [each for each in episodes if each.error or each.video.state == "failed"]
    for each in casualties:
        assert "SIGKILL" in (each.error or each.video.cause), each
    assert len(casualties) <= children_killed, casualties

    filmed_live = {job.run for job in jobs if job.spec.get("film", "all") == "all"}
    for each in (each for each in episodes if each not in casualties):
        is_due = each.run in filmed_live or (not each.job and int(each.seed) % FILM_EVERY == 0)
        assert each.video.state == "ready" or not is_due, f"the video is lost: {each}"
        _audit_episode(lab, each)

    check_tallies(lab.library)
    rollreel("check", "--grace", "0s")  # nothing is on its way in, so a young orphan is one too
    assert not list(lab.folder.glob("*/home/**/*.damaged"))
    ready = sum(each.video.state == "ready" for each in episodes)
    return Counter({"episodes": len(episodes), "videos": ready, "casualties": len(casualties)})


def _audit_episode(lab: Lab, episode: EpisodeRecord) -> None:
    seed = int(episode.seed)
    steps = 5 + seed % 7
    assert len(get_trace(lab.library, episode.id).rewards) == steps, episode
    if episode.video.state == "ready":
        frames = decode(media_path(lab.library, episode.id, "video"))
        assert list(map(read_paint, frames)) == [(seed, k) for k in range(steps + 1)], episode
