import pytest

import rollreel
from rollreel.library.judging.judgements import list_judgements
from rollreel.library.runs import get_run_id
from tests.support.commands import call, stored
from tests.support.judged import stock_tilted


@pytest.mark.slow
def test_expressions_values_and_undoing_go_through_a_server(server):
    ids = stock_tilted(server)
    recorded = stored()
    call("judge", "--success", "return<2", "--dry-run")
    assert "expressions only" in call("judge", "--success", "rules.py:judge", status=1).stderr
    assert stored() == recorded
    assert "20% (6% to 51%)" in call("judge", "--run", "a", "--success", "return<2").stdout
    call("judge", "--where", "ever(angle < -0.85)", "--metric", "tilt=min(angle)")
    assert rollreel.add_metric("score", {ids[9]: True, ids[8]: float("inf")}) == 1
    assert [each["outcome"] for each in stored()] == ["success"] * 2 + ["failure"] * 8
    assert [each["metrics"] for each in stored()[8:]] == [{}, {"tilt": -0.9, "score": 1}]
    for _ in range(3):
        call("judge", "--undo")
    assert stored() == recorded
    history = list_judgements(server, get_run_id(server, "a"))
    assert [(each.author, each.undone_by) for each in history] == [("trainer", "trainer")] * 3
