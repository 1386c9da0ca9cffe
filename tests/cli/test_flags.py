import inspect
import re

import pytest

from rollreel.cli.record import record
from rollreel.errors import InputError
from rollreel.rollout.literals import parse_value, parse_values
from rollreel.rollout.spec import KEYS
from tests.conftest import ROOT


def test_every_key_of_a_spec_is_a_flag_and_in_the_reference():
    keys = set(KEYS)
    assert set(inspect.signature(record).parameters) - keys == {"source", "jobs", "detach"}
    assert keys <= set(inspect.signature(record).parameters)
    assert keys <= set(re.findall(r"`(\w+)[`:]", (ROOT / "docs/reference.md").read_text()))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e6", 10**6),
        ("1.0", 1.0),
        ("Yes", True),
        ("None", None),
        ("'007'", "007"),
        ("(64, 64)", [64, 64]),
        ("4x4", "4x4"),
        ("nan", "nan"),
        ("print(1)", "print(1)"),
    ],
)
def test_a_value_is_read_as_it_was_meant(text, value):
    assert repr(parse_value(text)) == repr(value)


def test_values_part_at_the_outer_commas():
    assert parse_values("left, [0,1],'a,b',0.5") == ["left", [0, 1], "a,b", 0.5]
    for text in "1,,2", "[1,2", "":
        with pytest.raises(InputError, match="between commas"):
            parse_values(text)
