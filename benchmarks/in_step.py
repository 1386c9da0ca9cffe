"""How far apart four compared videos of different frame rates get while they play."""

import numpy as np
from browsing import DESKTOP, chromium
from measure import scratch, serving

from rollreel.library.library import Library
from rollreel.settings import Settings
from tests.support.stock import episode
from tests.support.traced import stock_traced
from tests.support.watching import watch

RATES = [50, 30, 125, 4]  # the first sets the pace
DISPLAY_HZ = 60


def main(steps: int = 1000) -> None:
    with scratch() as folder:
        with Library(Settings(folder / "rollreel-data")) as library:
            stored = [
                stock_traced(library, episode(length=steps + 50), {"main": (fps, 1)})
                for fps in RATES
            ]
        with serving(folder, "--no-worker") as address, chromium() as browser:
            page = browser.new_page(viewport=DESKTOP)
            page.goto(f"{address}/compare?" + "&".join(f"e={each.id}" for each in stored))
            watch(page, until_step=10)
            spreads = np.ptp(watch(page, until_step=steps), axis=2) * DISPLAY_HZ / RATES[0]
    print(f"In display frames, over {len(spreads)} of them; the bound is 2.")
    for name, spread in zip(["positions", "pixels"], spreads.T, strict=True):
        median, most = np.quantile(spread, [0.5, 0.9])
        print(
            f"  {name:10}median {median:.1f}, 90% {most:.1f}, within 2: {(spread <= 2).mean():.0%}"
        )


if __name__ == "__main__":
    main()
