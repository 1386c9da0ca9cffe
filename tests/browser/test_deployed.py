import dataclasses
import re

import pytest
from playwright.sync_api import expect

from rollreel.library.episodes import get_episode
from tests.browser.test_player import clipboard, painted
from tests.support.proxy import proxying
from tests.support.server import serving
from tests.support.stock import episode, stock

pytestmark = pytest.mark.slow


def test_seeking_in_a_video_that_is_in_s3(s3_media, page, library):
    (stored,) = stock(library, [episode(seed=3, length=600)], film=True)
    statuses = set()
    page.on("response", lambda each: ".mp4" in each.url and statuses.add(each.status))
    page.goto(f"/e/{stored.id}?step=450")
    assert painted(page) == (3, 450)
    for key, expected in ("Home", 0), ("End", 600), ("Shift+ArrowLeft", 590):
        page.keyboard.press(key)
        expect(page.locator("#step")).to_have_text(str(expected))
        assert painted(page) == (3, expected)
    assert statuses == {206}
    assert not list(library.settings.home.glob("media*"))


@pytest.mark.parametrize("strips", [True, False])
def test_behind_a_proxy_under_a_prefix(page, library, strips):
    (stored,) = stock(library, [episode(seed=3, length=300, outcome="failure")], film=True)
    with proxying("/lab/reel", strips=strips) as proxy:
        library.settings = dataclasses.replace(library.settings, public_url=proxy.url)
        with serving(library) as proxy.upstream:
            for path in "/runs/", "/jobs", "/reports", "":
                assert page.goto(proxy.url + path).ok
                assert page.url == proxy.url + path.rstrip("/")
            page.locator(".card").click()
            expect(page.locator("#step")).to_have_text(re.compile(r"\d\d"))
            page.keyboard.press("End")
            assert painted(page) == (3, 300)
            page.get_by_role("button", name="Copy link").click()
            assert clipboard(page).startswith(f"{proxy.url}/e/{stored.id}")
            expect(page.locator("#share .icon-pin")).to_be_visible()
            assert get_episode(library, stored.id).pinned
            page.goto("about:blank")
    assert proxy.strays == []
