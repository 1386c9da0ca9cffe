import pytest

import rollreel as api
from tests.support.commands import PAINTED, rollreel, write


@pytest.mark.slow
def test_a_server_counts_only_the_edited_policy(server):
    record = "record", PAINTED, "--run", "a", "--seeds", "0-1", "--jobs", 1, "--film", "any=1"
    for action in "0", "+1":
        write("agent.py", f"def act(observation): return {action}")
        rollreel(*record, "--policy", "agent.py:act")
    found = api.find_episodes(run="a")
    assert [int(each.trace.actions[0]) for each in found] == [1, 1]
    assert len(api.find_episodes(run="a", where="replaced=true")) == 2
    # The replay ran on the uploader's machine, and the server may have no such environment.
    assert [each.was_replayed for each in found if each.views] == [False]
