import base64
import io
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from starlette.testclient import TestClient

from rollreel import limits
from rollreel.app import create_app
from rollreel.app.reports import markup
from rollreel.app.reports.editing import ReportEditor
from rollreel.app.reports.figures import read_figures
from rollreel.app.reports.markup import make_portable
from rollreel.app.reports.rendering import render_body
from rollreel.library.episodes import get_episode
from rollreel.library.review.reports import get_report
from tests.support.painted import decode, read_paint
from tests.support.reporting import stock_regression
from tests.support.stock import episode, stock

API = "/api/reports"
ODD = "<script>x</script> [a](javascript:y) | 模型"


@pytest.fixture
def client(client):
    client.headers["Rollreel-Author"] = "first"
    return client


def create(client, text="", **fields):
    response = client.post(API, json={"title": "t", "text": text} | fields)
    assert response.status_code == 201, response.text
    return response.json()


def save(client, report, text, **headers):
    edit = {"title": "t", "text": text, "version": report["version"]}
    return client.put(f"{API}/{report['id']}", json=edit, headers=headers)


def page(client, report):
    return client.get(f"/reports/{report['id']}").text


def kinds(report):
    return [figure["kind"] for figure in report["citations"].values()]


@pytest.mark.slow
def test_each_kind_of_link_becomes_a_figure_and_pins_what_it_shows(client, library, each_database):
    good, bad = stock_regression(library)
    links = [
        f"http://localhost/e/{bad[0].id}?steps=2-5",
        f"[before and after](/compare?e={good[1].id}&e={bad[1].id}&steps=3-10)",
        "<http://127.0.0.1/?run=a&outcome=failure>",
        "/runs?run=a",
        "/diff?a=a@1&b=a@2",
        "/modes?run=a",
        f"[![picture](http://localhost/x.gif)](http://localhost/e/{good[0].id}?step=4)",
    ]
    report = create(client, "Look:\n" + "\n".join(links))
    assert kinds(report) == ["clip", "comparison", "selection", "run", "diff", "modes", "clip"]
    shown = page(client, report)
    assert shown.count("<figure") == shown.count("Live view") == 7
    assert "before and after" in shown and "Broke, 12 of 12 seeds" in shown
    for address in set(re.findall(r'(?:src|poster)="(/api[^"#]*)', shown)):
        assert client.get(address.replace("&amp;", "&")).status_code == 200, address
    assert get_episode(library, bad[0].id).pinned
    assert not get_episode(library, good[5].id).pinned


@pytest.mark.parametrize(
    "text",
    [
        "see /?run=a",
        "```\n/?run=a\n```",
        "- /?run=a",
        "https://example.com/",
        "[a](/) [b](/)",
        "/jobs",
    ],
)
def test_other_links_stay_as_they_are(client, text):
    assert create(client, text)["citations"] == {}


def test_numbers_stay_as_they_were_when_cited(client, library):
    stock(library, [episode(outcome="success")])
    report = create(client, "/?run=a")
    stock(library, [episode(outcome="failure") for _ in range(3)])
    report = save(client, report, "Earlier:\n\n/?run=a").json()
    assert "100% (" in page(client, report) and "25% (" not in page(client, report)
    client.post(f"{API}/{report['id']}/citations", json={"link": "/?run=a", "comment": "Now:"})
    assert re.search(r"100% \(.*Now:.*25% \(", page(client, report), re.DOTALL)


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("/e/{id}?steps=4-2", "run backwards"),
        ("/e/{id}?steps=2-40", "Choose within 0-5"),
        ("/e/nothing", "There is no episode"),
        ("/compare?e={id}", "2 to 9 episodes"),
        ("/?where=retrn<1", "Did you mean"),
        ("/diff?a=a&b=%00", "There is no run"),
    ],
)
def test_a_wrong_link_says_why_and_loses_no_text(client, library, link, cause):
    link = link.format(id=stock(library, [episode()])[0].id)
    report = create(client, f"My words.\n\n{link}")
    assert cause in page(client, report) and "My words." in page(client, report)
    added = client.post(f"{API}/{report['id']}/citations", json={"link": link})
    assert added.status_code == 400 and cause in added.json()["detail"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"title": " "}, "title"),
        ({"text": "a\0"}, "not text"),
        ({"text": "a" * (limits.MAX_REPORT_LENGTH + 1)}, "200,000"),
        ({"text": "\n".join(f"/?seed={n}" for n in range(101))}, "at most 100"),
        ({"text": "```", "link": "/"}, "code block"),
        ({"link": "https://example.com/"}, "is no link to"),
    ],
)
def test_bad_reports_are_refused(client, fields, cause):
    response = client.post(API, json={"title": "t"} | fields)
    assert response.status_code == 400 and cause in response.json()["detail"]
    assert client.get(API).json() == {"reports": []}


