import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import check
from tests.browser.test_jobs import record
from tests.browser.test_player import clipboard, painted, step
from tests.browser.test_signals import values
from tests.support.commands import PAINTED, started
from tests.support.stock import episode
from tests.support.traced import stock_traced

pytestmark = pytest.mark.slow

# At each display frame between two steps: the step in each video's pixels, and its own position.
WATCH = """async ([from, to]) => {
  const videos = [...document.querySelectorAll("video")];
  const context = new OffscreenCanvas(8, 24).getContext("2d", { willReadFrequently: true });
  const read = (video) => {
    context.drawImage(video, 0, 0, 8, 24);
    const rows = [12, 17].map((y) => context.getImageData(0, y, 8, 1).data);
    const bits = rows.flatMap((row) => [...row].filter((_, at) => at % 4 === 1));
    return bits.reduce((step, green) => 2 * step + (green > 127), 0);
  };
  const position = ({ currentTime, dataset }) => currentTime * JSON.parse(dataset.view).fps;
  const samples = [];
  for (let step = 0; step < to; step = Number(document.getElementById("step").textContent)) {
    if (step >= from) samples.push([videos.map(position), videos.map(read)]);
    await new Promise(requestAnimationFrame);
  }
  return samples;
}"""


def address(episodes, **more):
    pairs = [("e", each.id) for each in episodes] + list(more.items())
    return "/compare?" + "&".join(f"{name}={value}" for name, value in pairs)


def test_one_seed_at_four_checkpoints_agrees_when_paused(page, library):
    forms = [(200, 50, 1), (60, 4, 1), (150, 125, 1), (200, 30, 4)]
    stored = [
        stock_traced(
            library,
            episode(seed=9, checkpoint=at, length=length),
            {"main": (fps, stride)},
            actions=(np.arange(length) == 41 + at) * 1,
        )
        for at, (length, fps, stride) in enumerate(forms)
    ]

    def agreed():
        pixels, shown = [painted(page, at)[1] for at in range(4)], step(page)
        assert pixels == [shown, min(shown, 60), min(shown, 150), shown - shown % 4]
        return shown

    page.goto(f"/e/{stored[2].id}?step=0")
    page.get_by_role("link", name="Other checkpoints").click()
    expect(values(page, "action")).to_have_count(4)
    page.get_by_role("button", name="Actions first differ").click()
    assert agreed() == 41
    expect(values(page, "action")).to_have_text(["1", "0", "0", "0"])
    page.keyboard.press("ArrowRight")
    assert agreed() == 42
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_text("ended at step 60")).to_be_visible()
    page.keyboard.press("Space")
    assert agreed() > 60
    page.get_by_label("Step", exact=True).fill("171")
    assert agreed() == 171
    expect(values(page, "reward")).to_have_text(["171", "–", "–", "171"])
    page.keyboard.press("c")
    assert clipboard(page).endswith(address(stored, step=171))
    check(page)


def test_videos_stay_within_two_display_frames_while_playing(page, library):
    stored = [
        stock_traced(library, episode(length=length), {"main": (fps, 1)})
        for length, fps in [(200, 50), (180, 30), (220, 125), (170, 4)]
    ]
    page.goto(address(stored, step=0))
    painted(page, 3)
    page.keyboard.press("Space")
    positions, pixels = np.array(page.evaluate(WATCH, [10, 160])).transpose(1, 0, 2)
    two_display_frames = 50 * 2 / 60  # in steps
    # A machine that is busy with other tests drops some frames of any video.
    assert np.quantile(np.ptp(positions, axis=1), 0.9) <= two_display_frames
    assert np.median(np.ptp(pixels, axis=1)) <= two_display_frames
    assert np.ptp(pixels, axis=0).min() > 100


def test_unfilmed_members_are_filmed_in_place(page, library):
    stored = record(library, PAINTED, "--seeds", "3-4")
    page.goto(f"/e/{stored[0].id}/nearest-success")
    expect(page.get_by_text("No worker is running")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    with started("worker", "--jobs", 1):
        expect(page.locator("video")).to_have_count(2)
        assert [painted(page, 0), painted(page, 1)] == [(3, 1), (4, 1)]
