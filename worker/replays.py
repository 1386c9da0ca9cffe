"""Running a job that films episodes on demand."""

import os
import sys
from collections.abc import Callable

from rollreel.library.jobs import Job, Site, end_job
from rollreel.library.library import Library
from rollreel.library.replays import WORKERS_OWN_SITE
from rollreel.worker.crew import Crew
from rollreel.worker.orders import Shoot
from rollreel.worker.process import JobError, this_site
from rollreel.worker.slot import Role


def stock_role(library: Library, python: str = sys.executable) -> Role:
    """For environments that come with an installed package: any folder will do."""
    usable = python if os.access(python, os.X_OK) else sys.executable
    return Role(Site(usable, str(library.settings.home)))


def role_for(library: Library, job: Job) -> Role:
    if job.site == WORKERS_OWN_SITE:
        return Role(this_site(), job.id)
    is_stock = job.kind == "replay" and job.spec["portable"]
    return stock_role(library, job.site.python) if is_stock else Role(job.site, job.id)


def run_replays(library: Library, job: Job, crew: Crew, is_wanted: Callable[[], bool]) -> None:
    """Film the job's episodes, and end it. Raises Stopped if it is called off."""
    shoot = Shoot(job=job.id, episodes=job.spec["episodes"])
    try:
        crew.play(role_for(library, job), shoot, is_wanted)
    except JobError as error:
        end_job(library, job.id, "failed", str(error))
    else:
        end_job(library, job.id, "done")
