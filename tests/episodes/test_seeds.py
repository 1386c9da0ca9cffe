import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollreel.episodes.seeds import parse_seeds
from rollreel.errors import InputError


@given(st.lists(st.tuples(st.integers(0, 2**127), st.integers(0, 5)), min_size=1))
def test_ranges_include_both_ends(ranges):
    text = ", ".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)
    assert parse_seeds(text) == [first + n for first, more in ranges for n in range(more + 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9-0", "backwards"),
        ("-1", "not a seed"),
        ("0..9", "not a seed"),
        ("1,,2", "not a seed"),
        ("", "not a seed"),
        ("0-999999999999", "more than 1,000,000"),
        (str(2**128), "128 bits"),
    ],
)
def test_mistakes_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_seeds(text)