def test_a_stale_save_or_delete_is_refused_and_every_version_stays(client, each_database):
    report = create(client, "one")
    address = f"{API}/{report['id']}"
    assert save(client, report, "two", **{"Rollreel-Author": "second"}).status_code == 200
    stale = save(client, report, "three")
    assert stale.status_code == 409 and "second" in stale.json()["detail"]
    assert client.delete(address, params={"version": 1}).status_code == 409
    assert client.get(address).json()["text"] == "two"
    assert client.get(address, params={"version": 1}).json()["text"] == "one"
    assert client.get(address, params={"version": 10**30}).status_code == 404
    assert client.delete(address, params={"version": 2}).status_code == 204
    assert client.get(address).status_code == 404


def test_citations_added_at_once_all_arrive(library, each_database):
    editor = ReportEditor(library)
    id = editor.create("t", "", "first").id
    links = {f"/?seed={n}" for n in range(6)}
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda link: editor.append(id, link, "", "second"), links))
    assert set(get_report(library, id).citations) == links


def test_links_keep_the_path_prefix(library):
    (one,) = stock(library, [episode()], film=True)
    app, author = create_app(library), {"Rollreel-Author": "first"}
    client = TestClient(app, "http://localhost/team", root_path="/team", headers=author)
    report = create(client, f"http://localhost/team/e/{one.id}\n\nAll [runs](/runs).")
    assert kinds(report) == ["clip"]
    addresses = re.findall(r'(?:href|src|poster)="(/[^"]*)', page(client, report))
    assert f"/team/e/{one.id}" in addresses
    assert all(each.startswith("/team/") and "/team/team" not in each for each in addresses)


@pytest.mark.slow
def test_a_rendering_has_only_the_addresses_that_it_is_given(library):
    stock_regression(library)
    report = ReportEditor(library).create(
        "t", "/diff?a=a@1&b=a@2\n\n/runs?run=a\n\nAll [runs](/runs).", "x"
    )
    figures = read_figures(report.citations)
    body = render_body(library, report.text, figures, lambda *_: "given", lambda _: None)
    assert set(re.findall(r'(?:href|src|poster)="([^"]*)', body)) == {"given"}


def test_the_html_file_holds_exactly_the_cited_steps(client, library):
    (one,) = stock(library, [episode(seed=7, length=20)], film=True)
    report = create(client, f"/e/{one.id}?steps=6-9")
    exported = client.get(f"{API}/{report['id']}/report.html").text
    (video,) = re.findall(r"data:video/mp4;base64,([^\"]*)", exported)
    Path("cut.mp4").write_bytes(base64.b64decode(video))
    assert [read_paint(frame) for frame in decode("cut.mp4")] == [(7, k) for k in range(6, 10)]


def test_an_html_file_past_the_limit_is_refused(client, library, monkeypatch):
    report = create(client, f"/e/{stock(library, [episode()], film=True)[0].id}")
    monkeypatch.setattr(limits, "MAX_OFFLINE_REPORT_BYTES", 100)
    response = client.get(f"{API}/{report['id']}/report.html")
    assert response.status_code == 400 and "export a folder" in response.json()["detail"]


@pytest.mark.slow
def test_a_draft_exports_as_markdown_and_gifs_in_which_names_stay_text(client, library):
    stock_regression(library, ODD)
    report = create(client, ODD, title=ODD, run=ODD)
    assert kinds(report) == ["run", "diff", "why", "modes"]
    assert "<script>x" not in page(client, report)
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{API}/{report['id']}/report.zip").content))
    files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    readme = files.pop("README.md").decode()
    assert run_by(TRUSTING.render(readme)) == []
    assert set(re.findall(r"\]\(([\w-]+\.(?:gif|svg))\)", readme)) == set(files)
    assert not any(b"<script" in data for data in files.values())
    gifs = [Image.open(io.BytesIO(data)) for name, data in files.items() if name.endswith("gif")]
    assert len(gifs) == 4 and all(gif.n_frames > 1 for gif in gifs)


TRUSTING = MarkdownIt("commonmark").enable("table")
TRUSTING.validateLink = lambda _: True
PIECES = [
    *("<script>", "<img src=x onerror=y>", "<javascript:x>", "[a](javascript:x)", "[a][r]"),
    *("![a](JaVa&#115;cript:x)", "\n\n[r]: javascript:x\n\n", "[a](<javascript:x>)", "[a](\n"),
    *(
        "javascript:x)",
        "`",
        "``",
        "\n```\n",
        "\n",
        "\n\n",
        "    ",
        "\\",
        "- ",
        "> ",
        "|",
        "\n|-|\n",
    ),
]


def run_by(html):
    """The tags that a browser would run."""
    found = []

    def check(tag, attributes):
        values = dict(attributes)
        address = (values.get("href") or values.get("src") or "").lower()
        if tag == "script" or "onerror" in values or address.startswith("javascript:"):
            found.append(tag)

    parser = HTMLParser()
    parser.handle_starttag = check
    parser.feed(html)
    return found


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_html_and_script_links_stay_text_here_and_in_other_renderers(text):
    assert run_by(markup.render_html(markup.parse(text, lambda _: False), str, str)) == []
    assert run_by(TRUSTING.render(make_portable(text))) == []


def test_portable_markdown_keeps_code_and_good_links():
    text = "`a<b` [x](https://a.example/b) <https://a.example> [y](notes.md)\n\n```\n<b>\n```"
    assert make_portable(text) == text
