"""Faults in a busy deployment. The seed fixes their order and pauses, not what they interrupt."""

import contextlib
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil

from rollreel.library.episodes import find_all, get_trace, media_path
from rollreel.library.jobs import Job, Runtime, get_job, list_alive, list_open, sign_off
from rollreel.library.query import Query
from rollreel.library.records import EpisodeRecord
from rollreel.library.stats.totals import count_outcomes
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from tests.support.commands import PAINTED, call, rollreel
from tests.support.faults.deployment import Deployment, Process
from tests.support.faults.trainer import FILM_EVERY
from tests.support.painted import decode, read_paint
from tests.support.tallies import check_tallies

_FAULTS_A_JOB = 4
_JOB = {"env": PAINTED, "seeds": "0-9", "policy": "tests.support.faults.trainer:act"}


def run_storm(
    folder: Path, seed: int, faults: int, say: Callable[[str], None] = print, *, hurry: bool = False
) -> Counter:
    """Raises an AssertionError unless the library comes through whole. Returns what happened.

    With `hurry`, the heartbeats of killed workers expire as soon as the faults are over.
    """
    with contextlib.ExitStack() as stack:
        deployment = Deployment(folder, stack)
        storm = Storm(deployment, random.Random(seed))
        storm.deal(faults, say)
        if hurry:
            storm.expire_dead_workers()
        storm.settle()
        found = audit(deployment, storm.jobs, children_killed=storm.dealt["kill_child"])
        return storm.dealt + found + Counter({"restarts after an exit": deployment.exits})


class Storm:
    def __init__(self, deployment: Deployment, chance: random.Random) -> None:
        self.deployment, self.chance = deployment, chance
        self.jobs: list[Job] = []
        self.dealt: Counter[str] = Counter()

    def deal(self, count: int, say: Callable[[str], None]) -> None:
        kinds = [self.kill_worker, self.kill_child, self.kill_server]
        kinds += [self.restart_postgres, self.restart_s3]
        self.deployment.wait_for(self._all_trainers_have_uploaded)
        for number in range(count):
            if number % len(kinds) == 0:
                self.chance.shuffle(kinds)
            if number % _FAULTS_A_JOB == 0:
                self._queue_job()
            time.sleep(self.chance.uniform(0.1, 1.5))
            fault = kinds[number % len(kinds)]
            say(f"fault {number + 1} of {count}: {fault.__name__}")
            fault()
            self.dealt[fault.__name__] += 1

    def expire_dead_workers(self) -> None:
        pids = {each.popen.pid for each in self.deployment.workers}
        for each in list_alive(self.deployment.library):
            if each.pid not in pids:
                sign_off(self.deployment.library, each.id)

    def settle(self) -> None:
        """No job is retried and no spool is touched, but for each trainer's `rollreel sync`."""
        deployment = self.deployment
        deployment.stop_file.touch()
        deployment.wait_for(
            lambda: all(each.popen.poll() is not None for each in deployment.trainers)
        )
        deployment.wait_for(deployment.is_serving)
        for each in deployment.trainers:
            assert each.popen.returncode == 0, each.log.read_text()
            rollreel("sync", env=each.env)
        deployment.wait_for(lambda: not list_open(deployment.library))
        spools = [each.folder / "home/spool" for each in (deployment.server, *deployment.workers)]
        deployment.wait_for(lambda: not any(any(spool.glob("*.bundle")) for spool in spools))

    def kill_worker(self) -> None:
        """One that is at work, if there is any."""
        pick = self.chance.random()

        def list_started() -> list[Process]:
            beating = {each.pid for each in list_alive(self.deployment.library)}
            return [each for each in self.deployment.workers if each.popen.pid in beating]

        started = self.deployment.wait_for(list_started)
        workers = [each for each in started if _list_children([each])] or started
        self._kill_and_start(workers[int(pick * len(workers))])

    def kill_child(self) -> None:
        pick = self.chance.random()

        def kill_one() -> bool:
            if children := _list_children(self.deployment.workers):
                with contextlib.suppress(psutil.NoSuchProcess):
                    children[int(pick * len(children))].kill()
                    return True
            elif not list_open(self.deployment.library):
                self._queue_job()
            return False

        self.deployment.wait_for(kill_one)

    def kill_server(self) -> None:
        self.deployment.wait_for(self.deployment.is_serving)
        self._kill_and_start(self.deployment.server)

    def restart_postgres(self) -> None:
        self.deployment.postgres.halt(self.chance.choice(["fast", "immediate"]))
        time.sleep(self.chance.uniform(0, 2))
        self.deployment.postgres.resume()

    def restart_s3(self) -> None:
        self.deployment.s3.restart()

    def _kill_and_start(self, process: Process) -> None:
        process.kill()
        process.start()

    def _queue_job(self) -> None:
        """Filmed live and filmed by replay, in turn."""
        film = "success=2,failure=2" if len(self.jobs) % 2 else "all"
        spec = JobSpec.parse(_JOB | {"run": f"job{len(self.jobs)}", "film": film})
        runtime = Runtime(sys.executable, str(self.deployment.folder))
        self.jobs.append(queue_job(self.deployment.library, spec, runtime))

    def _all_trainers_have_uploaded(self) -> bool:
        for each in self.deployment.trainers:
            assert each.popen.poll() is None, each.log.read_text()
        with contextlib.suppress(LookupError, ValueError):  # there is no such run yet
            runs = (Query.of(run=each.name) for each in self.deployment.trainers)
            return all(count_outcomes(self.deployment.library, run).total for run in runs)
        return False


def _list_children(workers: list[Process]) -> list[psutil.Process]:
    """Those that serve a job. A worker also keeps one for replays, which has another folder."""
    found = []
    for worker in workers:
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(worker.popen.pid).children()
            found += [each for each in children if Path(each.cwd()) == worker.folder.parent]
    return found


def audit(deployment: Deployment, jobs: list[Job], children_killed: int) -> Counter:
    """What must hold of the library after any faults."""
    episodes = list(find_all(deployment.library, Query()))
    counts = {job.run: job.total for job in jobs}
    for trainer in deployment.trainers:
        counts[trainer.name] = int((deployment.folder / f"{trainer.name}.count").read_text())
    for job in (get_job(deployment.library, each.id) for each in jobs):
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
        _audit_episode(deployment, each)

    check_tallies(deployment.library)
    call("check", "--grace", "0s")  # nothing is on its way in, so a young orphan is one too
    assert not list(deployment.folder.glob("*/home/**/*.damaged"))
    ready = sum(each.video.state == "ready" for each in episodes)
    return Counter({"episodes": len(episodes), "videos": ready, "casualties": len(casualties)})


def _audit_episode(deployment: Deployment, episode: EpisodeRecord) -> None:
    seed = int(episode.seed)
    steps = 5 + seed % 7
    assert len(get_trace(deployment.library, episode.id).rewards) == steps, episode
    if episode.video.state == "ready":
        frames = decode(media_path(deployment.library, episode.id, "video"))
        assert list(map(read_paint, frames)) == [(seed, k) for k in range(steps + 1)], episode
