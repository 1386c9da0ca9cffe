"""A gallery page's script and CSS, its requests for video before a hover, and its layout shift."""

from browsing import DESKTOP, chromium
from measure import scratch, serving

from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.stock import episode, stock
from tests.support.weighing import weigh

PHONE = {"width": 390, "height": 844}


def main(episodes: int = 48) -> None:
    outcomes = ["success", "failure"]
    mixed = [episode(seed=n, return_=n, outcome=outcomes[n % 2]) for n in range(episodes)]
    with scratch() as folder:
        with Library(Settings(folder / "rollreel-data")) as library:
            stock(library, mixed, film=True)
        with serving(folder, "--no-worker") as address, chromium() as browser:
            print("The bounds are 100 kB gzipped, no video and no shift.")
            for name, viewport, path in [
                ("cards", DESKTOP, "/"),
                ("cards on a phone", PHONE, "/"),
                ("table", DESKTOP, "/?layout=table"),
            ]:
                with browser.new_page(viewport=viewport) as page:
                    weight = weigh(page, address + path)
                print(
                    f"  {name:18}{weight.code_bytes / 1000:5.1f} kB, {weight.video_requests} "
                    f"requests for video, layout shift {weight.layout_shift:g}"
                )
