"""SB3's monitor.csv after other programs have saved it again."""

import os
from pathlib import Path

import pytest

from rollreel.importers.pipeline import import_path
from tests.support.foreign import imported

FIRST = '#{"t_start": 1600000000.5, "env_id": "CartPole-v1"}\n'
ROWS = "r,l,t,is_success\r\n1.25,3,2.0,True\r\n-1234.5,1200,4.5,False\r\n"
EXCEL = (
    '"#{""t_start"": 1600000000.5";" ""env_id"": ""CartPole-v1""}";;\r\n'
    "r;l;t;is_success\r\n1,25;3;2;WAHR\r\n-1.234,5;1200;4,5;FALSCH\r\n;;;\r\n"
)
FORMS = {
    "no last line end": (FIRST + ROWS).rstrip().encode(),
    "sep below": f"{FIRST}sep=,\n{ROWS}".encode(),
    "sep above": f"sep=,\n{FIRST}{ROWS}".encode(),
    "capitals": (FIRST + ROWS.upper()).encode(),
    "German Excel": EXCEL.encode("utf-8-sig"),
    "UTF-16 with tabs": (FIRST + ROWS.replace(",", "\t")).encode("utf-16"),
}


def save(content):
    Path("monitor.csv").write_bytes(content)
    os.utime("monitor.csv", (1.7e9, 1.7e9))
    return Path("monitor.csv")


@pytest.mark.parametrize("form", FORMS)
def test_every_row_arrives_and_is_known_again(library, form):
    assert import_path(save(FORMS[form])).refused == []
    assert {
        (e.env, e.return_, e.length, e.outcome, e.created_at.timestamp()) for e in imported(library)
    } == {
        ("CartPole-v1", 1.25, 3, "success", 1600000002.5),
        ("CartPole-v1", -1234.5, 1200, "failure", 1600000005),
    }
    assert import_path(save((FIRST + ROWS).encode())).imported == 0


def test_the_first_line_may_be_missing(library):
    import_path(save(ROWS.encode()))
    assert {(e.env, e.return_) for e in imported(library)} == {(None, 1.25), (None, -1234.5)}


def test_a_file_without_a_header_is_refused_with_the_cure():
    save(b"1.25,3,2.0\r\n")
    (refused,) = import_path(Path.cwd()).refused
    assert "Add the line `r,l,t`" in refused.reason


def test_a_row_of_units_is_no_episode(library):
    (refused,) = import_path(save(f"{FIRST}r,l,t\n-,-,-\n1,2,3\n".encode())).refused
    assert "Line 3" in refused.reason
    assert [e.length for e in imported(library)] == [2]


def test_a_row_that_ends_early_gives_no_number(library):
    (refused,) = import_path(save(f"{FIRST}r,l,t\r\n1,2,3\r\n500.0,50".encode())).refused
    assert "Line 4" in refused.reason
    assert "cut off" in refused.reason
    assert [e.length for e in imported(library)] == [2]
