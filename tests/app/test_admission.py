import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollreel.app.admission import admitted
from rollreel.errors import NotFoundError
from rollreel.library import step_cache
from rollreel.library.episodes import get_episode, take_snapshot
from rollreel.library.matches import prepare_search
from rollreel.library.query import Query
from rollreel.library.stats.totals import count_outcomes
from tests.support.stock import episode, stock


def test_a_page_sees_one_state_while_others_write(each_database, library):
    def count(*runs):
        return count_outcomes(library, Query(run=runs)).total

    stock(library, [episode(run="a")])
    with ThreadPoolExecutor(1) as other, admitted(library):
        before = take_snapshot(library)
        assert (count("a"), count("b")) == (1, 0)
        other.submit(stock, library, [episode(run="a"), episode(run="b")]).result()
        assert (count(), count("a"), count("b")) == (1, 1, 0)
        assert other.submit(count).result() == 3
    assert (count(), count("a"), count("b")) == (3, 2, 1)
    with admitted(library):
        assert count("b") == 1
        assert take_snapshot(library) != before


def test_a_page_of_an_earlier_state_hides_no_steps_from_later_searches(
    each_database, library, monkeypatch
):
    def search(run):
        return Query.of(run=run, where="ever(action = 1)")

    monkeypatch.setattr(step_cache, "_BLOCK", 2)
    stock(library, [episode(run="a"), episode(run="a")])
    with ThreadPoolExecutor(1) as other, admitted(library):
        take_snapshot(library)
        other.submit(stock, library, [episode(run="b")]).result()  # into the second block of a
        assert other.submit(prepare_search, library, search("a"), 0).result() == (1, 3)
        assert count_outcomes(library, search("a")).total == 2
    assert count_outcomes(library, search("b")).total == 1


def test_pages_that_fail_or_never_end_keep_nobody_out(client, library):
    stock(library, [episode()])
    for _ in range(3):
        with pytest.raises(NotFoundError), admitted(library):
            get_episode(library, "nothing")
    all_in, end = threading.Barrier(4, timeout=60), threading.Event()

    def stall():
        with admitted(library):
            all_in.wait()
            end.wait()

    with ThreadPoolExecutor(3) as pool, contextlib.ExitStack() as stack:
        stack.callback(end.set)
        for _ in range(3):
            pool.submit(stall)
        all_in.wait()
        assert client.get("/api/episodes").json()["total"] == 1
