"""Children that a command starts before its pool exists."""

import psutil
import pytest

from rollreel.rollout.spec import JobSpec
from rollreel.worker.launching import head_start
from rollreel.worker.runner import JobRunner
from tests.support.commands import PAINTED

pytestmark = pytest.mark.slow


def children(library):
    living = (c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE)
    return {child.pid for child in living if str(library.settings.home) in child.cmdline()}


def test_a_pool_takes_its_child_over_and_the_spare_one_is_ended(library):
    with head_start(library.settings.home, 2):
        early = children(library)
        assert len(early) == 2
        with JobRunner(library, 1) as runner:
            job = runner.record(JobSpec.parse({"env": PAINTED, "run": "a", "film": "none"}))
            assert (job.state, children(library)) == ("done", early)
        assert len(children(library)) == 1
    assert not children(library)
