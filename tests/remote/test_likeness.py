import pytest

import rollreel
from tests.support.commands import call
from tests.support.stumbles import store_walks

pytestmark = pytest.mark.slow


def test_a_server_sorts_by_likeness(server):
    faulty = store_walks(server, 10, True)
    store_walks(server, 20, False)
    found = rollreel.find_episodes(like=faulty[0], limit=6)
    assert found[0].id == faulty[0]
    assert {each.id for each in found} < set(faulty)
    printed = call("episodes", "--like", faulty[0], "--limit", "6", "--format", "csv").stdout
    assert [line.partition(",")[0] for line in printed.splitlines()[1:]] == [e.id for e in found]
