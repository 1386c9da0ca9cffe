import pytest

from rollreel.video.transcode import reencode
from rollreel.video.writer import VideoWriter
from tests.support.painted import decode, paint, read_paint


@pytest.mark.parametrize("fps", [0.5, 30, 1000])
def test_each_frame_is_copied_once(tmp_path, fps):
    video = VideoWriter(tmp_path / "source.mp4", fps)
    for step in range(70):
        video.add(paint(0, step))
    copy = reencode(video.finish().path, tmp_path / "copy.mp4").finish()
    assert [read_paint(frame)[1] for frame in decode(copy.path)] == [*range(70)]
