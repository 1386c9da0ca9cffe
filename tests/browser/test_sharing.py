import dataclasses
import functools
import http.server
import re
import threading

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from playwright.sync_api import expect

from rollreel.library.episodes import get_episode
from tests.browser.test_accessibility import check
from tests.browser.test_player import clipboard, painted
from tests.browser.test_review import give_name
from tests.support.browser import INTRANET_HOST
from tests.support.painted import decode, read_paint, read_strip
from tests.support.server import serving
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow

# The steps that the page names until it has gone back twice.
TWO_LOOPS = """(label) => new Promise((resolve) => {
  const seen = [];
  let turns = 0;
  new MutationObserver(() => {
    if (Number(label.textContent) < seen.at(-1) && ++turns === 2) resolve(seen);
    seen.push(Number(label.textContent));
  }).observe(label, { childList: true });
  setTimeout(resolve, 30_000);
})"""


def looped_steps(page):
    return set(page.locator("#step").evaluate(TWO_LOOPS))


def choose(page, name):
    page.locator("#share > summary").click()
    page.get_by_role("button", name=name, exact=True).click()


def drag(page, start, end):
    lane = page.locator("#lane").bounding_box()
    page.mouse.move(lane["x"] + lane["width"] * start, lane["y"] + 5)
    page.mouse.down()
    page.mouse.move(lane["x"] + lane["width"] * end, lane["y"] + 5, steps=3)
    page.mouse.up()


@pytest.fixture
def stored(library):
    facts = {"seed": 7, "checkpoint": 300, "return_": -41.6, "outcome": "failure", "length": 40}
    return stock(library, [episode(run="ppo", **facts)], film=True)[0]


@pytest.fixture
def other_site(tmp_path):
    """The address of another origin, which serves the folder `site`."""
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", INTRANET_HOST])
def test_three_keystrokes_cite_a_range(page, library, host):
    facts = {"seed": 7, "checkpoint": 300, "return_": -41.6, "outcome": "failure", "length": 300}
    (stored,) = stock(library, [episode(run="ppo", **facts)], film=True, fps=10)
    library.settings = dataclasses.replace(library.settings, public_url=f"http://{host}")
    with serving(library) as address:
        root = address.replace("127.0.0.1", host)  # only now is the port known
        library.settings = dataclasses.replace(library.settings, public_url=root)
        page.goto(f"{root}/e/{stored.id}")
        assert page.evaluate("isSecureContext") == (host != INTRANET_HOST)
        expect(page.locator("#step")).not_to_have_text("0")
        page.keyboard.press("i")
        expect(page.locator("#step")).not_to_have_text(page.locator("#step").inner_text())
        page.keyboard.press("o")
        page.keyboard.press("y")
        expect(page.locator("#toasts")).to_contain_text("Copied the Markdown")
        first, last = map(int, page.locator("#unmark b").inner_text().split("–"))
        expect(page.locator("#share .icon-pin")).to_be_visible()
        page.goto("/runs")
    caption = f"Run ppo · checkpoint 300 · seed 7 · return −41.6 · failure · steps {first}–{last}"
    picture = f"{root}/api/clips/clip.gif?e={stored.id}:{first}-{last}"
    link = f"{root}/e/{stored.id}?steps={first}-{last}"
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"[![{caption}]({picture})]({link})\n\n{caption}\n"
    assert 0 < first < last < 300
    assert get_episode(library, stored.id).pinned


def test_names_stay_text_in_markdown(page, library):
    name = r"](javascript:x) <b>*a*</b> `c` \ &amp; ~~d~~ _e_ 模型"
    (stored,) = stock(library, [episode(run=name)], film=True)
    page.goto(f"/e/{stored.id}?steps=1-3")
    page.keyboard.press("y")
    blocks = MarkdownIt().enable("strikethrough").parse(clipboard(page))
    picture, caption = (block.children for block in blocks if block.children)
    assert [token.type for token in picture] == ["link_open", "image", "link_close"]
    assert [token.content for token in caption] == [f"Run {name} · unknown · steps 1–3"]


