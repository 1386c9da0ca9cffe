"""A reviewer's place in a list, while episodes are filmed, marked and added."""

import pytest
from playwright.sync_api import expect

from rollreel.library.episodes import get_episode
from rollreel.library.review.marks import Change, mark_episodes
from tests.support.stock import episode, film_later, stock

pytestmark = pytest.mark.slow


def shown(page):
    links = page.locator("a.card").evaluate_all("cards => cards.map((each) => each.pathname)")
    return [each.removeprefix("/e/") for each in links]


def prepare_triage(page):
    page.request.put("/api/author", data={"name": "Ann"})
    page.add_init_script("localStorage.setItem('rollreel.triage', '[\"slow\"]')")


def press(page, key, place):
    page.wait_for_load_state()
    page.keyboard.press(key)
    expect(page.get_by_label("Selection")).to_contain_text(place)


def test_the_next_page_and_its_address_follow_on(open_page, page, library):
    stored = stock(library, [episode(outcome="failure") for _ in range(60)])[::-1]
    page.goto("/")
    page.locator("a.card").last.click()
    film_later(library, [stored[23], stored[30]])
    mark_episodes(library, [stored[23].id], Change(outcome="success"), "Bo")
    stock(library, [episode(outcome="failure") for _ in range(3)])
    page.reload()
    expect(page.get_by_label("Selection")).to_contain_text("24 of 60 failures")
    page.get_by_role("link", name="Gallery").click()
    page.get_by_label("Next page").first.click()
    expect(page.locator(".pager").first).to_contain_text("25–48 of 60")
    colleague = open_page()
    colleague.goto(page.url)
    assert shown(page) == shown(colleague) == [each.id for each in stored[24:48]]
    colleague.get_by_role("button", name="3 new episodes").click()
    expect(colleague.get_by_role("region", name="Failure")).to_contain_text("1–12 of 62")
    assert "as_of" not in colleague.url


def test_news_are_told_and_not_ticked_while_others_leave_the_list(page, library):
    stored = stock(library, [episode(seed=n) for n in range(4)])
    mark_episodes(library, [stored[0].id], Change(reviewed=True), "Bo")
    prepare_triage(page)
    page.goto("/?where=reviewed=false&limit=2")
    page.get_by_label("Tick unknown, seed 3").click()
    page.get_by_role("button", name="All 3 that match").click()
    mark_episodes(library, [stored[0].id], Change(reviewed=False), "Bo")
    mark_episodes(library, [stored[1].id], Change(reviewed=True), "Bo")
    expect(page.get_by_role("button", name="The list has changed")).to_be_visible()
    mark_episodes(library, [stored[0].id], Change(reviewed=True), "Bo")
    stock(library, [episode(), episode()])
    expect(page.get_by_role("button", name="2 new episodes")).to_be_visible()
    page.get_by_label("Tag to add or remove").fill("odd")
    page.keyboard.press("Enter")
    expect(page.locator(".card .tag")).to_have_count(2)
    expect(page.locator("#ticked")).to_have_text("All 3 episodes")


def test_triage_keeps_its_place_and_a_key_can_be_undone(page, library):
    first, second, _ = stock(library, [episode(), episode(), episode()])
    mark_episodes(library, [second.id], Change(add_tags=["slow"]), "Bo")
    prepare_triage(page)
    page.goto(f"/e/{first.id}?where=reviewed=false&sort=date")
    press(page, "1", "2 of 3")
    page.go_back()
    page.reload()
    expect(page.get_by_label("Selection")).to_contain_text("1 of 3")
    press(page, "j", "2 of 3")
    mark_episodes(library, [second.id], Change(reviewed=True), "Bo")
    press(page, "1", "3 of 3")
    press(page, "u", "2 of 3")
    press(page, "k", "1 of 3")
    assert get_episode(library, first.id).tags == ["slow"]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#triaged")).to_be_empty()
    marks = [(e.tags, e.reviewed_by) for e in (get_episode(library, e.id) for e in (first, second))]
    assert marks == [([], None), (["slow"], "Bo")]


def test_next_and_triage_stay_in_a_failure_mode(page, library):
    def failures(count):
        return [episode(outcome="failure", reason=["fell", "stuck"][n % 2]) for n in range(count)]

    stored = stock(library, failures(24))
    prepare_triage(page)
    page.goto("/modes?where=reviewed=false")
    page.get_by_role("link", name="Browse all 12").first.click()
    expect(page.locator("a.card")).to_have_count(12)
    mode = shown(page)
    page.locator("a.card").first.click()
    expect(page.get_by_label("Selection")).to_contain_text("1 of 12 in this mode")
    stock(library, failures(6))
    film_later(library, [each for each in stored if each.id == mode[2]])
    for at, key in enumerate("1j1", 1):
        press(page, key, f"{at + 1} of 12 in this mode")
        assert f"/e/{mode[at]}?" in page.url
    page.get_by_role("link", name="Failure mode").click()
    expect(page.get_by_role("link", name="Group them as they are now")).to_be_visible()
    assert shown(page) == mode


def test_an_empty_gallery_keeps_filling_until_someone_types(page, library):
    page.goto("/")
    for count in 1, 2:
        stock(library, [episode(return_=count)])
        expect(page.locator("a.card")).to_have_count(count)
    page.get_by_label("Return from").fill("1.5")
    page.get_by_label("Return from").blur()
    stock(library, [episode(return_=3)])
    page.get_by_role("button", name="1 new episode").click()
    expect(page.locator("a.card")).to_have_count(3)
    expect(page.get_by_label("Return from")).to_have_value("1.5")


@pytest.mark.parametrize("envs", [1, 3])
def test_a_phones_first_screen_has_a_whole_card(open_page, library, envs):
    facts = {"reason": "left the viewport", "return_": -123.4, "recipe": {"python": "python"}}
    outcomes = ["success", "failure"]
    stock(
        library, [episode(env=f"e{n % envs}", outcome=outcomes[n % 2], **facts) for n in range(6)]
    )
    page = open_page(viewport={"width": 390, "height": 844})
    page.goto("/")
    expect(page.locator("a.card").first).to_be_in_viewport(ratio=1)
    line = page.locator(".card .verdict").first
    assert line.evaluate("(it) => [it, ...it.children].every(e => e.scrollWidth <= e.clientWidth)")


def test_a_laptop_has_one_row_of_tools_and_even_cards(open_page, library):
    facts = {"return_": -161.6, "recipe": {"python": "python"}}
    reasons = {"success": "landed", "failure": "left the screen"}
    stock(library, [episode(outcome=key, reason=text, **facts) for key, text in reasons.items()])
    page = open_page(viewport={"width": 1280, "height": 800})
    page.goto("/?where=ever(step>=0)")
    expect(page.locator("a.card")).to_have_count(2)
    expect(page.locator("#film")).to_be_visible()
    for selector, size in ("a.card", "offsetHeight"), (".tools > :not(script)", "offsetTop"):
        assert len(set(page.locator(selector).evaluate_all(f"all => all.map(e => e.{size})"))) == 1
