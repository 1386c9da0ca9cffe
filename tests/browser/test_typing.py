"""What a reviewer is writing stays theirs, and is stored once."""

import pytest
from playwright.sync_api import expect

from rollreel.core.bundle import BundleWriter
from rollreel.library.episodes import get_episode
from rollreel.library.ingest import store_spool
from rollreel.library.review.marks import Change, mark_episodes
from rollreel.library.review.notes import add_note, delete_note, edit_note, list_notes
from tests.browser.test_player import painted
from tests.browser.test_review import give_name
from tests.support.stock import episode, painted_footage, stock

pytestmark = pytest.mark.slow


@pytest.fixture
def named(page):
    page.request.put("/api/author", data={"name": "ann"})
    return page


def film(library, stored):
    with library.spool.workspace() as workspace:
        bundle = BundleWriter(workspace.new_bundle_path())
        bundle.append(*painted_footage(stored, workspace.new_path(".mp4")))
        bundle.close()
    store_spool(library)


def lose_next_answer(page, address):
    page.route(address, lambda route: (route.fetch(), route.abort()), times=1)


@pytest.mark.parametrize("box", ["Note", "Add a tag", "Edited text", "Your name"])
def test_only_the_video_changes_when_it_arrives(page, library, box):
    (stored,) = stock(library, [episode(seed=2, length=20)])
    add_note(library, stored.id, "old", "bob")
    page.goto(f"/e/{stored.id}?step=7")
    expect(page.locator("#notes p")).to_have_text("old")
    if button := {"Edited text": "Edit", "Your name": "Star"}.get(box):
        page.get_by_role("button", name=button, exact=True).click()
    field = page.get_by_label(box, exact=True)
    field.fill("it ")
    film(library, stored)
    assert painted(page) == (2, 7)
    page.keyboard.type("starts")
    expect(field).to_have_value("it starts")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Star", exact=True).click()
    give_name(page)
    expect(page.locator("#star")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#note-marks")).to_have_count(1)
    with page.expect_download():
        page.keyboard.press("d")


def test_other_peoples_changes_leave_the_focus_and_the_edit(named, library, complaints):
    page, (stored,) = named, stock(library, [episode(length=40, outcome="success")])
    gone, mine = (add_note(library, stored.id, f"at {at}", "bob", at) for at in (5, 20))
    page.goto(f"/e/{stored.id}")
    page.locator(f"#note-{mine.id}").get_by_role("button", name="Edit").focus()
    delete_note(library, gone.id, 1)
    for at in 1, 2:
        add_note(library, stored.id, f"at {at}", "bob", at)
    mark_episodes(library, [stored.id], Change(outcome="failure", reason="tipped"), "bob")
    expect(page.locator("h1")).to_contain_text("tipped")
    expect(page.locator("#facts")).to_contain_text("bob")
    expect(page.locator("#notes p")).to_have_text(["at 1", "at 2", "at 20"])

    page.keyboard.press("Enter")
    expect(page.get_by_label("Edited text")).to_have_value("at 20")
    page.get_by_label("Last step").fill("30")
    edit_note(library, mine.id, "theirs", 1, "bob")
    expect(page.locator("#notes p").last).to_have_text("theirs")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#editing blockquote")).to_have_text("theirs")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notes li").last).to_contain_text("steps 20–30")
    complaints[:] = [said for said in complaints if "status of 409" not in said]


def test_text_is_never_a_shortcut(named, library):
    page, (stored,) = named, stock(library, [episode()], film=True)
    page.goto(f"/e/{stored.id}?step=2")
    page.keyboard.press("f")
    expect(page.locator(":fullscreen")).to_have_count(1)
    page.keyboard.type("nstars")
    expect(page.locator("#review")).to_have_css("opacity", "1")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#notes p")).to_have_text("stars")
    page.keyboard.type("trust\n")
    expect(page.locator("#marks .tag")).to_have_text("rust")
    page.evaluate("document.exitFullscreen()")

    page.get_by_text("Correct the outcome").click()
    page.get_by_label("True outcome").focus()
    page.keyboard.type("s")
    expect(page.get_by_label("True outcome")).to_have_value("success")
    page.get_by_label("Why").evaluate("box => { box.oninput = () => box.blur(); box.focus() }")
    page.keyboard.type("as")
    page.keyboard.press("Escape")
    page.keyboard.press("r")  # marks go in turn, so a star would be there before it
    expect(page.locator("#reviewed")).to_contain_text("ann")
    assert not get_episode(library, stored.id).starred


def test_a_write_whose_answer_is_lost_happens_once(named, library, complaints):
    page, (stored,) = named, stock(library, [episode()])
    page.goto(f"/e/{stored.id}")
    page.get_by_label("Note", exact=True).fill("once")
    lose_next_answer(page, "**/notes")
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.reload()
    expect(page.locator("#notes p")).to_have_text("once")
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_label("Note", exact=True)).to_have_value("")

    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Edited text").fill("edited")
    lose_next_answer(page, "**/api/notes/*")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#editing")).to_be_hidden()
    assert [(note.text, note.version) for note in list_notes(library, stored.id)] == [("edited", 2)]
    complaints[:] = [said for said in complaints if "ERR_FAILED" not in said]
