import re
import threading

import pytest
from playwright.sync_api import expect

from rollreel.worker.service import Worker
from tests.worker.test_takeovers import record_two_checkpoints

pytestmark = pytest.mark.slow


@pytest.fixture
def worker(library):
    stop = threading.Event()
    thread = threading.Thread(target=Worker(library, 1, stop).run)
    yield thread
    stop.set()
    thread.join()


def test_a_rescue_marks_the_timeline_and_a_branch_opens_beside_its_parent(page, worker):
    parent = record_two_checkpoints()
    page.goto(f"/e/{parent}?step=7&with=a@200#why")
    policy = page.get_by_label("Policy that takes over")
    expect(policy).to_have_value("a@200")
    policy.select_option("a@100")
    page.get_by_role("button", name="Find the point of no return").click()
    expect(page.locator("#takeovers")).to_contain_text("No worker is running")
    worker.start()
    expect(page.locator(".rescue")).to_contain_text("a@100 last saves it from step")
    found = page.request.get(f"/api/episodes/{parent}/takeovers").json()["rescues"][0]
    for kind in "rescued", "lost":
        expect(page.locator(f"#tries .{kind}")).to_have_count(len(found[kind]))
    turning_point = page.get_by_role("link", name="Last rescue beside first loss")
    expect(turning_point).to_have_attribute("href", re.compile("&e=".join(found["branches"])))

    page.get_by_role("button", name="Take over from here").click()
    page.wait_for_url(f"**/compare?e={parent}&e=*&step=7")
    expect(page.locator("figcaption").last).to_contain_text("branch: a@100 from step 7")
    expect(page.locator("video")).to_have_count(2)
