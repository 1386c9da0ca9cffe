"""Faults in a lab at work. The seed fixes their order and pauses, but not what they interrupt."""

import contextlib
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil

from rollreel.library.jobs import Job, Site, list_alive, list_open
from rollreel.library.query import Query
from rollreel.library.stats.totals import count_outcomes
from rollreel.rollout.jobs import queue_job
from rollreel.rollout.spec import JobSpec
from tests.support.commands import PAINTED, rollreel
from tests.support.faults.audit import audit
from tests.support.faults.lab import Lab, Process, open_lab

_FAULTS_A_JOB = 4
_JOB = {"env": PAINTED, "seeds": "0-9", "policy": "tests.support.faults.players:act"}


def weather(folder: Path, seed: int, faults: int, say: Callable[[str], None] = print) -> Counter:
    """Raises an AssertionError unless the library comes through whole. Returns what happened."""
    with open_lab(folder) as lab:
        storm = Storm(lab, random.Random(seed))
        storm.rage(faults, say)
        storm.settle()
        found = audit(lab, storm.jobs, children_killed=storm.dealt["kill_child"])
        return storm.dealt + found + Counter({"restarts after an exit": lab.exits})


class Storm:
    def __init__(self, lab: Lab, chance: random.Random) -> None:
        self.lab, self.chance = lab, chance
        self.jobs: list[Job] = []
        self.dealt: Counter[str] = Counter()

    def rage(self, count: int, say: Callable[[str], None]) -> None:
        kinds = [self.kill_worker, self.kill_child, self.kill_server]
        kinds += [self.restart_postgres, self.restart_s3]
        self.lab.wait_for(self._all_trainers_have_uploaded)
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

    def settle(self) -> None:
        """No job is retried and no spool is touched, but for each trainer's `rollreel sync`."""
        lab = self.lab
        lab.stop_file.touch()
        lab.wait_for(lambda: all(each.popen.poll() is not None for each in lab.trainers))
        lab.wait_for(lab.is_serving)
        for each in lab.trainers:
            assert each.popen.returncode == 0, each.log.read_text()
            rollreel("sync", env=each.env)
        lab.wait_for(lambda: not list_open(lab.library))
        spools = [each.folder / "home/spool" for each in (lab.server, *lab.workers)]
        lab.wait_for(lambda: not any(any(spool.glob("*.bundle")) for spool in spools))

    def kill_worker(self) -> None:
        """One that is at work, if there is any."""
        pick = self.chance.random()

        def list_started() -> list[Process]:
            beating = {each.pid for each in list_alive(self.lab.library)}
            return [each for each in self.lab.workers if each.popen.pid in beating]

        started = self.lab.wait_for(list_started)
        workers = [each for each in started if _list_children([each])] or started
        self._kill_and_start(workers[int(pick * len(workers))])

    def kill_child(self) -> None:
        pick = self.chance.random()

        def kill_one() -> bool:
            if children := _list_children(self.lab.workers):
                with contextlib.suppress(psutil.NoSuchProcess):
                    children[int(pick * len(children))].kill()
                    return True
            elif not list_open(self.lab.library):
                self._queue_job()
            return False

        self.lab.wait_for(kill_one)

    def kill_server(self) -> None:
        self.lab.wait_for(self.lab.is_serving)
        self._kill_and_start(self.lab.server)

    def restart_postgres(self) -> None:
        self.lab.postgres.halt(self.chance.choice(["fast", "immediate"]))
        time.sleep(self.chance.uniform(0, 2))
        self.lab.postgres.resume()

    def restart_s3(self) -> None:
        self.lab.s3.restart()

    def _kill_and_start(self, process: Process) -> None:
        process.kill()
        process.start()

    def _queue_job(self) -> None:
        """Filmed live and filmed by replay, in turn."""
        film = "success=2,failure=2" if len(self.jobs) % 2 else "all"
        spec = JobSpec.parse(_JOB | {"run": f"job{len(self.jobs)}", "film": film})
        site = Site(sys.executable, str(self.lab.folder))
        self.jobs.append(queue_job(self.lab.library, spec, site))

    def _all_trainers_have_uploaded(self) -> bool:
        for each in self.lab.trainers:
            assert each.popen.poll() is None, each.log.read_text()
        with contextlib.suppress(LookupError, ValueError):  # there is no such run yet
            runs = (Query.of(run=each.name) for each in self.lab.trainers)
            return all(count_outcomes(self.lab.library, run).total for run in runs)
        return False


def _list_children(workers: list[Process]) -> list[psutil.Process]:
    """Those that serve a job. A worker also keeps one for replays, which has another folder."""
    found = []
    for worker in workers:
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(worker.popen.pid).children()
            found += [each for each in children if Path(each.cwd()) == worker.folder.parent]
    return found
