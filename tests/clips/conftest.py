import pytest

from rollreel.clips.exporting import export_clip
from rollreel.clips.sources import ClipRequest, read_parts
from tests.support.stock import episode
from tests.support.traced import stock_traced


@pytest.fixture
def painted(library):
    """Stores an episode and gives its id."""

    def store(length, fps=30, stride=1, views=None, trace=None, **fields):
        each = episode(length=length, **fields)
        return stock_traced(library, each, views or {"main": (fps, stride)}, **trace or {}).id

    return store


@pytest.fixture
def export(library):
    def make(*episodes, format="mp4", views=(), **options):
        return export_clip(
            library, ClipRequest(read_parts(episodes, None, views), format, **options)
        )

    return make