@pytest.mark.parametrize(("first", "last"), [(10, 16), (34, 40)])
def test_a_link_loops_its_range(page, library, stored, first, last):
    (other,) = stock(library, [episode(length=12)], film=True)
    for path in f"/e/{stored.id}?", f"/compare?e={stored.id}&e={other.id}&":
        page.goto(f"{path}steps={first}-{last}")
        assert looped_steps(page) <= set(range(first, last + 1))
        page.keyboard.press("c")
        assert clipboard(page).endswith(f"{path}steps={first}-{last}")
        page.keyboard.press("Space")
        assert first <= painted(page)[1] <= last


def test_dragging_marks_a_range_and_moves_its_ends(page, stored):
    page.goto(f"/e/{stored.id}?steps=9-3")
    expect(page.get_by_role("alert")).to_contain_text("run backwards")
    drag(page, 0.5, 0.25)
    expect(page.locator("#unmark b")).to_have_text("10–20")
    expect(page.get_by_role("alert")).to_have_count(0)
    drag(page, 0.5, 0.75)
    expect(page).to_have_url(re.compile("steps=10-30"))
    assert painted(page) == (7, 30)
    page.keyboard.press("x")
    expect(page).to_have_url(re.compile(r"\?step=30$"))


def test_the_menu_downloads_the_range_and_the_frame(page, stored):
    def download(name):
        with page.expect_download() as saved:
            choose(page, name)
        assert stored.id in saved.value.suggested_filename
        return saved.value.path()

    page.goto(f"/e/{stored.id}?steps=10-16&step=12")
    frames = [read_paint(frame) for frame in decode(download("MP4"))]
    assert frames == [(7, step) for step in range(10, 17)]
    with Image.open(download("GIF")) as gif:
        assert (gif.format, gif.n_frames) == ("GIF", 7)
    with Image.open(download("Frame")) as png:
        assert read_paint(np.asarray(png.convert("RGB"))) == (7, 12)
    assert read_strip(download("Strip")) == [[(7, step) for step in (10, 11, 12, 14, 15, 16)]]


def test_a_refused_download_says_why(page, stored, complaints):
    page.goto(f"/e/{stored.id}?step=0")
    page.locator("#share > summary").click()
    page.get_by_text("Download options").click()
    page.get_by_label("Keep a GIF under").fill("9999")
    page.get_by_role("button", name="GIF").click()
    expect(page.locator("#toasts")).to_contain_text("No GIF was made. A GIF's budget")
    complaints[:] = [said for said in complaints if "status of 4" not in said]


def test_a_marked_range_goes_into_a_report(page, stored):
    page.goto(f"/e/{stored.id}?step=5")
    for key in "i", "Shift+ArrowRight", "o":
        page.keyboard.press(key)
    choose(page, "Add to report")
    page.get_by_label("Title").fill("Falls")
    page.get_by_role("button", name="Add", exact=True).click()
    with page.expect_response("**/api/reports") as created:
        give_name(page)
    report = page.request.get(f"/api/reports/{created.value.json()['id']}")
    assert f"/e/{stored.id}?steps=5-15" in report.text()


def test_an_embed_plays_inside_another_site(page, stored, other_site, tmp_path):
    page.goto(f"/e/{stored.id}?steps=10-16")
    choose(page, "Embed")
    blank_icon = '<link rel="icon" href="data:,">'
    (tmp_path / "site/index.html").write_text(blank_icon + clipboard(page), encoding="utf-8")
    page.goto(other_site)
    embed = page.frame_locator("iframe")
    assert looped_steps(embed) <= set(range(10, 17))
    embed.get_by_label("Step", exact=True).fill("13")
    assert painted(embed) == (7, 13)
    with page.context.expect_page() as opened:
        embed.get_by_role("link", name="Open in rollreel").click()
    expect(opened.value.locator("#unmark b")).to_have_text("10–16")


@pytest.mark.parametrize(("scheme", "width"), [("dark", 1366), ("light", 390)])
def test_the_menu_and_the_embed_pass_axe_and_fit(open_page, stored, scheme, width):
    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 700})
    page.goto(f"/e/{stored.id}?steps=1-3&step=2")
    page.locator("#share > summary").click()
    page.get_by_text("Download options").click()
    check(page)
    page.goto(f"/embed/{stored.id}?steps=3-3")
    check(page)
