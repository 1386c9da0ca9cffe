from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollreel.analysis.rates import Counts
from rollreel.errors import InputError
from rollreel.library.episodes import count_before, find_all, find_page
from rollreel.library.query import Query
from rollreel.library.stats.facets import count_returns
from rollreel.library.stats.run_lists import list_runs
from rollreel.library.stats.totals import count_groups, count_outcomes
from tests.support.stock import episode, stock

pytestmark = pytest.mark.usefixtures("each_database")


def noon(day):
    return datetime(2026, 12, day, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def seeds_of(library):
    stock(
        library,
        [
            episode(seed=0, return_=250, outcome="success", reason="landed", created_at=noon(1),
                    checkpoint=600_000, metrics={"fuel": 0.7}, params={"wind": "west"}),
            episode(seed=9, return_=-41.5, outcome="failure", reason="left, fast",
                    created_at=noon(2), metrics={"fuel": 0.2, "length": 7}, tags=("odd",)),
            episode(seed=10, return_=100, outcome="failure", reason="crashed", length=50,
                    created_at=noon(3), run="b"),
            episode(seed=2**127, return_=None, env="Other-v0", created_at=noon(4)),
            episode(seed=None, return_=3, created_at=noon(5), ended="interrupted"),
        ],
    )  # fmt: skip

    def seeds(**filters):
        found = find_all(library, Query.of(**{"sort": "date"} | filters))
        return [each.seed and int(each.seed) for each in found]

    return seeds


def test_filters(seeds_of):
    assert seeds_of(run="b") == [10]
    assert seeds_of(run=["a", "b"], outcome="Failure") == [9, 10]
    assert seeds_of(env="Other-v0") == seeds_of(seed=2**127) == [2**127]
    assert seeds_of(seed=0) == seeds_of(checkpoint="600k") == [0]
    assert seeds_of(seed=2**127 + 1) == []
    assert seeds_of(tag="odd") == seeds_of(where="tag=odd") == [9]
    assert seeds_of(where="return<100") == [9, None]
    assert seeds_of(where="return <= 100, length ≥ 50") == [10]
    assert seeds_of(where="seed>9") == [10, 2**127]
    assert seeds_of(where="seed=null") == seeds_of(where="ended=interrupted") == [None]
    assert seeds_of(where='reason="left, fast"') == [9]
    assert seeds_of(where="reason!=landed") == [9, 10, 2**127, None]
    assert seeds_of(where="fuel>0.5") == seeds_of(where="wind=west") == [0]
    assert seeds_of(where="fuel!=null") == [0, 9]
    assert seeds_of(where="metrics.length=7") == [9]
    assert seeds_of(where="date=2026-12-02") == [9]
    assert seeds_of(where=["date>2026-12-01", "date<=2026-12-03"]) == [9, 10]
    assert seeds_of(where="date>=2026-12-05T13:00+02:00") == [None]
    assert seeds_of(run="'; DROP TABLE episodes; --") == []


def test_seeds_sort_as_numbers_and_missing_values_come_last(seeds_of):
    assert seeds_of(sort="seed") == [0, 9, 10, 2**127, None]
    assert seeds_of(sort="-seed") == [2**127, 10, 9, 0, None]
    assert seeds_of(sort="return") == [9, None, 10, 0, 2**127]
    assert seeds_of(sort="-return") == [0, 10, None, 9, 2**127]
    assert seeds_of(sort="fuel")[:2] == [9, 0]


def test_mistakes_name_their_cause(seeds_of):
    for filters, message in [
        ({"where": "retrun<1"}, "Did you mean 'return'"),
        ({"where": "fule<1"}, "Did you mean 'fuel'"),
        ({"sort": "-lenght"}, "Did you mean 'length'"),
        ({"where": "return<"}, "Cannot read .* At character 8: return<"),
        ({"where": "return<lots"}, "must be a number"),
        ({"where": "return<nan"}, "must be a number"),
        ({"where": "reason<a"}, "only with = and !="),
        ({"where": "date>yesterday"}, "2026-12-25"),
        ({"outcome": "failed"}, "Did you mean 'failure'"),
        ({"seed": "-1"}, "whole number"),
        ({"limit": 1001}, "up to 1,000"),
        ({"runn": "a"}, "Did you mean 'run'"),
        ({"group": "colour"}, "Cannot group by"),
        ({"cursor": "zzz"}, "is no episode"),
        ({"run": "a\0"}, "not text"),
    ]:
        with pytest.raises(InputError, match=message):
            seeds_of(**filters)


@pytest.mark.slow
def test_any_filter_selects_or_is_refused_and_survives_its_url(library, seeds_of):
    fields = st.sampled_from(["return", "seed", "date", "checkpoint", "run", "tag", "fuel", "wind"])
    numbers = st.integers().map(str) | st.floats().map(str) | st.datetimes().map(str)
    operators = st.sampled_from(["<", "=", "!=", ">="])
    conditions = st.tuples(fields, operators, numbers | st.text(max_size=12)).map("".join)

    @given(conditions | st.text(max_size=30))
    def check(where):
        try:
            query = Query.of(where=where)
            total = count_outcomes(library, query).total
        except InputError:
            return
        assert Query.parse(parse_qsl(str(query))) == query
        assert total == len(find_page(library, query).episodes)

    check()


def test_pages_cover_a_selection_once_in_both_directions(library):
    values = [None if n % 4 == 0 else n % 3 for n in range(17)]
    stock(library, [episode(return_=value, metrics={"fuel": value}) for value in values])
    for sort in "return", "-return", "-date", "fuel", "-run":
        query = Query(sort=sort, limit=3)
        order = [each.id for each in find_all(library, query)]
        assert len(set(order)) == 17
        for at, cursor in enumerate(order):
            after = find_page(library, query.replace(cursor=cursor))
            before = find_page(library, query.replace(cursor=cursor), backwards=True)
            assert [each.id for each in after.episodes] == order[at + 1 : at + 4]
            assert after.next == (order[at + 3] if at + 4 < 17 else None)
            assert [each.id for each in before.episodes] == order[:at][::-1][:3]
            assert count_before(library, query, cursor) == at


def test_totals(library, seeds_of):
    def groups(field):
        return [
            (group.value, group.counts.total) for group in count_groups(library, Query(), field)
        ]

    assert count_outcomes(library, Query()) == Counts(1, 2, 2)
    assert groups("outcome") == [("success", 1), ("failure", 2), ("unknown", 2)]
    assert groups("run") == [("a", 4), ("b", 1)]
    assert groups("checkpoint") == [(600_000, 1), (None, 4)]
    assert groups("tag") == [("odd", 1)]
    assert [seed for seed, _ in groups("seed")] == ["0", "9", "10", str(2**127), None]
    a, b = list_runs(library)
    assert (a.name, a.counts, a.envs) == ("a", Counts(1, 1, 2), ["Other-v0", "Painted-v0"])
    assert (a.result.returns, b.result.returns.mean) == (None, 100)


@pytest.mark.parametrize(
    "returns", [[0.1, 0.3, 0.7, 0.30000000000000004, 0.29999999999999993], [500], [-1e9, 3, 1e30]]
)
def test_each_bin_counts_what_its_filter_finds(library, returns):
    stock(library, [episode(return_=value) for value in [*returns, None]])
    bins = count_returns(library, Query(), len(returns) + 1).bins["Painted-v0"]
    assert sum(each.counts.total for each in bins) == len(returns)
    for each in bins:
        within = Query.of(where=[f"return>={each.low}", f"return<{each.high}"])
        assert count_outcomes(library, within) == each.counts
