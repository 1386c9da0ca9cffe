import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollreel import limits
from rollreel.core.parsing import parse_seeds
from rollreel.errors import InputError


@given(st.lists(st.tuples(st.integers(0, 2**127), st.integers(0, 5)), min_size=1))
def test_ranges_include_both_ends(ranges):
    text = ", ".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)
    assert parse_seeds(text) == [first + n for first, more in ranges for n in range(more + 1)]


WORDS = ["0", "7", "999", "-", ",", " ", "–", "_", "1e3", "²", "٣", "\0", "9" * 5000, str(2**128)]


@given(st.text(max_size=8) | st.lists(st.sampled_from(WORDS), max_size=4).map("".join))
def test_any_text_gives_seeds_or_an_input_error(text):
    try:
        seeds = parse_seeds(text)
    except InputError:
        return
    assert seeds and all(0 <= seed <= limits.MAX_SEED for seed in seeds)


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
