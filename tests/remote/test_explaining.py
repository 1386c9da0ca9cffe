import json

import pytest

from tests.support.commands import call
from tests.support.planted import started
from tests.support.traced import store


@pytest.mark.slow
def test_why_asks_the_server(server):
    for run, bound in ("a", 40), ("b", 25):
        store(server, [started([n, 0], n < bound, run=run, seed=n) for n in range(40)])
    (finding,) = json.loads(call("why", "a", "b", "--format", "json").stdout)["fails_when"]
    assert finding["where"] == ["start(x)>24.5", "run=b"]
    assert "This is new: before, 0% of 15 failed there." in call("why", "a", "b").stdout
