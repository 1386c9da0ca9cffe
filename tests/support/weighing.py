"""What a page costs a browser that has never seen it, before anybody touches it."""

import contextlib
import gzip
from dataclasses import dataclass

SHIFTS = """() => {
  const observer = new PerformanceObserver(() => {});
  observer.observe({ type: "layout-shift", buffered: true });
  return observer.takeRecords().reduce((sum, shift) => sum + shift.value, 0);
}"""
NEXT_FRAME = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


@dataclass(frozen=True)
class Weight:
    code_bytes: int
    """Of scripts and style sheets, each gzipped."""
    video_requests: int
    layout_shift: float


@contextlib.contextmanager
def holding(page, *endings):
    """Requests for these addresses wait until the block ends."""
    held, is_holding = [], True
    page.route(
        lambda url: url.endswith(endings),
        lambda route: held.append(route) if is_holding else route.continue_(),
    )
    yield
    is_holding = False
    for route in held:
        route.continue_()


def weigh(page, address):
    """Posters and scripts wait until the page is drawn, as on a slow line, so a shift shows."""
    requests = []
    page.on("request", lambda request: requests.append(request))
    with holding(page, "/poster", ".js"):
        page.goto(address, wait_until="commit")
        page.wait_for_function("() => performance.getEntriesByType('paint').length")
        page.evaluate(NEXT_FRAME)
    page.wait_for_load_state("networkidle")
    page.evaluate(NEXT_FRAME)
    code = [each for each in requests if each.resource_type in ("script", "stylesheet")]
    return Weight(
        code_bytes=sum(len(gzip.compress(each.response().body(), 5)) for each in code),
        video_requests=sum(
            each.resource_type == "media" or ".mp4" in each.url for each in requests
        ),
        layout_shift=page.evaluate(SHIFTS),
    )
