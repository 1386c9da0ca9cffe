from pathlib import Path

import pytest

from rollreel.library.review.reports import list_reports
from tests.support.commands import PAINTED, call, stored, write
from tests.support.reporting import stock_regression


@pytest.mark.slow
def test_a_draft_films_what_it_cites(library):
    arguments = "--run", "a", "--seeds", "0-1", "--film", "none", "--success", "return<0"
    call("record", PAINTED, *arguments)
    call("report", "--run", "a", "-o", "out/a.html")
    assert Path("out/a.html").read_text("utf-8").count("data:video/mp4") == 2
    assert [each["video"]["state"] for each in stored()] == ["ready", "ready"]
    assert list_reports(library) == []


@pytest.mark.slow
def test_a_saved_draft_exports_as_a_folder_but_not_over_another_readme(library):
    stock_regression(library)
    link = call("report", "--run", "a").stdout.strip()
    call("report", link, "-o", "out")
    assert "Regression from" in Path("out/README.md").read_text("utf-8")
    assert len(list(Path("out").glob("*.gif"))) == 4
    write("README.md", "Mine")
    assert "not an exported report" in call("report", link, "-o", ".", status=1).stderr
    assert Path("README.md").read_text() == "Mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Give either"),
        (("--run", "a", "-o", "a.pdf"), "cannot be written as .pdf"),
        (("nothing", "-o", "a.html"), "There is no report"),
    ],
)
def test_mistakes_name_their_cause(library, arguments, cause):
    assert cause in call("report", *arguments, status=1).stderr
