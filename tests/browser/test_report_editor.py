import pytest
from playwright.sync_api import expect

from rollreel.app.reports.editing import ReportEditor
from rollreel.library.review.reports import get_report, list_reports
from tests.browser.test_accessibility import check
from tests.browser.test_reports import press

pytestmark = pytest.mark.slow

TEXT = "## One\n\nFirst.\n\n## Two\n\nSecond.\n\n## Three\n\nThird."


@pytest.fixture
def open_editor(open_page, complaints):
    def open_editor(name, path):
        page = open_page()
        page.request.put("/api/author", data={"name": name})
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        return page, page.get_by_label("Text", exact=True)

    yield open_editor
    complaints[:] = [said for said in complaints if "409" not in said and "ERR_FAILED" not in said]


def save_and_leave(page):
    with page.expect_navigation(url=lambda url: not url.endswith(("/edit", "/new"))):
        press(page, "Save")


def test_a_draft_found_by_back_merges_with_a_colleague_s_edit(open_editor, library):
    id = ReportEditor(library).create("t", TEXT, "first").id
    editor = f"/reports/{id}/edit"
    page, text = open_editor("one", editor)
    expect(page.locator("#preview h2")).to_have_count(3)
    text.fill(mine := TEXT.replace("First.", "First, mine."))
    page.get_by_role("link", name="Cancel").click()

    colleague, theirs = open_editor("two", editor)
    theirs.fill(TEXT.replace("Second.", "Second, theirs."))
    save_and_leave(colleague)

    page.get_by_role("link", name="Edit").click()
    expect(text).to_have_value(TEXT.replace("Second.", "Second, theirs."))
    page.go_back()
    page.go_back()
    expect(text).to_have_value(mine)
    page.reload()
    expect(text).to_have_value(mine)
    save_and_leave(page)
    assert get_report(library, id).text == mine.replace("Second.", "Second, theirs.")


def test_only_lines_that_both_changed_are_a_conflict(open_editor, library):
    reports = ReportEditor(library)
    id = reports.create("t", TEXT, "first").id
    page, text = open_editor("one", f"/reports/{id}/edit")
    text.fill(mine := TEXT.replace("First.", "Mine <b>.").replace("Third.", "Last."))
    theirs = TEXT.replace("First.", "Theirs.").replace("Second.", "2.") + "\n\nMore."
    reports.save(id, "renamed", theirs, 1, "two")
    for _ in range(2):
        press(page, "Save")
        expect(page.locator("#editor")).not_to_have_attribute("aria-busy", "true")
        shown = page.locator("#conflicts textarea")
        assert [each.input_value() for each in shown.all()] == ["Mine <b>.", "Theirs."]
    expect(text).to_have_value(mine)
    assert get_report(library, id).version == 2
    check(page)
    press(page, "Keep both")
    save_and_leave(page)
    saved = get_report(library, id)
    merged = "## One\n\nMine <b>.\n\nTheirs.\n\n## Two\n\n2.\n\n## Three\n\nLast.\n\nMore."
    assert (saved.title, saved.text) == ("renamed", merged)


def test_a_last_enter_is_no_conflict_and_two_new_rows_stay_one_table(open_editor, library):
    reports, table = ReportEditor(library), "| run |\n|---|\n"
    id = reports.create("t", f"{table}\nEnd.", "first").id
    page, text = open_editor("one", f"/reports/{id}/edit")
    text.fill(f"{table}| mine |\n\nThe end.\n")
    reports.save(id, "t", f"{table}| theirs |\n\nEnd.\n\nAdded.", 1, "two")
    press(page, "Save")
    expect(page.locator("#conflicts li")).to_have_count(1)
    press(page, "Keep both")
    expect(text).to_have_value(f"{table}| mine |\n| theirs |\n\nThe end.\n\nAdded.")


def test_typing_goes_on_through_saves_lost_answers_and_merges(open_editor, library):
    def lose_answer(route):
        route.fetch()
        route.abort()

    page, text = open_editor("one", "/reports/new")
    page.get_by_label("Title").fill("t")
    text.fill("Top.\n\na")
    page.route("**/api/reports", lose_answer, times=1)
    page.keyboard.press("Control+s")
    expect(page.locator("#editor .problem")).to_contain_text("cannot be reached")
    page.keyboard.type("b")
    page.keyboard.press("Control+s")
    expect(page.locator("#status")).to_have_text("Saved version 2.")

    [report] = list_reports(library)
    ReportEditor(library).save(report.id, "t", "A longer top.\n\nab", 2, "two")
    page.keyboard.type("c")
    page.keyboard.press("Control+s")
    expect(page.locator("#status")).to_have_text("Merged with the changes of two. Saved version 4.")

    held = []
    page.route("**/api/reports/*", lambda route: held.append(route), times=1)
    page.keyboard.type("d")
    with page.expect_request("**/api/reports/*"):
        page.keyboard.press("Control+Enter")
    page.keyboard.type("e")
    held[0].continue_()
    expect(page.locator("#status")).to_have_text("Saved version 5. Unsaved changes.")
    save_and_leave(page)
    assert get_report(library, report.id).text == "A longer top.\n\nabcde"
