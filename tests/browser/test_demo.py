import contextlib
import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.commands import started
from tests.support.moving import check_that_a_backup_moves

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def finished_demo():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started("demo", "--port", 0, "--no-browser", **pipes) as demo:
        address = demo.stdout.readline().strip()
        next(line for line in demo.stderr if "The demo is complete" in line)
        yield address


@pytest.mark.timeout(1500)  # the whole demo, beside other tests
def test_the_demo_fills_the_gallery_once_and_answers_each_question_in_three_clicks(
    page, postgres, s3, monkeypatch
):
    # Or the library would go on changing while it is compared with its backup.
    monkeypatch.setenv("ROLLREEL_PREVIEWS", "off")
    with finished_demo() as address:
        first = httpx.get(f"{address}/api/episodes?limit=1000").json()
    assert min(first["counts"]["success"], first["counts"]["failure"]) > 10
    assert {each["env"] for each in first["episodes"]} == {"CartPole-v1", "LunarLander-v3"}
    with finished_demo() as address:
        assert httpx.get(f"{address}/api/episodes").json()["total"] == first["total"]
        for question in QUESTIONS:
            page.goto(address)
            question(page, first["episodes"])
        page.close()
        # Here, since a demo takes long to fill.
        check_that_a_backup_moves(address, postgres, s3)


def click(page, *names):
    for name in names:
        page.get_by_role("link", name=name).first.click()


def failures_under_a_return(page, episodes):
    page.keyboard.press("/")
    page.keyboard.type("outcome = failure, return < 0\n")
    wanted = sum(each["outcome"] == "failure" and each["return"] < 0 for each in episodes)
    expect(page.get_by_role("link", name=f"All {wanted}")).to_be_visible()


def one_seed_through_training(page, _):
    click(page, "Runs", "cartpole-cem")
    page.get_by_title("Seed 1", exact=True).click()
    expect(page.locator(".members video")).to_have_count(4)


def the_better_setting(page, _):
    click(page, "Runs")
    page.get_by_text("Group by").click()
    page.locator(".popup").get_by_role("link", name="elites").click()
    click(page, "Compare groups")
    expect(page.locator(".verdict")).to_contain_text("The run is the unit: 4 against 4")


def the_seeds_that_broke(page, episodes):
    episodes = [each for each in episodes if each["run"] == "cartpole-cem"]
    click(page, "Runs", "cartpole-cem", "See the seeds that broke")
    before, last = sorted({each["checkpoint"] for each in episodes} - {None})[-2:]
    outcomes = {(each["checkpoint"], each["seed"]): each["outcome"] for each in episodes}
    pairs = [(outcomes[before, str(seed)], outcomes[last, str(seed)]) for seed in range(40)]
    expect(page.locator("main")).to_contain_text(f"{pairs.count(('success', 'failure'))} seeds")


def the_commonest_failure_mode(page, _):
    click(page, "Failure modes")
    expect(page.get_by_role("heading", name="Mode 1")).to_be_visible()


def a_note_on_a_frame(page, _):
    with page.expect_navigation():
        page.locator(".card").first.click()
    page.get_by_role("textbox", name="Note").click()
    page.keyboard.type("the leg gives way")
    page.get_by_role("button", name="Add note").click()
    page.get_by_label("Your name", exact=True).fill("reviewer 1")
    page.keyboard.press("Enter")
    expect(page.locator("#notes")).to_contain_text("the leg gives way")
    expect(page.locator("#notes")).to_contain_text("step")


def a_report_to_read(page, _):
    page.get_by_role("link", name="Reports").click()
    page.get_by_role("link", name="Report on lander-wind").click()
    expect(page.locator("figure")).to_have_count(5)
    page.locator("figure").last.get_by_role("link", name="Live view").click()
    expect(page.locator("#notes")).to_contain_text("rollreel demo")


def the_explaining_frame_in_a_report_in_four_clicks(page, _):
    click(page, "Runs", "lander-wind")
    expect(page.locator("#why")).to_contain_text("x starts above")
    click(page, "Draft a report")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url(re.compile(r"/reports/(?!new)\w+$"))
    figure = page.locator("figure.of-why")
    expect(figure).to_contain_text("x > 0.15 and y < 0.6")
    step = int(re.search(r"they part at step (\d+)", figure.inner_text())[1])
    video = figure.locator("video").first
    expect(video).to_have_js_property("readyState", 4)
    assert int(video.evaluate("video => video.currentTime") * 50) == step


QUESTIONS = [
    failures_under_a_return,
    one_seed_through_training,
    the_better_setting,
    the_seeds_that_broke,
    the_commonest_failure_mode,
    a_note_on_a_frame,
    a_report_to_read,
    the_explaining_frame_in_a_report_in_four_clicks,
]
